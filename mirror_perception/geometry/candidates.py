"""Checks each part of a mask against depth: fit a plane, complete the part, verify it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.other_planes import other_planes
from mirror_perception.geometry.plane_fit import (
    LEVEL_WITHIN_M,
    RING_CELLS,
    fit_surround,
    grow,
    level_surround_m,
)
from mirror_perception.geometry.reflection import Surroundings, Verdict, verify
from mirror_perception.geometry.regions import Outline, Relief, split_regions
from mirror_perception.geometry.sightings import DepthView

MAX_FITTED = 4
SAME_REGION_IOU = 0.7
MIN_FITTED_CELLS = 30
MAX_FLAT_RANGE_M = 4.0  # further off, a reflection is out of range and drivers fill the hole flat


@dataclass(frozen=True)
class Candidate:
    region: NDArray  # as the network marked it, on the view's grid
    completed: NDArray
    outline: Outline | None  # None where the plane is unknown
    verdict: Verdict
    surround_m: float  # the depth around it; 0 where there is none
    framed: bool = False  # whether its plane runs all round it
    refuted: bool = False  # by the mirror map, on a plane that was framed

    @property
    def rejected(self) -> bool:
        """A true mirror also contradicts a wrong plane or smeared depth, so one frame is not enough."""
        return self.verdict is Verdict.FLAT or self.refuted

    def unchecked(self) -> "Candidate":
        return replace(self, completed=self.region, verdict=Verdict.UNKNOWN)


def examine(
    view: DepthView, suspected: NDArray, around: Surroundings | None, just_fitted: Sequence[Candidate] = ()
) -> list[Candidate]:
    """Without surroundings, as when the lens is uncalibrated, reflections are not checked.

    A region that has hardly moved from one in `just_fitted` keeps that one's plane and verdict.
    """
    real = np.isfinite(view.depth_m) & ~suspected
    candidates = []
    for rank, region in enumerate(split_regions(suspected)):
        if same := next((found for found in just_fitted if _is_same(found.region, region)), None):
            candidates.append(_followed(view, same, region))
            continue
        ring_m = view.depth_m[grow(region, RING_CELLS) & real]
        candidate = Candidate(
            region, region, None, Verdict.UNKNOWN, float(np.median(ring_m)) if len(ring_m) else 0.0
        )
        worth_fitting = rank < MAX_FITTED and np.count_nonzero(region) >= MIN_FITTED_CELLS
        candidates.append(_fitted(view, candidate, real, around) if worth_fitting else candidate)
    return candidates


def _is_same(before: NDArray, region: NDArray) -> bool:
    if before.shape != region.shape:
        return False
    return bool(np.count_nonzero(before & region) > SAME_REGION_IOU * np.count_nonzero(before | region))


def _followed(view: DepthView, earlier: Candidate, region: NDArray) -> Candidate:
    completed = region
    if earlier.outline and (earlier.completed != earlier.region).any():
        completed = Relief(view, earlier.outline.wall).completed(region)
    return replace(earlier, region=region, completed=completed)


def _fitted(view: DepthView, candidate: Candidate, real: NDArray, around: Surroundings | None) -> Candidate:
    floor_m = level_surround_m(view, candidate.region, real)
    if floor_m is not None:  # a glossy floor is no wall, whether or not the sensor sees into it
        on_floor = np.abs(view.points_m[candidate.region.ravel(), 2] - floor_m) < LEVEL_WITHIN_M
        return replace(candidate, verdict=Verdict.FLAT) if on_floor.mean() > 0.8 else candidate
    candidate = _in_wall(view, candidate, real, around)
    if around and view.level and candidate.verdict in (Verdict.UNKNOWN, Verdict.OPEN):
        return _off_surround(view, candidate, real, around) or candidate
    return candidate


def _in_wall(view: DepthView, candidate: Candidate, real: NDArray, around: Surroundings | None) -> Candidate:
    region = candidate.region
    plane = fit_surround(view, region, real)
    if plane is None:
        return candidate
    relief = Relief(view, plane)
    if candidate.surround_m < MAX_FLAT_RANGE_M and relief.is_flat(region):
        return replace(candidate, outline=relief.outline(region), verdict=Verdict.FLAT)
    completed = relief.completed(region)
    if np.count_nonzero(completed) > 1.2 * np.count_nonzero(region):
        relief = Relief(view, fit_surround(view, completed, real & ~completed) or plane)
    return _verified(replace(candidate, completed=completed), relief, around)


def _off_surround(
    view: DepthView, candidate: Candidate, real: NDArray, around: Surroundings
) -> Candidate | None:
    tried = candidate.outline.wall if candidate.outline else None
    for guess in other_planes(view, candidate.region, real, tried):
        found = _verified(replace(candidate, completed=guess.region), Relief(view, guess.plane), around)
        if found.outline and guess.stands(found.verdict, found.outline.wall, view):
            return found
    return None


def _verified(candidate: Candidate, relief: Relief, around: Surroundings | None) -> Candidate:
    outline, verdict = relief.outline(candidate.completed), Verdict.UNKNOWN
    if outline and around:
        verdict, wall = verify(outline.wall, outline.lower_edge_seen, around)
        outline = replace(outline, wall=wall)
    return replace(candidate, outline=outline, verdict=verdict, framed=relief.frames(candidate.completed))

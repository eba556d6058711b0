"""Where else the glass may be: on a wardrobe or a column, in a recess, or beyond too small a mask."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.cheeks import MAX_STEP_M, MIN_STEP_M, step_by_cheek_m
from mirror_perception.geometry.plane_fit import RING_CELLS, fit_foot, fit_wider_walls, grow
from mirror_perception.geometry.reflection import Verdict
from mirror_perception.geometry.self_image import shows_robot, step_to_glass_m
from mirror_perception.geometry.sightings import DepthView
from mirror_perception.geometry.wall import Wall

STEP_SIGMA_M = 0.045
FOOT_ERROR_M = 0.2  # a mask that spills onto the floor brings the foot this much nearer
PARALLEL_COSINE = 0.995
SKEWED_COSINE = 0.88
MISSED_RIM_SHARE = 0.5
IN_FAVOUR = tuple(verdict for verdict in Verdict if verdict.in_favour)


class Guess(NamedTuple):
    """The weaker its grounds, the more it must prove: any guess may be symmetric by chance."""

    plane: Wall
    region: NDArray
    verdicts: tuple[Verdict, ...] = IN_FAVOUR
    needs_robot: bool = False

    def stands(self, verdict: Verdict, refined: Wall, view: DepthView) -> bool:
        strayed = abs(self.plane.height_above(refined.centre_m)) > 2.5 * self.plane.offset_sigma_m
        if verdict not in self.verdicts or strayed or refined.is_edge_on(view.origin_m):
            return False
        return not self.needs_robot or bool(shows_robot(refined, view))


def other_planes(view: DepthView, region: NDArray, real: NDArray, tried: Wall | None) -> Iterator[Guess]:
    """Likeliest first, and none that is the `tried` plane again."""
    guesses = _guesses(view, region, real, tried)
    return (guess for guess in guesses if not (tried and _coincide(guess.plane, tried)))


def _guesses(view: DepthView, region: NDArray, real: NDArray, tried: Wall | None) -> Iterator[Guess]:
    walls: dict[Wall, NDArray] = {}  # largest first, each with the region as widened against it
    for wall in fit_wider_walls(view, region, real):
        walls[wall] = whole = _widened(region, wall, view)
        if step_m := step_by_cheek_m(wall, view, whole):
            # A cheek skews the surround's plane, but does not turn it round a corner.
            sure = tried is None or tried.normal @ wall.normal > SKEWED_COSINE
            yield Guess(_stepped(wall, step_m), whole, (*IN_FAVOUR, Verdict.UNKNOWN) if sure else IN_FAVOUR)
    if walls:
        wall, whole = next(iter(walls.items()))
        rim = grow(region, 1) & ~region
        if np.count_nonzero(whole & rim) > MISSED_RIM_SHARE * np.count_nonzero(rim):
            yield Guess(wall, whole)
        if MIN_STEP_M < abs(step_m := step_to_glass_m(wall, view, whole) or 0) < MAX_STEP_M:
            yield Guess(_stepped(wall, step_m), whole, (Verdict.REFLECTS,), needs_robot=True)
    if (foot := fit_foot(view, region, real)) is None:
        return
    # Furniture stands square to its wall, which gives a better angle than its foot does.
    if behind := next((wall for wall in walls if wall.normal @ foot.normal > PARALLEL_COSINE), None):
        step_m = float(behind.height_above(foot.centre_m))
        yield Guess(_stepped(behind, step_m), region, needs_robot=abs(step_m) < FOOT_ERROR_M)
    else:
        yield Guess(foot, region)


def _widened(region: NDArray, wall: Wall, view: DepthView) -> NDArray:
    """With the rim of the reflection, which a mask often misses."""
    beyond = wall.height_above(view.points_m).reshape(region.shape) < -MAX_STEP_M
    return region | (grow(region, RING_CELLS) & beyond)


def _coincide(plane: Wall, tried: Wall) -> bool:
    apart_m = np.abs(plane.height_above(tried.corners_m))
    loose = plane.offset_sigma_m > 2 * STEP_SIGMA_M
    return bool(apart_m.mean() < FOOT_ERROR_M if loose else apart_m.max() < MIN_STEP_M)


def _stepped(wall: Wall, step_m: float) -> Wall:
    sigma_m = max(wall.offset_sigma_m, STEP_SIGMA_M)
    return replace(wall, centre_m=wall.centre_m + step_m * wall.normal, offset_sigma_m=sigma_m)

"""Where else the glass may be: on a wardrobe or a column, in a recess, or beyond too small a mask."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.plane_fit import RING_CELLS, WIDER_CELLS, fit_foot, fit_wider_walls, grow
from mirror_perception.geometry.reflection import Verdict
from mirror_perception.geometry.self_image import shows_robot, step_to_glass_m
from mirror_perception.geometry.sightings import DepthView
from mirror_perception.geometry.wall import Wall

MIN_STEP_M, MAX_STEP_M = 0.08, 0.8
STEP_SIGMA_M = 0.045
FOOT_ERROR_M = 0.2  # a mask that spills onto the floor brings the foot this much nearer
PARALLEL_COSINE = 0.995
CHEEK_THICKNESS_M = 0.04
ABOVE_FLOOR_M = 0.15
EDGE_WITHIN_M = 0.06
MIN_EDGE_SHARE = 0.4  # of the region's height
IN_FAVOUR = (Verdict.REFLECTS, Verdict.SHOWS_ROBOT)


class Guess(NamedTuple):
    """The weaker its grounds, the more it must prove: any guess may be symmetric by chance."""

    plane: Wall
    region: NDArray
    verdicts: tuple[Verdict, ...] = IN_FAVOUR
    needs_robot: bool = False

    def stands(self, verdict: Verdict, refined: Wall, view: DepthView) -> bool:
        strayed = abs(self.plane.height_above(refined.centre_m)) > 2.5 * self.plane.offset_sigma_m
        if verdict not in self.verdicts or strayed:
            return False
        return not self.needs_robot or bool(shows_robot(refined, view))


def other_planes(view: DepthView, region: NDArray, real: NDArray, tried: Wall | None) -> Iterator[Guess]:
    """Likeliest first, and none that is the `tried` plane again."""
    return (guess for guess in _guesses(view, region, real) if not (tried and _coincide(guess.plane, tried)))


def _guesses(view: DepthView, region: NDArray, real: NDArray) -> Iterator[Guess]:
    walls = []
    for wall in fit_wider_walls(view, region, real):
        walls.append(wall)
        if step_m := _step_by_cheek_m(wall, view, whole := _widened(region, wall, view)):
            yield Guess(_stepped(wall, step_m), whole, (*IN_FAVOUR, Verdict.UNKNOWN))
    for wall in walls[:1]:
        yield Guess(wall, whole := _widened(region, wall, view))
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


def _step_by_cheek_m(wall: Wall, view: DepthView, region: NDArray) -> float | None:
    """Seen at a slant, glass off its wall is joined to it by a cheek: an upright face square to both."""
    cells = np.flatnonzero(grow(region, WIDER_CELLS).ravel() & (view.points_m[:, 2] > ABOVE_FLOOR_M))
    along_m, _, out_m = wall.to_local(view.points_m[cells]).T
    on_border = (grow(region, RING_CELLS) & grow(~region, RING_CELLS)).ravel()[cells]
    needed = MIN_EDGE_SHARE * np.count_nonzero(region.any(axis=1))
    off_wall_m = MIN_STEP_M / 2 + 2 * view.noise_m[cells]
    # A recess's cheek runs on into its own reflection, so the glass lies halfway along it.
    for sign, share in ((1, 1.0), (-1, 0.5)):
        reach_m = sign * out_m
        raised = (reach_m > off_wall_m) & (share * reach_m < MAX_STEP_M)
        if np.count_nonzero(raised & on_border) < needed:
            continue
        cheek = raised & (np.abs(along_m - _mode_m(along_m[raised & on_border])) < CHEEK_THICKNESS_M)
        step_m = share * float(np.percentile(reach_m[cheek], 95))
        edge = cheek & on_border & (np.abs(reach_m - step_m) < EDGE_WITHIN_M)
        joined = np.count_nonzero(cheek & (reach_m < 0.7 * step_m)) >= needed / 2
        if step_m > MIN_STEP_M and joined and np.count_nonzero(edge) >= needed:
            return sign * step_m
    return None


def _mode_m(values_m: NDArray) -> float:
    values_m = np.sort(values_m)
    counts = np.searchsorted(values_m, values_m + CHEEK_THICKNESS_M) - np.arange(len(values_m))
    first = counts.argmax()
    return float(values_m[first + counts[first] // 2])

"""Seen at a slant, glass off its wall is joined to it by a cheek: an upright face square to both."""

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.plane_fit import RING_CELLS, WIDER_CELLS, grow
from mirror_perception.geometry.sightings import DepthView
from mirror_perception.geometry.wall import Wall

MIN_STEP_M, MAX_STEP_M = 0.08, 0.8
THICKNESS_M = 0.04
ABOVE_FLOOR_M = 0.15
EDGE_WITHIN_M = 0.06
OVERRUN_M = (0.12, 0.5)
MIN_EDGE_SHARE = 0.4  # of the region's height
MIN_SLANT = 0.15  # the tangent of the view's angle to the cheek


def step_by_cheek_m(wall: Wall, view: DepthView, region: NDArray) -> float | None:
    """How far before the wall the glass stands; negative in a recess."""
    cells = np.flatnonzero(grow(region, WIDER_CELLS).ravel() & (view.points_m[:, 2] > ABOVE_FLOOR_M))
    along_m, _, out_m = wall.to_local(view.points_m[cells]).T
    on_border = (grow(region, RING_CELLS) & grow(~region, RING_CELLS)).ravel()[cells]
    needed = MIN_EDGE_SHARE * np.count_nonzero(region.any(axis=1))
    off_wall_m = MIN_STEP_M / 2 + 2 * view.noise_m[cells]
    camera_along_m, _, camera_out_m = wall.to_local(view.origin_m)
    # A recess's cheek runs on into its own reflection, so the glass lies halfway along it.
    for sign, share in ((1, 1.0), (-1, 0.5)):
        reach_m = sign * out_m
        raised = (reach_m > off_wall_m) & (share * reach_m < MAX_STEP_M)
        if np.count_nonzero(raised & on_border) < needed:
            continue
        place_m = _mode_m(along_m[raised & on_border])
        in_line = np.abs(along_m - place_m) < THICKNESS_M
        cheek = raised & in_line
        length_m = float(np.percentile(reach_m[cheek], 95))
        step_m = share * length_m
        edge = cheek & on_border & (np.abs(reach_m - step_m) < EDGE_WITHIN_M)
        root = cheek & (reach_m < 0.7 * step_m)
        # A side wall, or its image, goes on past either end.
        past_m = np.abs(reach_m - length_m / 2) - length_m / 2
        overrun = in_line & (past_m > OVERRUN_M[0]) & (past_m < OVERRUN_M[1])
        edges, roots, overruns = map(np.count_nonzero, (edge, root, overrun))
        if step_m < MIN_STEP_M or edges < needed or roots < needed / 2 or overruns > needed / 2:
            continue
        slant = (camera_along_m - place_m) / camera_out_m
        beside = raised & (reach_m < length_m) & (np.abs(along_m - place_m) < abs(slant) * length_m)
        if abs(slant) > MIN_SLANT and not _smeared(along_m[beside], out_m[beside], slant):
            return sign * step_m
    return None


def _smeared(along_m: NDArray, out_m: NDArray, slant: float) -> bool:
    """Cameras and hole filling draw a false face at every edge in depth, but along the line of sight."""
    if not len(out_m) or out_m.min() == out_m.max():
        return True
    outer = out_m > (out_m.min() + out_m.max()) / 2
    aside_m, apart_m = (np.median(values[outer]) - np.median(values[~outer]) for values in (along_m, out_m))
    return bool(abs(aside_m / apart_m) > min(0.35 * abs(slant), 0.15))


def _mode_m(values_m: NDArray) -> float:
    values_m = np.sort(values_m)
    counts = np.searchsorted(values_m, values_m + THICKNESS_M) - np.arange(len(values_m))
    first = counts.argmax()
    return float(values_m[first + counts[first] // 2])

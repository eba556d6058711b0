"""Points that mark walls in a costmap, and rays that take the marks away again."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.wall import Wall

POINT_SPACING_M = 0.035  # under a 5 cm cell, even on the diagonal
LEVEL_SPACING_M = 0.2
LOWEST_POINT_M = 0.1
TRACE_CELL_M = 0.025
OVERSHOOT_M = 0.12  # a ray clears the cells before its end, not the last one
FAN_M = np.linspace(-0.08, 0.08, 5)  # a line drawn on a grid can slip past the cell it aims at
CLEARING_RANGE_M = 5.0
CLEARING_S = 2.0
MAX_TRACES = 20_000

# Weak, since a mirror in view gets a new Wall with every check.
_POINTS: WeakKeyDictionary[Wall, tuple[tuple[float, float], NDArray]] = WeakKeyDictionary()


def obstacle_points(walls: list[Wall], floor_m: float, robot_height_m: float) -> NDArray:
    band_m = round(floor_m + min(LOWEST_POINT_M, robot_height_m / 2), 2), round(floor_m + robot_height_m, 2)
    for wall in walls:
        if wall not in _POINTS or _POINTS[wall][0] != band_m:
            _POINTS[wall] = band_m, _wall_points(wall, *band_m)
    return np.concatenate([np.empty((0, 3)), *(_POINTS[wall][1] for wall in walls)])


def _wall_points(wall: Wall, lowest_m: float, highest_m: float) -> NDArray:
    low_m, high_m = max(wall.corners_m[0, 2], lowest_m), min(wall.corners_m[2, 2], highest_m)
    if low_m > high_m:
        return np.empty((0, 3))
    along = np.linspace(-0.5, 0.5, 2 + int(wall.width_m / POINT_SPACING_M)) * wall.width_m
    heights = np.linspace(low_m, high_m, 2 + int((high_m - low_m) / LEVEL_SPACING_M))
    return wall.to_world(
        np.dstack(np.meshgrid(along, (heights - wall.centre_m[2]) / wall.axes[1, 2])).reshape(-1, 2)
    )


class MarkEraser:
    """Remembers where marks were published, since a costmap keeps them until a ray passes."""

    def __init__(self) -> None:
        self._cells = np.empty(0, np.complex128)  # x + iy, which numpy can sort and search
        self._left_s = np.empty(0)

    def rays(self, marked_m: NDArray, origin_m: NDArray, elapsed_s: float) -> NDArray:
        """Level rays from `origin_m` through each old mark in reach that is no longer marked."""
        marked = np.unique(
            np.rint(marked_m[:, 0] / TRACE_CELL_M) + 1j * np.rint(marked_m[:, 1] / TRACE_CELL_M)
        )
        stale = ~np.isin(self._cells, marked) & (self._left_s > 0)
        cells, left_s = self._cells[stale][:MAX_TRACES], self._left_s[stale][:MAX_TRACES]
        offsets = cells * TRACE_CELL_M - complex(*origin_m[:2])
        in_reach = np.abs(offsets) < CLEARING_RANGE_M
        self._cells = np.concatenate([marked, cells])
        self._left_s = np.concatenate([np.full(len(marked), CLEARING_S), left_s - elapsed_s * in_reach])
        headings = np.exp(1j * np.angle(offsets[in_reach]))
        ends = (offsets[in_reach] + headings * (OVERSHOOT_M + 1j * FAN_M[:, None])).ravel()
        return origin_m + np.column_stack([ends.real, ends.imag, np.zeros(len(ends))])

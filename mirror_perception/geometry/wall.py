"""A mirror's place: an upright or leaning rectangle, in a frame whose z points up."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.transforms import move, turn

EDGE_ON_SINE = 0.4


@dataclass(frozen=True, eq=False)
class Wall:
    centre_m: NDArray
    normal: NDArray  # out of the glass
    width_m: float
    height_m: float
    offset_sigma_m: float = 0.02
    angle_sigma_rad: float = 0.02

    @cached_property
    def axes(self) -> NDArray:
        """Rows: along the wall, up it, out of it."""
        x, y, z = self.normal
        level = math.hypot(x, y)
        return np.array([[-y / level, x / level, 0], [-z * x / level, -z * y / level, level], [x, y, z]])

    @property
    def half_size_m(self) -> NDArray:
        return np.array([self.width_m, self.height_m]) / 2

    @cached_property
    def corners_m(self) -> NDArray:
        """Both lower corners, then both upper ones, in order around the edge."""
        return self.to_world(np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * self.half_size_m)

    @property
    def margin_m(self) -> float:
        """How far behind the glass a measurement must lie to count as a reflection."""
        return 0.02 + min(2 * self.offset_sigma_m, 0.1)

    def to_local(self, points: NDArray) -> NDArray:
        return (points - self.centre_m) @ self.axes.T

    def to_world(self, on_glass: NDArray) -> NDArray:
        return self.centre_m + on_glass @ self.axes[:2]

    def height_above(self, points: NDArray) -> NDArray:
        """Signed distance from the plane; negative behind the glass."""
        return points @ self.normal - self.centre_m @ self.normal

    def distance_m(self, point: NDArray) -> float:
        """To the rectangle, as seen from above."""
        along, _, out = self.to_local(point)
        return math.hypot(max(abs(along) - self.width_m / 2, 0), out)

    def is_edge_on(self, origin: NDArray) -> bool:
        """A jamb and something far beyond it always lie on some plane along the line of sight."""
        return bool(self.height_above(origin) < EDGE_ON_SINE * np.hypot(*(self.centre_m - origin)[:2]))

    def reflect(self, points: NDArray) -> NDArray:
        return points - 2 * self.height_above(points)[..., None] * self.normal

    def hides(self, origin: NDArray, points: NDArray, share: float = 1.0) -> NDArray:
        """Which points are seen from `origin` through the middle `share` of the rectangle."""
        start, ends = self.to_local(origin), self.to_local(points)
        through = start[2] * ends[:, 2] < 0
        progress = start[2] / np.where(through, start[2] - ends[:, 2], 1)
        for axis, half_m in enumerate(self.half_size_m):
            through &= np.abs(start[axis] + progress * (ends[:, axis] - start[axis])) <= share * half_m
        return through

    def spanning(self, low_m: NDArray, high_m: NDArray) -> "Wall":
        """The same plane, between two corners given along and up the wall."""
        width_m, height_m = (float(side) for side in high_m - low_m)
        return replace(self, centre_m=self.to_world((low_m + high_m) / 2), width_m=width_m, height_m=height_m)

    def reaching(self, floor_m: float) -> "Wall":
        drop_m = max(0.0, (self.corners_m[0, 2] - floor_m) / self.axes[1, 2])
        return self.spanning(-self.half_size_m - [0, drop_m], self.half_size_m)

    def moved(self, transform: NDArray) -> "Wall":
        return replace(self, centre_m=move(transform, self.centre_m), normal=turn(transform, self.normal))


def inverse_depth_terms(wall: Wall, world_from_camera: NDArray) -> NDArray:
    """w such that a camera ray r meets the wall's plane at the depth 1 / (w . r)."""
    distance_m = float(wall.height_above(world_from_camera[:3, 3]))
    distance_m = math.copysign(max(abs(distance_m), 1e-3), distance_m)
    return (-(wall.normal @ world_from_camera[:3, :3]) / distance_m).astype(np.float32)

"""A seeded room with a start, a goal that lies beyond its main feature, and the truth about it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.simulation.boxes import Box
from mirror_perception.simulation.closed_loop.costmap import SHAPE, cells, distance_to_m
from mirror_perception.simulation.robot import LIDAR_HEIGHT_M, Place
from mirror_perception.simulation.rooms import KINDS, Room, random_room

BODY_RADIUS_M, BODY_HEIGHTS_M = 0.18, (0.03, 0.7)
GOAL_BEYOND_M = 0.6


@dataclass(frozen=True)
class Course:
    seed: int
    feature: str

    @classmethod
    def through_mirror(cls, seed: int) -> "Course":
        return cls(seed, KINDS[_kind(seed)].mirror)

    @cached_property
    def room(self) -> Room:
        return random_room(np.random.default_rng(self.seed), self.feature, kind=_kind(self.seed))

    @property
    def goal_m(self) -> NDArray:
        return self.room.main_feature_m[:2] - [GOAL_BEYOND_M, 0]

    @cached_property
    def start(self) -> Place:
        """Facing the feature from 2.5 to 3.5 m, head-on or at about 40 degrees, as far as the room allows."""
        rng, target_m = np.random.default_rng(self.seed), self.room.main_feature_m[:2]
        oblique = self.seed // len(KINDS) % 2
        for freedom in np.linspace(1, 0, 100):
            angle_rad = freedom * rng.choice([-1, 1]) * (rng.uniform(0.55, 0.85) if oblique else 0.1)
            range_m = 1.2 + freedom * rng.uniform(1.3, 2.3)
            x, y = position_m = target_m + range_m * np.array([np.cos(angle_rad), np.sin(angle_rad)])
            inside = (position_m > 0).all() and (position_m < self.room.size_m[:2]).all()
            if inside and self.nearest(position_m)[0] > 0.45:
                break
        return x, y, np.pi + angle_rad

    @cached_property
    def mirrors(self) -> list[Box]:
        return [box for box in self.room.boxes if box.material.mirror]

    def nearest(self, position_m: NDArray, boxes: list[Box] | None = None) -> tuple[float, Box | None]:
        """How far the nearest box is, seen from above; by default, of those at the body's height."""
        among = self._within(*BODY_HEIGHTS_M) if boxes is None else boxes
        return min(
            ((_distance_m(box, position_m), box) for box in among),
            key=lambda pair: pair[0],
            default=(np.inf, None),
        )

    @cached_property
    def beyond_walls(self) -> NDArray:
        """The cells that no real beam can reach, less a margin for drift."""
        grid = np.zeros(SHAPE, np.uint8)
        for box in self._within(LIDAR_HEIGHT_M, LIDAR_HEIGHT_M):
            square = np.array([[-1, -1, 0, 1], [1, -1, 0, 1], [1, 1, 0, 1], [-1, 1, 0, 1]])
            cv2.fillConvexPoly(grid, cells(square @ box.world_from_unit.T), (1,), cv2.LINE_4)
        cv2.floodFill(grid, None, cells(np.array(self.start)).tolist(), (2,))
        return distance_to_m(grid == 2) > 0.25

    def _within(self, low_m: float, high_m: float) -> list[Box]:
        return [
            box
            for box in self.room.boxes
            if low_m < box.centre_m[2] + box.size_m[2] / 2 and box.centre_m[2] - box.size_m[2] / 2 < high_m
        ]


def _kind(seed: int) -> str:
    return list(KINDS)[seed % len(KINDS)]


def _distance_m(box: Box, position_m: NDArray) -> float:
    offset = complex(*(position_m[:2] - box.centre_m[:2])) * np.exp(-1j * box.yaw_rad)
    return float(np.hypot(*np.maximum(np.abs([offset.real, offset.imag]) - box.size_m[:2] / 2, 0)))

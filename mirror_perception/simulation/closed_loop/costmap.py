"""A costmap that marks, clears and inflates by the rules of Nav2's obstacle and inflation layers."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import RootModel

from mirror_perception.documents import read_yaml, validate
from mirror_perception.errors import InputError

RESOLUTION_M = 0.05
CORNER_M = np.array([-5.0, -5.0])
SHAPE = (320, 320)
UNKNOWN, FREE, LETHAL = range(3)  # in this order, so that layers combine by their maximum
# As in nav2_bringup.
ROBOT_RADIUS_M, INFLATION_RADIUS_M, COST_SCALING = 0.22, 0.7, 3.0


@dataclass(frozen=True)
class Source:
    """With Nav2's names and defaults."""

    topic: str
    marking: bool = True
    clearing: bool = False
    min_obstacle_height: float = 0.0
    max_obstacle_height: float = 0.0
    obstacle_max_range: float = 2.5
    raytrace_max_range: float = 3.0


def mirror_sources(config: Path) -> list[Source]:
    try:
        layer = read_yaml(config)["global_costmap"]["global_costmap"]["ros__parameters"]["mirror_layer"]
        sources = {name: layer[name] for name in layer["observation_sources"].split()}
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{config} has no mirror_layer in its global_costmap: {error}") from error
    return list(validate(RootModel[dict[str, Source]], sources, config).root.values())


def cells(points_m: NDArray) -> NDArray:
    """Column and row."""
    return np.clip((points_m[..., :2] - CORNER_M) // RESOLUTION_M, 0, SHAPE[0] - 1).astype(np.int32)


def centres_m(columns_and_rows: NDArray) -> NDArray:
    return CORNER_M + (columns_and_rows + 0.5) * RESOLUTION_M


class ObstacleLayer:
    def __init__(self) -> None:
        self.grid = np.full(SHAPE, UNKNOWN, np.uint8)

    def update(self, observations: Iterable[tuple[Source, NDArray, NDArray]]) -> None:
        """Each is a source, its origin and its points. All clear first, then all mark."""
        marks = []
        for source, origin_m, points_m in observations:
            heights_m = points_m[:, 2]  # NaN fails both tests
            points_m = points_m[
                (heights_m >= source.min_obstacle_height) & (heights_m <= source.max_obstacle_height)
            ]
            if source.clearing:
                self._clear(origin_m, points_m, source.raytrace_max_range)
            if source.marking:
                marks.append(
                    points_m[np.linalg.norm(points_m - origin_m, axis=1) < source.obstacle_max_range]
                )
        for columns, rows in (cells(points_m).T for points_m in marks):
            self.grid[rows, columns] = LETHAL

    def _clear(self, origin_m: NDArray, points_m: NDArray, range_m: float) -> None:
        offsets_m = (points_m - origin_m)[:, :2]
        offsets_m *= np.minimum(1, range_m / np.hypot(*offsets_m.T).clip(1e-6))[:, None]
        ends = np.unique(cells(origin_m[:2] + offsets_m), axis=0)
        rays = np.stack(np.broadcast_arrays(cells(origin_m), ends), axis=1)
        cv2.polylines(self.grid, list(rays), False, (FREE,))


def distance_to_m(occupied: NDArray) -> NDArray:
    return RESOLUTION_M * cv2.distanceTransform(
        (~occupied).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE
    )


def inflate(grid: NDArray) -> NDArray:
    """0 to 252, and infinite where the robot does not fit. Unknown is passable, as to Nav2's planner."""
    distance_m = distance_to_m(grid == LETHAL)
    cost = 252 * np.exp(-COST_SCALING * (distance_m - ROBOT_RADIUS_M)) * (distance_m <= INFLATION_RADIUS_M)
    return np.where(distance_m <= ROBOT_RADIUS_M, np.inf, cost)

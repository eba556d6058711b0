"""Confirmed mirrors as a grid for Nav2's keepout filter."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.wall import Wall

RESOLUTION_M = 0.05
MAX_SIDE_CELLS = 4000
KEEP_OUT, UNKNOWN = 100, -1


@dataclass(frozen=True)
class Keepout:
    cells: NDArray  # int8; row 0 has the least y
    origin_m: tuple[float, float]
    resolution_m: float


def keepout_grid(walls: list[Wall], padding_m: float) -> Keepout:
    """Unknown, not free, elsewhere: a free cell would overwrite the costmap's own unknown space."""
    if not walls:
        return Keepout(np.full((1, 1), UNKNOWN, np.int8), (0.0, 0.0), RESOLUTION_M)
    footprints = np.array([wall.corners_m[:, :2] for wall in walls])
    span_m = np.ptp(footprints.reshape(-1, 2), axis=0) + 2 * padding_m
    resolution_m = max(RESOLUTION_M, float(span_m.max()) / MAX_SIDE_CELLS)
    padding = round(padding_m / resolution_m)
    corners = np.floor(footprints / resolution_m).astype(np.int64)
    first = corners.min(axis=(0, 1)) - padding - 1
    columns, rows = corners.max(axis=(0, 1)) + padding + 2 - first
    drawn = np.zeros((rows, columns), np.uint8)
    for footprint in (corners - first).astype(np.int32):
        cv2.fillPoly(drawn, [footprint], (1,), cv2.LINE_4)
        cv2.polylines(drawn, [footprint], True, (1,), max(1, 2 * padding))
    origin_x, origin_y = (first * resolution_m).tolist()
    return Keepout(np.where(drawn, KEEP_OUT, UNKNOWN).astype(np.int8), (origin_x, origin_y), resolution_m)

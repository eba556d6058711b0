"""The map that a robot would draw from its range data, before and after correction."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.files import to_metres
from mirror_perception.geometry.transforms import move
from mirror_perception.geometry.wall import Wall
from mirror_perception.relay.relay import Relay

SIDE_CELLS = 1024
REACH_M = 10.0
UNSEEN, FREE, OCCUPIED = 0, 1, 2
PALETTE = np.array([[205, 209, 214], [255, 255, 255], [30, 34, 40]], np.uint8)
PATH_RGB, WALL_RGB = (235, 120, 20), (0, 160, 220)


class FloorPlan:
    """A grid of fixed size, whose cells grow as the robot drives out of it."""

    def __init__(self) -> None:
        self._cells = np.zeros((2, SIDE_CELLS, SIDE_CELLS), np.uint8)  # before, after
        self._path = np.zeros((SIDE_CELLS, SIDE_CELLS), np.uint8)
        self._resolution_m = 0.025
        self._centre_m: NDArray | None = None
        self._last_m: NDArray | None = None

    def add(self, origin_m: NDArray, before_m: NDArray, after_m: NDArray) -> None:
        """Each is N, 3 beam ends in sweep order, NaN where nothing returned."""
        if self._centre_m is None:
            self._centre_m = origin_m[:2]
        while np.abs(origin_m[:2] - self._centre_m).max() + REACH_M > self._resolution_m * SIDE_CELLS / 2:
            self._zoom_out()
        for cells, ends_m in zip(self._cells, (before_m, after_m), strict=True):
            returned = np.linalg.norm(ends_m - origin_m, axis=1) < REACH_M
            fan = self._to_cells(np.vstack([origin_m, np.where(returned[:, None], ends_m, origin_m)]))
            cv2.fillPoly(cells, [fan], (FREE,))
            cv2.polylines(cells, list(np.repeat(fan[1:][returned, None], 2, axis=1)), False, (OCCUPIED,), 3)
        step_m = np.array([origin_m if self._last_m is None else self._last_m, origin_m])
        cv2.polylines(self._path, [self._to_cells(step_m)], False, (1,), 2)
        self._last_m = origin_m

    def pictures(self, walls: list[Wall]) -> list[NDArray]:
        """Before and after; none if the robot was never located."""
        if self._centre_m is None:
            return []
        pictures = PALETTE[self._cells]
        pictures[:, self._path > 0] = PATH_RGB
        cv2.polylines(pictures[1], [self._to_cells(wall.corners_m) for wall in walls], True, WALL_RGB, 5)
        left, top, width, height = cv2.boundingRect(self._cells.max(axis=0) | self._path)
        return list(pictures[:, max(top - 12, 0) : top + height + 12, max(left - 12, 0) : left + width + 12])

    def _to_cells(self, points_m: NDArray) -> NDArray:
        cells = (points_m[:, :2] - self._centre_m) * [1, -1] / self._resolution_m + SIDE_CELLS / 2
        return np.rint(np.clip(cells, -SIDE_CELLS, 2 * SIDE_CELLS)).astype(np.int32)

    def _zoom_out(self) -> None:
        for layer in (*self._cells, self._path):
            half = layer.reshape(SIDE_CELLS // 2, 2, -1, 2).max(axis=(1, 3))
            layer[:] = np.pad(half, SIDE_CELLS // 4)
        self._resolution_m *= 2


def latest_sweep(relay: Relay) -> tuple[NDArray, NDArray, NDArray] | None:
    """A sensor's origin and beam ends in the odometry frame, as measured and as corrected."""
    pipeline, sent, depths = relay.pipeline, relay.corrected.last_scan, relay.recent.depths
    if sent and (pose := pipeline.poses.odom_from(sent[0].header)) is not None:
        scan, corrected_m = sent
        ranges_m = np.stack([scan.ranges_m, corrected_m])
        ranges_m[(ranges_m <= scan.min_range_m) | (ranges_m >= scan.max_range_m)] = np.nan
        rays = scan.directions
    elif depths and (pose := pipeline.poses.odom_from_camera(depths[-1].header)) is not None:
        depth, row = depths[-1], depths[-1].camera.height // 2
        ranges_m = to_metres(np.stack([depth.pixels[row], pipeline.correct_depth(depth, None).filled()[row]]))
        rays = depth.camera.rays[row]
    else:
        return None
    before_m, after_m = (move(pose, rays * each_m[:, None]) for each_m in ranges_m)
    return pose[:3, 3], before_m, after_m

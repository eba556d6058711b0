"""A depth camera and a lidar that see through mirrors, as real ones do."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mirror_perception.geometry.camera import BODY_FROM_OPTICAL, Camera
from mirror_perception.geometry.frames import Header, Scan, depth_noise_m
from mirror_perception.geometry.transforms import turn
from mirror_perception.simulation.boxes import Box, cast, yaw_pose

LIDAR_BEAMS = 720
LIDAR_RANGE_M = (0.15, 12.0)


def camera_pose(position_m: NDArray, yaw_rad: float, pitch_up_rad: float = 0.0) -> NDArray:
    """world_from_camera, for the optical frame."""
    tilt = np.eye(4)
    tilt[:3, :3] = cv2.Rodrigues(np.array([pitch_up_rad, 0, 0]))[0]
    return yaw_pose(position_m, yaw_rad) @ BODY_FROM_OPTICAL @ tilt


def look(boxes: list[Box], camera: Camera, world_from_camera: NDArray) -> tuple[NDArray, NDArray]:
    """Exact depth in metres, and the mirror mask."""
    directions = turn(world_from_camera, camera.rays.reshape(-1, 3))
    depth_m, mask = cast(boxes, world_from_camera[:3, 3], directions)
    return depth_m.reshape(camera.shape), mask.reshape(camera.shape)


def spoil(depth_m: NDArray, rng: Generator, holes: float = 0.08) -> NDArray:
    """Adds noise that grows with range, both by the pixel and in patches, and patches of no return."""

    def patches() -> NDArray:
        return cv2.resize(rng.standard_normal((18, 24), np.float32), depth_m.shape[::-1])

    finite_m = np.where(np.isfinite(depth_m), depth_m, np.float32(np.nan))
    error = 0.8 * rng.standard_normal(depth_m.shape, np.float32) + 0.8 * patches()
    gaps = patches()
    return np.where(
        gaps < np.quantile(gaps, holes), np.float32(np.nan), finite_m + error * depth_noise_m(finite_m)
    )


def sweep(boxes: list[Box], world_from_lidar: NDArray, header: Header, rng: Generator) -> Scan:
    scan = Scan(header, np.zeros(LIDAR_BEAMS, np.float32), -np.pi, 2 * np.pi / LIDAR_BEAMS, *LIDAR_RANGE_M)
    ranges_m, _ = cast(boxes, world_from_lidar[:3, 3], turn(world_from_lidar, scan.directions))
    scan.ranges_m[:] = np.where(
        ranges_m < scan.max_range_m, ranges_m + rng.normal(0, 0.01, LIDAR_BEAMS), np.inf
    )
    return scan


def to_millimetres(depth_m: NDArray) -> NDArray:
    return np.where(depth_m < 60, depth_m * 1000, 0).round().astype(np.uint16)

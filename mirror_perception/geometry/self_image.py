"""Looks for the robot's own reflection, where a mirror would have to show it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.sightings import DepthView
from mirror_perception.geometry.wall import Wall

MAX_RANGE_M = 4.0
SURE_RANGE_M = 2.6  # further off, a small camera can fall between the cells of the grid
WIDER_THAN_A_ROBOT_M = 1.2


def shows_robot(wall: Wall, view: DepthView) -> bool | None:
    """Whether the camera finds itself in the glass; None if it should not, or cannot tell."""
    image_m = wall.reflect(view.origin_m[None])
    _, (range_m,) = view.rays_to(image_m)
    inner = replace(wall, width_m=wall.width_m - 0.15, height_m=wall.height_m - 0.15)
    if not (range_m < MAX_RANGE_M and inner.hides(view.origin_m, image_m)[0]) or wall.offset_sigma_m > 0.06:
        return None
    across_m, down_m = _aside_m(view, image_m[0], range_m)
    reach_m = 0.12 + 2 * range_m * wall.angle_sigma_rad
    patch_m = view.depth_m[(across_m < reach_m) & (down_m < reach_m)]
    there, beyond = np.abs(patch_m - range_m) < 0.2, patch_m > range_m + 0.45
    if np.count_nonzero(there) >= 3 and beyond.mean() > 0.3:
        return True
    if range_m < SURE_RANGE_M and beyond.mean() > 0.85 and not (patch_m <= range_m + 0.45).any():
        return False
    # A lift's back wall can stand just where the robot should, but it is too wide and too flat.
    strip = (across_m < WIDER_THAN_A_ROBOT_M / 2) & (down_m < reach_m)
    behind_m = wall.height_above(image_m[0]) - wall.height_above(view.points_m[strip.ravel()])
    if np.isfinite(behind_m).mean() < 0.7:
        return None
    nearest_m, middle_m, farthest_m = np.nanpercentile(behind_m, [2, 50, 98])
    return False if abs(middle_m) < 0.35 and farthest_m - nearest_m < 0.04 + 0.012 * range_m**2 else None


def step_to_glass_m(wall: Wall, view: DepthView, region: NDArray) -> float | None:
    """How far before a wall glass would stand, if the nearest thing straight behind it were the camera."""
    image_m = wall.reflect(view.origin_m[None])
    _, (range_m,) = view.rays_to(image_m)
    if not range_m > 0:
        return None
    patch = (np.maximum(*_aside_m(view, image_m[0], range_m)) < 0.2) & region
    heights_m = wall.height_above(view.points_m[patch.ravel()])
    behind_m = np.sort(heights_m[heights_m < 0])
    return float(wall.height_above(view.origin_m) + behind_m[-3]) / 2 if len(behind_m) >= 3 else None


def _aside_m(view: DepthView, point_m: NDArray, range_m: float) -> tuple[NDArray, NDArray]:
    """How far each ray passes from a point: across the image, and down it."""
    x, y, _ = (point_m - view.origin_m) @ view.world_from_sensor[:3, :3] / range_m
    return np.abs(view.camera.rays[..., 0] - x) * range_m, np.abs(view.camera.rays[..., 1] - y) * range_m

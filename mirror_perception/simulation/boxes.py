"""Scenes made of upright boxes, and the rays that a depth camera or lidar casts into them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

MAX_BOUNCES = 3


@dataclass(frozen=True, eq=False)
class Material:
    colour: NDArray  # linear RGB, or an H, W, 3 texture of it
    repeats: tuple[float, float] = (1.0, 1.0)
    glossy: bool = False
    glow: float = 0.0
    mirror: bool = False


@dataclass(frozen=True, eq=False)
class Box:
    centre_m: NDArray
    size_m: NDArray
    material: Material
    yaw_rad: float = 0.0
    rounded: bool = False  # the ellipsoid inside the box

    @cached_property
    def world_from_unit(self) -> NDArray:
        """Maps the cube from -1 to 1 onto this box."""
        transform = yaw_pose(self.centre_m, self.yaw_rad)
        transform[:3, :3] *= self.size_m / 2
        return transform

    @cached_property
    def unit_from_world(self) -> NDArray:
        return np.linalg.inv(self.world_from_unit).astype(np.float32)

    @cached_property
    def bounds_m(self) -> NDArray:
        return self.centre_m + np.array([[-1], [1]]) * np.abs(self.world_from_unit[:3, :3]).sum(axis=1)


def yaw_pose(position_m: NDArray, yaw_rad: float) -> NDArray:
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    pose = np.eye(4)
    pose[:2, :2] = [[cos, -sin], [sin, cos]]
    pose[:3, 3] = position_m
    return pose


def cast(boxes: list[Box], origin_m: NDArray, directions: NDArray) -> tuple[NDArray, NDArray]:
    """Follow N, 3 rays through mirrors, as light does.

    Returns the path lengths, in units of each direction, and whether the first hit was a mirror.
    """
    directions = np.ascontiguousarray(directions.T, np.float32)
    origins = np.repeat(origin_m.astype(np.float32)[:, None], directions.shape[1], axis=1)
    lengths = np.zeros(directions.shape[1], np.float32)
    on_mirror = np.zeros(len(lengths), bool)
    travelling = np.arange(len(lengths))
    is_mirror = np.array([box.material.mirror for box in boxes])
    # Mirrors are thin along their own x axis.
    normals = np.array([[np.cos(box.yaw_rad), np.sin(box.yaw_rad), 0] for box in boxes], np.float32)
    for _ in range(MAX_BOUNCES + 1):
        if not len(travelling):
            break
        hit, distance = _first_hits(boxes, origins, directions)
        lengths[travelling] += distance
        bounces = is_mirror[hit] & np.isfinite(distance)
        travelling = travelling[bounces]
        on_mirror[travelling] = True
        directions, normal = directions[:, bounces], normals[hit[bounces]].T
        origins = origins[:, bounces] + (distance[bounces] - 1e-4) * directions
        directions = directions - 2 * (directions * normal).sum(axis=0) * normal
        origins, directions = np.ascontiguousarray(origins), np.ascontiguousarray(directions)
    lengths[travelling] = np.inf
    return lengths, on_mirror


def _first_hits(boxes: list[Box], origins: NDArray, directions: NDArray) -> tuple[NDArray, NDArray]:
    low_m = np.where((directions < 0).any(axis=1), -np.inf, origins.min(axis=1))
    high_m = np.where((directions > 0).any(axis=1), np.inf, origins.max(axis=1))
    bounds_m = np.array([box.bounds_m for box in boxes])
    hit, nearest = np.zeros(origins.shape[1], np.intp), np.full(origins.shape[1], np.inf, np.float32)
    for index in np.flatnonzero(((bounds_m[:, 1] >= low_m) & (bounds_m[:, 0] <= high_m)).all(axis=1)):
        distance = _distances(boxes[index], origins, directions)
        hit[distance < nearest] = index
        np.minimum(nearest, distance, out=nearest)
    return hit, nearest


def _distances(box: Box, origins: NDArray, directions: NDArray) -> NDArray:
    unit_from_world = box.unit_from_world
    start = unit_from_world[:3, :3] @ origins + unit_from_world[:3, 3:]
    step = unit_from_world[:3, :3] @ directions
    step[step == 0] = 1e-12  # a lidar's beams run exactly level
    with np.errstate(divide="ignore", invalid="ignore"):
        if box.rounded:
            a, b, c = (step**2).sum(0), (start * step).sum(0), (start**2).sum(0) - 1
            enter = leave = (-b - np.sqrt(b**2 - a * c)) / a
        else:
            middle, half = -start / step, 1 / np.abs(step)
            enter, leave = (middle - half).max(axis=0), (middle + half).min(axis=0)
        return np.where((enter > 0) & (enter <= leave), enter, np.float32(np.inf))

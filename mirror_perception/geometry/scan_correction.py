"""Cuts laser beams at mirrors."""

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.frames import Scan
from mirror_perception.geometry.wall import Wall


def cut_scan(scan: Scan, walls: list[Wall], world_from_scan: NDArray) -> NDArray:
    """Beams that returned from behind the glass, or not at all, end on it. The rest are untouched."""
    ranges_m = scan.ranges_m.copy()
    if not walls:
        return ranges_m
    axes = np.array([wall.axes for wall in walls])
    origins = np.einsum(
        "wij,wj->wi", axes, world_from_scan[:3, 3] - np.array([wall.centre_m for wall in walls])
    )
    half_m = np.array([(wall.width_m / 2, wall.height_m / 2, wall.margin_m) for wall in walls], np.float32)
    near = np.linalg.norm(origins, axis=1) < scan.max_range_m + half_m[:, :2].sum(axis=1)
    origins, half_m = origins[near, :, None].astype(np.float32), half_m[near, :, None]
    steps = (axes[near] @ world_from_scan[:3, :3]).astype(np.float32) @ scan.directions.T.astype(np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):
        hits_m = -origins[:, 2] / steps[:, 2]  # walls, beams
        on_glass = (np.abs(origins[:, :2] + hits_m[:, None] * steps[:, :2]) <= half_m[:, :2]).all(axis=1)
        limits_m = hits_m + half_m[:, 2] / np.abs(steps[:, 2])
    silent = np.isnan(ranges_m) | (ranges_m == 0)
    cut = on_glass & (hits_m > 0) & (hits_m < scan.max_range_m) & (silent | (ranges_m > limits_m))
    nearest_m = np.where(cut, hits_m, np.inf).min(axis=0, initial=np.inf)
    # Consumers drop a range below the minimum, and the wall with it.
    return np.where(cut.any(axis=0), np.maximum(nearest_m, scan.min_range_m + 1e-3), ranges_m).astype(
        ranges_m.dtype
    )

"""Fits a mirror's plane to the real surfaces that touch its outline."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.sightings import DepthView, spread
from mirror_perception.geometry.wall import Wall

RING_CELLS = 3
SURROUND_CELLS, WIDER_CELLS = 14, 30
MIN_INLIERS = 10
ROUGHNESS_M = 0.012  # frames and tiles stand proud of a wall
MAX_ANGLE_SIGMA_RAD = 0.2
LEVEL_WITHIN_M = 0.06
UPRIGHT_WITHIN_RAD, LEANING_PENALTY = 0.03, 0.3
UP = np.array([0, 0, 1.0])
# Fixed draws keep the result repeatable.
DRAWS = np.random.default_rng(0).random((120, 3))


def grow(cells: NDArray, reach: int) -> NDArray:
    square = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
    return cv2.dilate(cells.view(np.uint8), square).view(bool)


def fit_surround(view: DepthView, region: NDArray, real: NDArray) -> Wall | None:
    """The plane of the wall around a region. `real` marks cells with depth and no suspected mirror."""
    outside = real & ~_hull(region)
    plane = _consensus(view, region, np.flatnonzero(grow(region, RING_CELLS) & outside))
    if plane is None:
        return None
    surround = spread(np.flatnonzero(grow(region, SURROUND_CELLS) & outside), 400)
    return _refine(view, plane, surround)


def fit_wider_walls(view: DepthView, region: NDArray, real: NDArray) -> Iterator[Wall]:
    """The two largest planes further from a region, whatever touches it. One may be a wardrobe's side."""
    band = np.flatnonzero(grow(region, WIDER_CELLS) & ~grow(region, RING_CELLS) & real & ~_hull(region))
    for _ in range(2):
        if (wall := _consensus(view, region, band)) is None:
            return
        yield wall
        band = band[np.abs(wall.height_above(view.points_m[band])) > ROUGHNESS_M + 2 * view.noise_m[band]]


def level_surround_m(view: DepthView, region: NDArray, real: NDArray) -> float | None:
    """The height of the floor or table that encloses a region, if one does."""
    heights_m = view.points_m[(grow(region, RING_CELLS) & real).ravel(), 2]
    if len(heights_m) < MIN_INLIERS or not view.level:
        return None
    low_m, middle_m, high_m = np.percentile(heights_m, [3, 50, 97])
    return float(middle_m) if high_m - low_m < LEVEL_WITHIN_M else None


def fit_foot(view: DepthView, region: NDArray, real: NDArray) -> Wall | None:
    """The upright plane through a region's lower edge, for a mirror with no wall around it."""
    below = np.zeros_like(region)
    below[1:] = region[:-1]
    foot = np.flatnonzero(below & real)
    if len(foot) < MIN_INLIERS:
        return None
    points = view.points_m[foot].astype(float)
    points = points[points[:, 2] < np.percentile(points[:, 2], 20) + 0.1]
    direction_x, direction_y, *centre = cv2.fitLine(
        points[:, :2].astype(np.float32), cv2.DIST_HUBER, 0.03, 0.01, 0.01
    ).ravel()
    plane = _facing(view, np.append(centre, points[:, 2].mean()), np.array([-direction_y, direction_x, 0.0]))
    return Wall(plane.centre_m, plane.normal, 0, 0, offset_sigma_m=0.1, angle_sigma_rad=0.1)


def _hull(region: NDArray) -> NDArray:
    """A gap in a mask is a person before the glass or a missed part of the reflection: never the wall."""
    borders = cv2.findContours(region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.convexHull(np.concatenate(borders))
    return cv2.fillConvexPoly(np.zeros(region.shape, np.uint8), hull, (1,)).view(bool)


def _consensus(view: DepthView, region: NDArray, ring: NDArray) -> Wall | None:
    """RANSAC. What touches a mirror lies on its plane or before it; what it shows lies behind."""
    if len(ring) < MIN_INLIERS:
        return None
    ring = spread(ring, 240)
    points, tolerance_m = view.points_m[ring], ROUGHNESS_M + 1.5 * view.noise_m[ring]
    first, second, third = points[(DRAWS * len(points)).astype(np.intp).T]
    across = third - first
    across[:: 2 if view.level else 4] = UP
    normals = np.cross(second - first, across)
    lengths = np.linalg.norm(normals, axis=1)
    normals /= np.maximum(lengths, 1e-9)[:, None]
    normals *= np.sign(((view.origin_m - first) * normals).sum(axis=1))[:, None]
    offsets = (normals * first).sum(axis=1)[:, None]

    heights = normals @ points.T - offsets  # hypotheses, points
    inliers = (np.abs(heights) < tolerance_m).sum(axis=1)
    scores = (inliers - 0.3 * (heights < -2 * tolerance_m).sum(axis=1)) / len(points)
    inside = spread(np.flatnonzero(region.ravel() & np.isfinite(view.noise_m)), 100)
    if len(inside):
        before = normals @ view.points_m[inside].T - offsets > 0.05 + 2 * view.noise_m[inside]
        scores -= 0.6 * before.mean(axis=1)
    if view.level:  # a skirting board and a slice of a side wall lie on some leaning plane
        scores -= LEANING_PENALTY * (np.abs(normals[:, 2]) > UPRIGHT_WITHIN_RAD)
    usable = (
        (lengths > 1e-6)
        & (inliers >= MIN_INLIERS)
        & (np.abs(normals[:, 2]) < _max_tilt(view))
        & (normals @ view.origin_m - offsets[:, 0] > 0.1)
    )
    best = int(np.where(usable, scores, -np.inf).argmax())
    if not usable[best]:
        return None
    on_plane = np.abs(heights[best]) < tolerance_m
    return _refine(view, Wall(first[best].astype(float), normals[best].astype(float), 0, 0), ring[on_plane])


def _refine(view: DepthView, plane: Wall, cells: NDArray) -> Wall | None:
    """Least squares in inverse depth, where a depth camera's noise lies along one axis."""
    points = view.points_m[cells].astype(float)
    sigma_m = ROUGHNESS_M / 2 + view.noise_m[cells]
    depth_m = view.depth_m.ravel()[cells]
    rays = (points - view.origin_m) / depth_m[:, None]
    lean_sigma_rad = (0.05 if abs(plane.normal[2]) > UPRIGHT_WITHIN_RAD else 0.01) if view.level else 0.5
    for _ in range(2):
        inliers = np.abs(plane.height_above(points)) < 2 * sigma_m
        count = int(inliers.sum())
        if count < MIN_INLIERS:
            return None
        distance_m = float(plane.height_above(view.origin_m))
        # Neighbours share their errors, so many points count as no more than a few dozen.
        weights = (depth_m * distance_m / sigma_m)[inliers] * min(1.0, 40 / count) ** 0.5
        design = rays[inliers] * weights[:, None]
        information = design.T @ design + 1e-6 * np.eye(3)
        information[2, 2] += (distance_m / lean_sigma_rad) ** 2  # mirrors are upright
        covariance = np.linalg.inv(information)
        terms = covariance @ design.T @ (weights / depth_m[inliers])
        length = float(np.linalg.norm(terms))
        normal, centre = -terms / length, points[inliers].mean(axis=0)
        centre -= (1 / length + (centre - view.origin_m) @ normal) * normal
        plane = Wall(centre, normal, 0, 0)
    if abs(normal[2]) >= _max_tilt(view):
        return None
    angle_sigma = float(np.sqrt(np.trace(plane.axes[:2] @ covariance @ plane.axes[:2].T))) / length
    # Few inliers mean that the plane rests on edges, such as floor and side walls, not on a wall.
    on_edges = count < 0.2 * len(cells)
    offset_sigma = float(np.hypot(0.08 if on_edges else 0.015, np.median(sigma_m) / 3))
    angle_sigma = max(angle_sigma, 0.05 if on_edges else 0.01)
    return (
        Wall(centre, normal, 0, 0, offset_sigma, angle_sigma) if angle_sigma < MAX_ANGLE_SIGMA_RAD else None
    )


def _max_tilt(view: DepthView) -> float:
    return 0.35 if view.level else 0.7


def _facing(view: DepthView, centre_m: NDArray, normal: NDArray) -> Wall:
    return Wall(centre_m, normal if (view.origin_m - centre_m) @ normal > 0 else -normal, 0, 0)

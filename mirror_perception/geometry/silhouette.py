"""Which pixels of an image a wall covers."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.camera import Camera
from mirror_perception.geometry.transforms import invert, move
from mirror_perception.geometry.wall import Wall

SUBPIXEL_BITS = 4
CURVE_STEPS = 12


def silhouettes(
    walls: list[Wall], camera: Camera, world_from_camera: NDArray
) -> Iterator[tuple[Wall, tuple[slice, slice], NDArray]]:
    """For each wall in view: the window of the image that it touches, and its 0/1 cover there."""
    if not walls:
        return
    corners = move(invert(world_from_camera), np.array([wall.corners_m for wall in walls]))
    (left, top, _), (right, bottom, _) = camera.rays[0, 0] * 1.02, camera.rays[-1, -1] * 1.02
    frustum = np.array([[1, 0, -left], [-1, 0, right], [0, 1, -top], [0, -1, bottom]])
    inside = corners @ frustum.T > 0  # walls, corners, sides
    for index in np.flatnonzero(inside.any(axis=1).all(axis=1)):
        polygon = corners[index]
        for side in frustum[~inside[index].all(axis=0)]:
            polygon = _clip(polygon, side)
        if len(polygon) < 3 or polygon[:, 2].min() < 0.02:
            continue
        if camera.distortion or camera.fisheye:
            polygon = np.linspace(polygon, np.roll(polygon, -1, axis=0), CURVE_STEPS, axis=1).reshape(-1, 3)
        pixels = np.column_stack(camera.project(polygon))
        x0, y0 = np.maximum(pixels.min(axis=0), 0).astype(int).tolist()
        x1, y1 = np.minimum(pixels.max(axis=0) + 2, camera.shape[::-1]).astype(int).tolist()
        if x1 > x0 and y1 > y0:
            cover = np.zeros((y1 - y0, x1 - x0), np.uint8)
            outline = np.rint((pixels - (x0, y0)) * 2**SUBPIXEL_BITS).astype(np.int32)
            cv2.fillPoly(cover, [outline], (1,), shift=SUBPIXEL_BITS)
            yield walls[index], (slice(y0, y1), slice(x0, x1)), cover


def _clip(polygon: NDArray, side: NDArray) -> NDArray:
    """Sutherland-Hodgman, against one plane through the camera."""
    heights = (polygon @ side).tolist()
    kept = []
    for index, height in enumerate(heights):
        before = heights[index - 1]
        if (height > 0) != (before > 0):
            kept.append(polygon[index] + height / (height - before) * (polygon[index - 1] - polygon[index]))
        if height > 0:
            kept.append(polygon[index])
    return np.reshape(kept, (-1, 3))

"""The pinhole camera. Optical frames have x right, y down and z forward."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.errors import InputError

BODY_FROM_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
GRID_CELLS = 160 * 120
NEAREST_M = 0.01


@dataclass(frozen=True)
class Camera:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()  # k1, k2, p1, p2, k3, k4, k5, k6; or a fisheye's k1..k4
    fisheye: bool = False

    @classmethod
    def from_field_of_view(cls, width: int, height: int, horizontal_deg: float) -> "Camera":
        focal = width / 2 / float(np.tan(np.radians(horizontal_deg) / 2))
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @classmethod
    def calibrated(
        cls, width: int, height: int, k: Sequence[float], d: Sequence[float], model: str
    ) -> "Camera":
        """From the fields of a CameraInfo."""
        fx, _, cx, _, fy, cy, *_ = map(float, k)
        if not (fx > 0 and fy > 0 and width and height and np.isfinite([*k, *d]).all()):
            raise InputError("K is all zeros or not finite; calibrate the camera")
        fisheye = model in ("equidistant", "fisheye")
        distortion = (*map(float, d), *[0.0] * 8)[: 4 if fisheye else 8] if fisheye or any(d) else ()
        return cls(width, height, fx, fy, cx, cy, distortion, fisheye)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def matrix(self) -> NDArray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    @property
    def rays(self) -> NDArray:
        """H, W, 3: the point that each pixel sees at a depth of 1 m."""
        return _rays(self)

    def points(self, depth_m: NDArray) -> NDArray:
        """H, W float32 depth -> H, W, 3."""
        return self.rays * cv2.merge([depth_m] * 3)  # numpy is slow to broadcast over an axis of three

    def resized(self, width: int, height: int) -> "Camera":
        x, y = width / self.width, height / self.height
        centre = {"cx": (self.cx + 0.5) * x - 0.5, "cy": (self.cy + 0.5) * y - 0.5}
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, **centre)  # type: ignore[arg-type]

    def has_proportions_of(self, other: "Camera") -> bool:
        return abs(self.width / self.height - other.width / other.height) < 0.02

    def coarse(self) -> "Camera":
        """The same view on the small grid where geometry is worked out."""
        scale = min(1.0, (GRID_CELLS / (self.width * self.height)) ** 0.5)
        return self.resized(*(max(1, round(side * scale)) for side in (self.width, self.height)))

    def project(self, points: NDArray) -> tuple[NDArray, NDArray]:
        """..., 3 points -> columns and rows; far off the image for points that it cannot see."""
        z = points[..., 2]
        if points.ndim == 3 and not (self.distortion or self.fisheye):  # a whole image: OpenCV is faster
            columns, rows = cv2.split(cv2.perspectiveTransform(points, np.pad(self.matrix, ((0, 0), (0, 1)))))
            unseen = ~(z > NEAREST_M)
            columns[unseen] = rows[unseen] = -1e4
            return columns, rows
        ahead = z > NEAREST_M
        x, y = (points[..., axis] / np.where(ahead, z, 1) for axis in (0, 1))
        if self.distortion or self.fisheye:
            # Beyond the field of view, lens polynomials fold back into the image.
            ahead &= x * x + y * y <= 1.2 * (self.rays[[0, -1]][:, [0, -1], :2] ** 2).sum(-1).max()
            x, y = self._distort(x * ahead, y * ahead)
        return np.where(ahead, x * self.fx + self.cx, -1e4), np.where(ahead, y * self.fy + self.cy, -1e4)

    def cells(self, points: NDArray) -> tuple[NDArray, NDArray]:
        """Flat pixel indices, and which points are in the image; the others get index 0."""
        columns, rows = (np.rint(axis) for axis in self.project(points))
        inside = (columns >= 0) & (columns < self.width) & (rows >= 0) & (rows < self.height)
        return np.where(inside, rows * self.width + columns, 0).astype(np.intp), inside

    def _distort(self, x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
        # cv2.projectPoints also works out Jacobians, which takes twenty times as long.
        k = (*self.distortion, *[0.0] * 8)
        r2 = x * x + y * y
        if self.fisheye:
            radius = np.sqrt(np.maximum(r2, 1e-12))
            angle = np.arctan(radius)
            scale = angle * np.polyval([k[3], k[2], k[1], k[0], 1], angle**2) / radius
            return x * scale, y * scale
        scale = np.polyval([k[4], k[1], k[0], 1], r2) / np.polyval([k[7], k[6], k[5], 1], r2)
        return (
            x * scale + 2 * k[2] * x * y + k[3] * (r2 + 2 * x * x),
            y * scale + 2 * k[3] * x * y + k[2] * (r2 + 2 * y * y),
        )


@lru_cache(maxsize=8)
def _rays(camera: Camera) -> NDArray:
    axes = (np.arange(side, dtype=np.float32) for side in (camera.width, camera.height))
    pixels = np.dstack(np.meshgrid(*axes))
    undistort = cv2.fisheye.undistortPoints if camera.fisheye else cv2.undistortPoints
    ideal = undistort(pixels.reshape(-1, 1, 2), camera.matrix, np.array(camera.distortion))
    return np.dstack([ideal.reshape(pixels.shape), np.ones(camera.shape, np.float32)])

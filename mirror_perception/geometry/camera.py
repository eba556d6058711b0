"""The pinhole camera. Optical frames have x right, y down and z forward."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Camera:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()

    @classmethod
    def from_field_of_view(cls, width: int, height: int, horizontal_deg: float) -> "Camera":
        focal = width / 2 / float(np.tan(np.radians(horizontal_deg) / 2))
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @property
    def matrix(self) -> NDArray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @cached_property
    def rays(self) -> NDArray:
        """H, W, 3: the point that each pixel sees at a depth of 1 m."""
        pixels = np.dstack(np.meshgrid(np.arange(self.width), np.arange(self.height)))
        ideal = cv2.undistortPoints(
            pixels.reshape(-1, 1, 2).astype(np.float32), self.matrix, np.array(self.distortion)
        )
        return np.dstack([ideal.reshape(pixels.shape), np.ones(pixels.shape[:2], np.float32)])

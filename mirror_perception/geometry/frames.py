"""Sensor data, free of ROS."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.files import to_metres
from mirror_perception.geometry.camera import Camera

ASSUMED_FIELD_OF_VIEW_DEG = 65.0


@dataclass(frozen=True)
class Header:
    stamp_ns: int
    frame_id: str

    @property
    def stamp_s(self) -> float:
        return self.stamp_ns / 1e9

    @property
    def frame(self) -> str:
        """As TF names it: ROS 1 drivers put a slash in front."""
        return self.frame_id.lstrip("/")


@dataclass(frozen=True, eq=False)
class ImageFrame:
    header: Header
    pixels: NDArray
    calibration: Camera | None = None

    @property
    def camera(self) -> Camera:
        """Uncalibrated, a typical lens: it still tells what lies behind a plane, but not where."""
        height, width = self.pixels.shape[:2]
        return self.calibration or Camera.from_field_of_view(width, height, ASSUMED_FIELD_OF_VIEW_DEG)


class ColourFrame(ImageFrame):
    """`pixels` is H, W, 3 RGB uint8."""

    def is_aligned_with(self, depth: "DepthFrame") -> bool:
        """Judged without calibration: by the same size, or by one frame and the same proportions."""
        mine, theirs = self.camera, depth.camera
        one_frame = self.header.frame == depth.header.frame
        return mine.shape == theirs.shape or (one_frame and mine.has_proportions_of(theirs))


class DepthFrame(ImageFrame):
    """`pixels` is uint16 millimetres or float32 metres."""

    def paired_with(self, colour: ColourFrame) -> "DepthFrame":
        """Unless both are calibrated, the two are taken to be aligned and share the colour lens."""
        if self.calibration and colour.calibration:
            return self
        shared = colour.calibration and colour.calibration.resized(*self.camera.shape[::-1])
        return replace(self, calibration=shared)

    @cached_property
    def coarse_m(self) -> NDArray:
        return self.sample_m(self.camera.coarse().shape)

    def sample_m(self, shape: tuple[int, int]) -> NDArray:
        return to_metres(cv2.resize(self.pixels, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT))


@dataclass(frozen=True, eq=False)
class Scan:
    header: Header
    ranges_m: NDArray
    first_angle_rad: float
    angle_step_rad: float
    min_range_m: float
    max_range_m: float

    @property
    def directions(self) -> NDArray:
        return _directions(self.first_angle_rad, self.angle_step_rad, len(self.ranges_m))


@lru_cache(maxsize=4)
def _directions(first_rad: float, step_rad: float, beams: int) -> NDArray:
    angles = first_rad + step_rad * np.arange(beams)
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])


def depth_noise_m(depth_m: NDArray) -> NDArray:
    """One standard deviation, for a typical stereo or structured-light camera."""
    return 0.004 + 0.002 * depth_m**2

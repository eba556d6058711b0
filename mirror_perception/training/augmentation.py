"""Random viewpoints and camera faults."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

UNIT_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


@dataclass(frozen=True)
class Viewpoint:
    """A window on an image, in fractions of the image's size."""

    centre: NDArray
    size: NDArray
    skew: NDArray  # 4, 2: how far each corner strays, in fractions of the window
    flipped: bool

    @classmethod
    def random(cls, rng: Generator) -> "Viewpoint":
        size = np.full(2, rng.uniform(0.85, 1) if rng.random() < 0.68 else rng.uniform(0.45, 0.85))
        camera_shape = rng.random()
        if camera_shape < 0.1:  # portrait
            size = np.array([rng.uniform(0.42, 0.6), rng.uniform(0.9, 1)])
        elif camera_shape < 0.35:  # wide
            size[1] *= rng.uniform(0.7, 0.9)
        else:  # photos are mostly wider than 4:3
            size[0] *= rng.uniform(0.82, 1)
        roll = rng.normal(0, 0.05) * UNIT_SQUARE[:, ::-1] * [-1, 1]
        skew = roll + rng.normal(0, 0.025, (4, 2))
        return cls(rng.uniform(size / 2, 1 - size / 2), size, skew, rng.random() < 0.5)

    def moved(self, rng: Generator, amount: float, zoom_out: float = 1.0) -> "Viewpoint":
        size = np.minimum(self.size * zoom_out * np.exp(rng.normal(0, amount / 2)), 1)
        centre = np.clip(self.centre + rng.normal(0, amount, 2) * [1, 0.5], size / 2, 1 - size / 2)
        return replace(self, centre=centre, size=size, skew=self.skew + rng.normal(0, amount / 5, (4, 2)))

    def look(self, pixels: NDArray, size: tuple[int, int]) -> NDArray:
        """Resample to `size`, a height and width."""
        corners = np.clip(self.centre + (UNIT_SQUARE + self.skew) * self.size, 0, 1)
        # Warping to twice the size and averaging down avoids aliasing, as at inference.
        shrinking = (self.size * pixels.shape[1::-1] > 1.3 * np.array(size[::-1])).any()
        warped_size = np.array(size[::-1]) * (2 if shrinking else 1)
        target = (UNIT_SQUARE * [-1 if self.flipped else 1, 1] + 0.5) * warped_size - 0.5
        source = corners * pixels.shape[1::-1] - 0.5
        warp = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
        seen = cv2.warpPerspective(pixels, warp, warped_size.tolist(), borderMode=cv2.BORDER_REPLICATE)
        return cv2.resize(seen, size[::-1], interpolation=cv2.INTER_AREA)


def recolour(frames: list[NDArray], rng: Generator) -> list[NDArray]:
    """One camera's exposure, white balance and saturation, for all frames of a clip."""
    saturation = 0.0 if rng.random() < 0.07 else rng.uniform(0.6, 1.3)
    exposure = rng.uniform(0.35, 0.7) if rng.random() < 0.08 else rng.uniform(0.75, 1.25)
    gain = exposure * np.exp(rng.normal(0, 0.05, (3, 1)) * (saturation > 0))
    mixing = gain * (saturation * np.eye(3) + (1 - saturation) / 3)
    curve = (255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.18))).astype(np.uint8)
    return [cv2.LUT(cv2.transform(frame, mixing), curve) for frame in frames]


def shake(rgb: NDArray, rng: Generator) -> NDArray:
    """The blur of a sudden turn."""
    width, height = (1 + rng.uniform([0.01, 0], [0.06, 0.02]) * rgb.shape[1]).astype(int).tolist()
    return cv2.blur(rgb, (width, height))


def degrade(rgb: NDArray, rng: Generator) -> NDArray:
    """One frame's motion blur, noise and compression."""
    if rng.random() < 0.25:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.3, 1.4), sigmaY=rng.uniform(0.3, 0.8))
    if rng.random() < 0.4:
        noise = np.frombuffer(rng.bytes(rgb.size), np.uint8).reshape(rgb.shape)
        strength = rng.uniform(0.015, 0.1)
        rgb = cv2.addWeighted(rgb, 1, noise, strength, -127.5 * strength)
    if rng.random() < 0.2:
        jpeg = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 95))])[1]
        rgb = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return rgb

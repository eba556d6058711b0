"""Moves real mirrors, frame and all, into other rooms, mostly as small and distant ones."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mirror_perception.training.compositing import random_crop

MIN_SIDE_PX = 20
MIN_SOLIDITY = 0.85


@dataclass(frozen=True)
class Cutout:
    rgb: NDArray
    cover: NDArray  # 0..1: the glass and a rim around it
    glass: NDArray
    room_colour: NDArray  # the mean of the photo that it came from

    def showing(self, other: NDArray, rng: Generator) -> "Cutout":
        """The same shape cut from a photo with no mirror, so that a cut edge is no cue."""
        patch = cv2.resize(random_crop(other, rng.uniform(0.15, 0.5, 2), rng), self.glass.shape[::-1])
        return Cutout(patch, self.cover, np.zeros_like(self.glass), _mean(other))

    def framing(self, face: NDArray) -> "Cutout":
        """The same frame around a picture, so that a frame is no cue either."""
        left, top, width, height = cv2.boundingRect(self.glass.view(np.uint8))
        canvas = self.rgb.copy()
        canvas[top : top + height, left : left + width] = cv2.resize(face.astype(np.uint8), (width, height))
        rgb = np.where(self.glass[..., None], canvas, self.rgb)
        return Cutout(rgb, self.cover, np.zeros_like(self.glass), self.room_colour)


def whole_mirror(rgb: NDArray, mask: NDArray, rng: Generator) -> Cutout | None:
    """One that is neither cut by the photo's edge nor much hidden, if there is any."""
    outlines = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    for index in rng.permutation(len(outlines)):
        hull = cv2.convexHull(outlines[index])
        left, top, width, height = cv2.boundingRect(hull)
        rim = round(3 + rng.uniform(0.08, 0.2) * min(width, height))
        inside = min(left, top, mask.shape[1] - left - width, mask.shape[0] - top - height) >= rim
        solid = cv2.contourArea(outlines[index]) > MIN_SOLIDITY * cv2.contourArea(hull)
        if inside and solid and min(width, height) >= MIN_SIDE_PX:
            window = slice(top - rim, top + height + rim), slice(left - rim, left + width + rim)
            outside = cv2.fillPoly(
                np.ones_like(mask[window], np.uint8), [hull - (left - rim, top - rim)], (0,)
            )
            cover = np.clip(3 * (1 - cv2.distanceTransform(outside, cv2.DIST_L2, 3) / rim), 0, 1)
            return Cutout(rgb[window], cover, mask[window] & (outside == 0), _mean(rgb))
    return None


def transplant(rgb: NDArray, mask: NDArray, cutout: Cutout, rng: Generator) -> tuple[NDArray, NDArray]:
    area = np.exp(rng.uniform(np.log(0.012), np.log(0.12))) * mask.size
    proportion = cutout.glass.shape[1] / cutout.glass.shape[0] * np.exp(rng.normal(-0.15, 0.3))
    size = np.sqrt(area * np.array([proportion, 1 / proportion]))
    width, height = np.clip(size, 2, np.multiply(mask.shape[::-1], 0.8)).astype(int).tolist()
    left, top = (rng.random(2) * [1, 0.55] * np.subtract(mask.shape[::-1], (width, height))).astype(int)
    window = slice(top, top + height), slice(left, left + width)
    patch, cover, glass = (
        cv2.resize(layer.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
        for layer in (cutout.rgb, cutout.cover, cutout.glass)
    )
    lit = patch * ((_mean(rgb) + _mean(rgb[window])) / 2 / cutout.room_colour) ** 0.85
    rgb, mask = rgb.copy(), mask.copy()
    rgb[window] = np.clip(rgb[window] + cover[..., None] * (lit - rgb[window]), 0, 255)
    mask[window] |= glass > 0.5
    return rgb, mask


def _mean(rgb: NDArray) -> NDArray:
    return np.maximum(cv2.mean(rgb)[:3], 1)

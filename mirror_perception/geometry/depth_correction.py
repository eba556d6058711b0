"""Invalidates reflections in a depth frame, or moves them onto the glass."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.camera import Camera
from mirror_perception.geometry.frames import DepthFrame
from mirror_perception.geometry.observation import Observation
from mirror_perception.geometry.sightings import is_aligned
from mirror_perception.geometry.silhouette import silhouettes
from mirror_perception.geometry.transforms import move
from mirror_perception.geometry.wall import Wall, inverse_depth_terms

HOLE_DEPTH_M = 2.0  # where to assume a hole lies, for its parallax between the two cameras

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Patch:
    """Part of a depth frame that may show a reflection."""

    window: Window
    cover: NDArray  # uint8, not 0 on the mirror
    inverse_limit: NDArray  # in 1 / the frame's units; measurements beyond the limit are reflections
    inverse_glass: NDArray | None  # None where the plane is unknown


class DepthCorrection:
    def __init__(self, depth: DepthFrame) -> None:
        self._depth = depth
        self._units_per_m = 1.0 if depth.pixels.dtype.kind == "f" else 1000.0
        self._patches: list[Patch] = []
        self._mask: NDArray | None = None

    def add_walls(self, walls: list[Wall], world_from_depth: NDArray) -> None:
        for wall, window, cover in silhouettes(walls, self._depth.camera, world_from_depth):
            self._patches.append(self._on_plane(window, cover, wall, world_from_depth))

    def add_mask(self, seen: Observation, colour_from_depth: NDArray) -> None:
        if not seen.kept:
            return
        camera = self._depth.camera
        self._mask, owners = _carry_mask(seen, self._depth, colour_from_depth)
        scale = np.divide(camera.shape, owners.shape)
        for number, candidate in enumerate(seen.kept, 1):
            owned = (owners == number).view(np.uint8)
            left, top, width, height = cv2.boundingRect(owned)
            # With neither a plane nor a surround, a reflection cannot be told from a person before it.
            if not width or not (candidate.outline or candidate.surround_m):
                continue
            (y0, x0), (y1, x1) = (
                np.rint(scale * [[top, left], [top + height, left + width]]).astype(int).tolist()
            )
            window = slice(y0, y1), slice(x0, x1)
            owned = cv2.resize(
                owned[top : top + height, left : left + width],
                (x1 - x0, y1 - y0),
                interpolation=cv2.INTER_NEAREST,
            )
            cover = cv2.bitwise_and(owned, self._mask[window])
            if candidate.outline:
                patch = self._on_plane(
                    window, cover, candidate.outline.wall, seen.world_from_camera @ colour_from_depth
                )
            else:
                limit = np.full(cover.shape, 1 / (candidate.surround_m * self._units_per_m), np.float32)
                patch = Patch(window, cover, limit, None)
            self._patches.append(patch)

    def filtered(self) -> NDArray:
        pixels = self._depth.pixels.copy()
        invalid = np.nan if pixels.dtype.kind == "f" else 0
        for patch, reflections in zip(self._patches, self._reflections, strict=True):
            np.copyto(pixels[patch.window], invalid, casting="unsafe", where=reflections.astype(bool))
        return pixels

    def filled(self) -> NDArray:
        pixels = self._depth.pixels.copy()
        planar = [
            pair
            for pair in zip(self._patches, self._reflections, strict=True)
            if pair[0].inverse_glass is not None
        ]
        # Far to near, so that the nearer of two mirrors wins.
        for patch, reflections in sorted(planar, key=lambda pair: _middle(pair[0].inverse_limit)):
            if self._mask is not None:
                holes = (~(self._depth.pixels[patch.window] > 0)).view(np.uint8)
                reflections = reflections | (holes & patch.cover & self._mask[patch.window])
            kind = cv2.CV_32F if pixels.dtype.kind == "f" else cv2.CV_16U
            assert patch.inverse_glass is not None
            glass = cv2.divide(1.0, patch.inverse_glass, dtype=kind)  # type: ignore[call-overload]
            cv2.copyTo(glass, reflections, pixels[patch.window])
        return pixels

    @cached_property
    def _reflections(self) -> list[NDArray]:
        return [
            (self._depth.pixels[patch.window] * patch.inverse_limit > 1).view(np.uint8) & patch.cover
            for patch in self._patches
        ]

    def _on_plane(self, window: Window, cover: NDArray, wall: Wall, world_from_depth: NDArray) -> Patch:
        terms = inverse_depth_terms(wall, world_from_depth) / np.float32(self._units_per_m)
        inverse_glass = _over_rays(terms, self._depth.camera, window)
        distance_m = abs(float(wall.height_above(world_from_depth[:3, 3])))
        inverse_limit = inverse_glass * np.float32(distance_m / (distance_m + wall.margin_m))
        return Patch(window, cover, inverse_limit, inverse_glass)


def _over_rays(terms: NDArray, camera: Camera, window: Window) -> NDArray:
    rays = camera.rays[window]
    if camera.distortion or camera.fisheye:
        return rays @ terms
    return rays[0, :, 0] * terms[0] + (rays[:, :1, 1] * terms[1] + terms[2])


def _middle(values: NDArray) -> float:
    return float(values[values.shape[0] // 2, values.shape[1] // 2])


def _carry_mask(seen: Observation, depth: DepthFrame, colour_from_depth: NDArray) -> tuple[NDArray, NDArray]:
    """The mask at the depth frame's size, and `seen.owners` on a coarse grid of the depth camera."""
    size = depth.camera.shape[::-1]
    if is_aligned(seen.camera, depth.camera, colour_from_depth):
        return cv2.resize(seen.detection.mask, size, interpolation=cv2.INTER_NEAREST_EXACT), seen.owners
    depth_m = np.where(np.isnan(depth.coarse_m), np.float32(HOLE_DEPTH_M), depth.coarse_m)
    grid = seen.camera.coarse()
    columns, rows = (
        axis.astype(np.float32, copy=False)
        for axis in grid.project(move(colour_from_depth, depth.camera.coarse().points(depth_m)))
    )
    probability = cv2.remap(
        cv2.resize(seen.detection.probability, grid.shape[::-1]), columns, rows, cv2.INTER_LINEAR
    )
    carried = replace(seen.detection, probability=probability, size=depth.camera.shape)
    return carried.mask, cv2.remap(seen.owners, columns, rows, cv2.INTER_NEAREST)

"""Paste mirrors, and pictures that must not pass for mirrors, onto photos."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mirror_perception.simulation import materials
from mirror_perception.simulation.boxes import Material
from mirror_perception.training.augmentation import UNIT_SQUARE

PANEL = 160
# Width and height ranges, as fractions of the photo: small, framed, floor-length, wall-sized.
PANEL_SIZES = np.array(
    [
        [[0.05, 0.1], [0.15, 0.25]],
        [[0.14, 0.2], [0.4, 0.5]],
        [[0.07, 0.5], [0.3, 0.9]],
        [[0.35, 0.5], [0.7, 0.95]],
    ]
)


def paste_mirror(rgb: NDArray, mask: NDArray, other: NDArray, rng: Generator) -> tuple[NDArray, NDArray]:
    """The glass shows this room flipped, or `other` in this room's colours."""
    size = rng.uniform(*PANEL_SIZES[rng.choice(len(PANEL_SIZES), p=[0.3, 0.3, 0.3, 0.1])])
    scene = rgb if rng.random() < 0.6 else _match_colours(other, rgb)
    reflection = random_crop(scene, np.minimum(size * rng.uniform(1.2, 2.2), 1), rng)[:, ::-1]
    return _paste(rgb, mask, reflection * rng.uniform(0.75, 1.05), size, True, rng)


def paste_picture(rgb: NDArray, mask: NDArray, other: NDArray, rng: Generator) -> tuple[NDArray, NDArray]:
    """The same frames and edges around a painting, a print or a dark screen."""
    size = rng.uniform(*PANEL_SIZES[rng.choice(3, p=[0.3, 0.5, 0.2])])
    return _paste(rgb, mask, picture_face(rgb, other, rng), size, False, rng)


def picture_face(rgb: NDArray, other: NDArray, rng: Generator) -> NDArray:
    kind = rng.random()
    if kind < 0.15:
        return random_crop(rgb, np.full(2, 0.5), rng) * rng.uniform(0.02, 0.12) + rng.uniform(0, 25)
    if kind < 0.4:
        face = _to_srgb(materials.artwork(rng))
    else:
        detail = random_crop(other, rng.uniform(0.1, 0.5, 2), rng)
        face = np.rot90(detail, int(rng.integers(4)))[..., rng.permutation(3)]
    mat = int(rng.uniform(0.15, 0.5) * len(face) * (rng.random() < 0.5))
    return np.pad(face, ((mat, mat), (mat, mat), (0, 0)), constant_values=int(rng.integers(170, 245)))


def _paste(
    rgb: NDArray, mask: NDArray, face: NDArray, size: NDArray, is_mirror: bool, rng: Generator
) -> tuple[NDArray, NDArray]:
    height, width = mask.shape
    centre = rng.uniform([0.05, size[1] / 2 - 0.05], [0.95, max(0.5, 0.95 - size[1] / 2)])
    corners = centre + UNIT_SQUARE * size
    # Seen obliquely, level edges converge on the horizon.
    corners[:, 1] = 0.4 + (corners[:, 1] - 0.4) * (1 + rng.uniform(-0.45, 0.45) * UNIT_SQUARE[:, 0])
    warp = cv2.getPerspectiveTransform(
        ((UNIT_SQUARE + 0.5) * PANEL).astype(np.float32), (corners * [width, height]).astype(np.float32)
    )
    rim = np.minimum(rng.uniform(0.002, 0.025) * (rng.random() < 0.75) / size + 0.008, 0.2)
    power = int(rng.choice([2, 6, 100], p=[0.2, 0.1, 0.7])) if size[1] < 0.55 else 100
    outer, glass = _superellipse(np.ones(2), power), _superellipse(1 - 2 * rim, power)
    frame = _to_srgb(materials.furniture(rng)) * rgb.mean() / 160
    face, frame = (
        cv2.resize(np.ascontiguousarray(layer, np.float32), (PANEL, PANEL)) for layer in (face, frame)
    )
    panel = np.dstack([glass * face + (1 - glass) * frame, outer]).astype(np.float32)
    placed = cv2.warpPerspective(panel, warp, (width, height))
    cover = placed[..., 3:]
    shadow = cv2.blur(np.roll(cover, rng.integers(-3, 5, 2), (0, 1)), (7, 7))[..., None]
    pasted = rgb * (1 - rng.uniform(0, 0.4) * shadow) * (1 - cover) + placed[..., :3] * cover
    in_glass = cv2.warpPerspective(glass, warp, (width, height)) > 0.5
    return np.clip(pasted, 0, 255).astype(np.uint8), np.where(cover[..., 0] > 0.5, in_glass & is_mirror, mask)


def _to_srgb(material: Material) -> NDArray:
    return 255 * np.clip(material.colour * np.ones((1, 1, 3)), 0, 1) ** (1 / 2.2)


def _superellipse(extent: NDArray, power: float) -> NDArray:
    axis = np.abs(np.linspace(-1, 1, PANEL))
    inside = (axis / extent[0]) ** power + (axis[:, None] / extent[1]) ** power <= 1
    return inside[..., None].astype(np.float32)


def random_crop(rgb: NDArray, size: NDArray, rng: Generator) -> NDArray:
    start = rng.uniform(0, 1 - size) * rgb.shape[1::-1]
    (left, top), (right, bottom) = start.astype(int), (start + size * rgb.shape[1::-1]).astype(int) + 1
    return rgb[top:bottom, left:right]


def _match_colours(rgb: NDArray, reference: NDArray) -> NDArray:
    return rgb * (np.array(cv2.mean(reference)[:3]) / np.maximum(cv2.mean(rgb)[:3], 1)).astype(np.float32)

"""Random, procedural surfaces."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mirror_perception.simulation.boxes import Material

TEXELS = 128


def colour(rng: Generator, saturation: float = 0.6, darkest: float = 0.15) -> NDArray:
    hue = rng.uniform(0.04, 0.14) if rng.random() < 0.55 else rng.random()  # interiors run warm
    srgb = colorsys.hsv_to_rgb(hue, saturation * rng.random(), rng.uniform(darkest, 0.95))
    return np.array(srgb) ** 2.2


def paint(rng: Generator) -> Material:
    return Material(colour(rng, saturation=0.35, darkest=0.65))


def fabric(rng: Generator) -> Material:
    return Material(colour(rng) * _noise(rng, 24, 24, 0.2))


def wood(rng: Generator, repeats: float = 1.0) -> Material:
    tone = np.array([0.42, 0.22, 0.1]) ** rng.uniform(0.6, 1.8)
    planks = _noise(rng, 2, 8, 0.3, cv2.INTER_NEAREST)
    return Material(tone * planks * _noise(rng, 4, 64, 0.2), (repeats, repeats), rng.random() < 0.4)


def tiles(rng: Generator, repeats: float) -> Material:
    texture = colour(rng, 0.35, 0.45) * _noise(rng, 4, 4, 0.12, cv2.INTER_NEAREST)
    texture[:: TEXELS // 4] = texture[:, :: TEXELS // 4] = colour(rng, 0.1)
    return Material(texture, (repeats, repeats), glossy=rng.random() < 0.6)


def furniture(rng: Generator) -> Material:
    return (wood, wood, paint, fabric)[rng.integers(4)](rng)


def artwork(rng: Generator, glow: float = 0.0) -> Material:
    canvas = colour(rng, 0.9) * _noise(rng, 5, 5, 0.6)
    for _ in range(rng.integers(3, 14)):
        corners = rng.integers(0, TEXELS, (rng.integers(3, 6), 2), dtype=np.int32)
        cv2.fillPoly(canvas, [corners], colour(rng, 1.0).tolist())
    return Material(cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.5, 5)), glow=glow)


def daylight(rng: Generator) -> Material:
    trees = _noise(rng, 10, 10, 0.9) * np.linspace(1.6, 0, TEXELS)[:, None, None] > 1
    view = np.where(trees, np.array([0.15, 0.3, 0.1]) * _noise(rng, 32, 32, 0.6), [0.75, 0.87, 1])
    return Material(view, glow=rng.uniform(1, 3))


def silver(rng: Generator) -> Material:
    return Material(rng.uniform(0.7, 0.92) * rng.uniform([0.93, 0.98, 0.95], 1), mirror=True)


def _noise(rng: Generator, rows: int, columns: int, amount: float, blend: int = cv2.INTER_LINEAR) -> NDArray:
    coarse = rng.uniform(1 - amount, 1 + amount, (rows, columns))
    return cv2.resize(coarse, (TEXELS, TEXELS), interpolation=blend)[..., None]

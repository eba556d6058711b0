"""Thins a whole mask to what a quick hand would mark: int8, and -1 where unlabelled."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mirror_perception.training.recipe import Supervision

PEN_WIDTH = 0.012  # of the image's width
STROKE_STEPS = 24
MAX_MIRRORS = 8


def thin(mask: NDArray, supervision: Supervision, rng: Generator) -> NDArray:
    """One stroke or dot in each mirror, and one on the background."""
    labels = np.full(mask.shape, -1, np.int8)
    count, mirrors = cv2.connectedComponents(mask.astype(np.uint8))
    pen = max(1, round(PEN_WIDTH * mask.shape[1]))
    for index in range(min(count, MAX_MIRRORS + 1)):
        region = mirrors == index
        if not region.any():
            continue
        margin = cv2.distanceTransform(np.pad(region, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        inside = margin >= min(2 * pen, margin.max() / 2)
        path = _wander(inside, STROKE_STEPS if supervision == "scribbles" else 0, rng)
        ink = cv2.polylines(np.zeros(mask.shape, np.uint8), [path], False, (1,), pen * (1 + (len(path) == 2)))
        labels[region & (ink > 0)] = index > 0
    return labels


def _wander(inside: NDArray, steps: int, rng: Generator) -> NDArray:
    """x, y of a smooth random walk that turns back at the region's edge."""
    cells = np.argwhere(inside)
    path, heading = [cells[rng.integers(len(cells))]] * 2, rng.uniform(0, 2 * np.pi)
    for _ in range(steps):
        heading += rng.normal(0, 0.3)
        ahead = (path[-1] + len(cells) ** 0.5 / 10 * np.array([np.sin(heading), np.cos(heading)])).astype(int)
        if ((ahead >= 0) & (ahead < inside.shape)).all() and inside[tuple(ahead)]:
            path.append(ahead)
        else:
            heading += 2
    return np.array(path, np.int32)[:, ::-1].copy()

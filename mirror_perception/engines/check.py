"""Compares an engine with the answer that the reference gave at export."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.engines.protocol import OLDER, PREVIOUS, Engine
from mirror_perception.errors import BackendError

CHECK_GRID = (8, 6)
MAX_RELATIVE_ERROR = 0.3


def check_frames(height: int, width: int) -> list[NDArray]:
    """A framed panel on a shaded wall, and its flip. Part of the file format: never change them."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    frame = np.dstack([200 - 60 * x, 190 - 60 * y, 170 - 40 * x * y])
    frame[y > 0.8 - 0.1 * x] = (110, 80, 50)
    reach = np.maximum(np.abs(x - 0.4) / 0.2, np.abs(y - 0.4) / 0.28)
    frame[reach < 1.1] = (50, 35, 25)
    frame[reach < 1] = np.roll(frame[::-1, ::-1], width // 4, axis=1)[reach < 1] * 0.9
    return [frame.astype(np.uint8), frame[:, ::-1].astype(np.uint8)]


def check_logits(engine: Engine) -> NDArray:
    """The second frame sees the first in its memory, so the whole graph takes part."""
    memory = engine.empty_memory()
    maps = []
    for frame in check_frames(*engine.frame_size):
        logits = engine.infer(frame, memory)
        memory[OLDER] = memory[PREVIOUS]
        maps.append(cv2.resize(logits, CHECK_GRID, interpolation=cv2.INTER_AREA))
    return np.ravel(maps)


def require_agreement(engine: Engine, expected: list[float]) -> None:
    error = np.linalg.norm(check_logits(engine) - expected) / np.linalg.norm(expected)
    if not error <= MAX_RELATIVE_ERROR:  # also catches NaN
        raise BackendError(f"{engine.description} is {error:.0%} off the reference's logits")

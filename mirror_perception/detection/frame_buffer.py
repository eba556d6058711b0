"""The network's bounded memory: features of the previous frame and of one older view."""

import cv2
import numpy as np
from numpy.typing import NDArray

PREVIOUS, OLDER = 0, 1
THUMBNAIL_SIZE = (16, 12)
SAME_VIEW_CORRELATION = 0.7


class FrameBuffer:
    """The older frame is renewed by a change of view, not by time, so a parked robot keeps it."""

    def __init__(self, memory_shape: tuple[int, ...]) -> None:
        self.memory = np.zeros(memory_shape, np.float32)
        self._view_start: tuple[NDArray, NDArray] | None = None  # thumbnail, features

    def clear(self) -> None:
        self.memory[:] = 0
        self._view_start = None

    def push(self, frame: NDArray, features: NDArray) -> None:
        self.memory[PREVIOUS] = features
        thumbnail = _thumbnail(frame)
        if self._view_start is None:
            self.memory[OLDER] = features
        elif np.vdot(thumbnail, self._view_start[0]) < SAME_VIEW_CORRELATION:
            self.memory[OLDER] = self._view_start[1]
        else:
            return
        self._view_start = thumbnail, features


def _thumbnail(frame: NDArray) -> NDArray:
    """Of zero mean and unit length, so that a change of exposure is no change of view."""
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
    small -= small.mean()
    return small / max(float(np.linalg.norm(small)), 1e-6)

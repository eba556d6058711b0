"""The network's bounded memory: features of the previous frame and of one older view."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.engines.protocol import OLDER, PREVIOUS, SPARE, Memory

THUMBNAIL_SIZE = (16, 12)
SAME_VIEW_CORRELATION = 0.7
VIEW_START = SPARE


class FrameBuffer:
    """The older frame is renewed by a change of view, not by time, so a parked robot keeps it."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._view_thumbnail: NDArray | None = None

    def advance(self, frame: NDArray) -> None:
        """Call it once the engine has seen the frame."""
        thumbnail = _thumbnail(frame)
        if self._view_thumbnail is None:
            self.memory[OLDER] = self.memory[PREVIOUS]
        elif np.vdot(thumbnail, self._view_thumbnail) < SAME_VIEW_CORRELATION:
            self.memory[OLDER] = self.memory[VIEW_START]
        else:
            return
        self.memory[VIEW_START] = self.memory[PREVIOUS]
        self._view_thumbnail = thumbnail


def _thumbnail(frame: NDArray) -> NDArray:
    """Of zero mean and unit length, so that a change of exposure is no change of view."""
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    halved = cv2.resize(grey, None, fx=0.5, fy=0.5)  # much faster than averaging in one step
    small = cv2.resize(halved, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
    small -= small.mean()
    return small / max(float(np.linalg.norm(small)), 1e-6)

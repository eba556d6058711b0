"""An overlay video that plays at the recording's speed."""

from contextlib import ExitStack
from pathlib import Path

import cv2
from numpy.typing import NDArray

from mirror_perception.errors import InputError

RATE_HZ = 15
MAX_REPEATS = 2 * RATE_HZ


class OverlayVideo(ExitStack):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._writer: cv2.VideoWriter | None = None
        self._slot = -1

    def add(self, rgb: NDArray, at_s: float) -> None:
        if self._writer is None:
            self._size = rgb.shape[1] // 2 * 2, rgb.shape[0] // 2 * 2
            self._writer = cv2.VideoWriter(
                str(self._path), cv2.VideoWriter.fourcc(*"mp4v"), RATE_HZ, self._size
            )
            self.callback(self._writer.release)
            if not self._writer.isOpened():
                raise InputError(f"OpenCV cannot write {self._path}")
        frame, slot = cv2.cvtColor(cv2.resize(rgb, self._size), cv2.COLOR_RGB2BGR), round(at_s * RATE_HZ)
        for _ in range(min(slot - self._slot, MAX_REPEATS)):
            self._writer.write(frame)
        self._slot = slot

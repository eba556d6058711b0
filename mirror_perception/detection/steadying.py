"""Carries earlier frames' logits along the image's motion, so that a mask neither flickers nor trails."""

from collections.abc import Callable
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

MEMORY = 0.7  # the past's share, where the picture has only moved
CARRIED_LOGITS = (-6, 6)  # so that a few frames can overturn any certainty
CHANGED_GREYS = 20.0
SAME_SCENE_TRUST = 0.6
LOOK_EVERY = 6  # frames


class Steadier:
    """For each frame, `follow` and then `steady`."""

    def __init__(self) -> None:
        self._flow: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        nothing: NDArray = np.zeros(0)
        self._grey = self._past = self._correction = nothing
        self._trust: NDArray | None = None  # how well the pictures match, 0..1; None in a new scene
        self._frames_to_look = 0

    def follow(self, frame: NDArray) -> None:
        """Moves the last logits and correction into this frame's cells."""
        greys = self._grey, cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        self._grey = greys[1]
        if not self._past.size:
            return
        before, now = (
            cv2.resize(grey, self._past.shape[::-1], interpolation=cv2.INTER_AREA) for grey in greys
        )
        x, y = cv2.split(self._flow.calc(now, before, None) + _cell_positions(now.shape))
        layers = np.dstack([self._past, self._correction, before, np.ones_like(before)])
        self._past, self._correction, then, in_view = cv2.split(cv2.remap(layers, x, y, cv2.INTER_LINEAR))
        change = cv2.blur(np.abs(then - now), (7, 7))
        trust = (in_view > 0.999) * np.clip(2 - 2 * change / CHANGED_GREYS, 0, 1)
        self._trust = trust if trust.mean() >= SAME_SCENE_TRUST else None

    def steady(self, logits: NDArray, look: Callable[[], NDArray | None]) -> NDArray:
        """`look` gives a correction to the logits. It is costly, so its last answer is carried as well."""
        self._frames_to_look -= 1
        if self._frames_to_look <= 0 or self._trust is None:
            self._correction, self._frames_to_look = np.zeros_like(logits), 0
            if (found := look()) is not None:
                self._correction, self._frames_to_look = found, LOOK_EVERY
        present = logits + self._correction
        if self._trust is not None:
            pull = self._past.clip(*CARRIED_LOGITS) - present.clip(*CARRIED_LOGITS)
            present += MEMORY * self._trust * pull
        self._past = present
        return present


@cache
def _cell_positions(shape: tuple[int, ...]) -> NDArray:
    return np.dstack(list(np.indices(shape, np.float32)[::-1]))

"""Carries earlier frames' logits along the image's motion, so that a mask neither flickers nor trails."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

MEMORY = 0.7  # the past's share, where the picture has only moved
CARRIED_LOGITS = (-6, 6)  # so that a few frames can overturn any certainty
CHANGED_GREYS = 20.0
SAME_SCENE_TRUST = 0.6
LOOK_EVERY = 6  # frames


class Steadier:
    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._grey: NDArray | None = None
        self._steady = self._correction = np.zeros(0, np.float32)
        self._frames_to_look = 0

    def steady(self, frame: NDArray, logits: NDArray, look: Callable[[], NDArray | None]) -> NDArray:
        """`look` gives a correction to the logits. It is costly, so its last answer is carried as well."""
        grey = cv2.resize(
            cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), logits.shape[::-1], interpolation=cv2.INTER_AREA
        )
        past, correction, trust = self._follow(grey)
        self._frames_to_look -= 1
        if self._frames_to_look <= 0 or not trust.any():
            correction, self._frames_to_look = np.zeros_like(logits), 0
            if (found := look()) is not None:
                correction, self._frames_to_look = found, LOOK_EVERY
        present = logits + correction
        self._grey, self._correction = grey, correction
        pull = trust * (past.clip(*CARRIED_LOGITS) - present.clip(*CARRIED_LOGITS))
        self._steady = present + MEMORY * pull
        return self._steady

    def _follow(self, grey: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """The last logits and correction in this frame's cells, and how well the pictures match, 0..1."""
        nothing = np.zeros(grey.shape, np.float32)
        if self._grey is None:
            return nothing, nothing, nothing
        sources = self._flow.calc(grey, self._grey, None)  # type: ignore[call-overload]
        sources += np.indices(grey.shape, np.float32)[::-1].transpose(1, 2, 0)
        layers = cv2.merge([self._steady, self._correction, self._grey.astype(np.float32), nothing + 1])
        past, correction, then, in_view = cv2.split(cv2.remap(layers, sources, None, cv2.INTER_LINEAR))  # type: ignore[call-overload]
        change = cv2.blur(np.abs(then - grey), (7, 7))
        trust = (in_view > 0.999) * np.clip(2 - 2 * change / CHANGED_GREYS, 0, 1)
        return (past, correction, trust) if trust.mean() >= SAME_SCENE_TRUST else (nothing, nothing, nothing)

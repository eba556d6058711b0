"""Colour frames in, mirror probability out."""

from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.detection.frame_buffer import FrameBuffer
from mirror_perception.detection.resampling import shrink, to_probability
from mirror_perception.detection.second_look import second_look
from mirror_perception.detection.steadying import Steadier
from mirror_perception.engines.protocol import Engine, Outlining, idle
from mirror_perception.errors import BackendError, InputError

SURE_PROBABILITY, SURE_SHARE = 0.9, 0.03


@dataclass(frozen=True)
class Detection:
    """Full-size maps are made on first use, so that nobody pays for one they do not read."""

    probability: NDArray  # float32, at the network's resolution
    size: tuple[int, int]  # the frame's height and width
    threshold: float

    @cached_property
    def confidence(self) -> NDArray:
        """uint8 probability at the frame's size."""
        return cv2.resize(cv2.convertScaleAbs(self.probability, alpha=255), self.size[::-1])

    @cached_property
    def mask(self) -> NDArray:
        """255 on mirrors and 0 elsewhere, at the frame's size."""
        return cv2.threshold(self.confidence, 255 * self.threshold, 255, cv2.THRESH_BINARY)[1]


class Detector:
    def __init__(self, engine: Engine, threshold: float | None = None) -> None:
        """With no threshold, the model's own applies."""
        self.engine = engine
        self.threshold = threshold
        self._empty_memory = engine.empty_memory()
        self.reset()

    def reset(self) -> None:
        """Forget earlier frames; call it between unrelated images."""
        self._buffer = FrameBuffer(self.engine.empty_memory())
        self._steadier = Steadier()

    def detect(self, rgb: NDArray) -> Detection:
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise InputError(f"expected an H, W, 3 uint8 RGB image, got {rgb.shape} {rgb.dtype}")
        frame = shrink(rgb, self.engine.frame_size)
        refines = self.engine.outlining.refines
        meanwhile = partial(self._steadier.follow, frame) if refines else idle
        logits = self.engine.infer(frame, self._buffer.memory, meanwhile)
        if not np.isfinite(logits).all():
            self.reset()
            raise BackendError(f"{self.engine.description} returned logits that are not finite")
        self._buffer.advance(frame)
        if refines:
            look = partial(second_look, self.engine, self._empty_memory, rgb, logits)
            logits = self._steadier.steady(logits, look)
        return self.outline(logits, rgb.shape[:2])

    def outline(self, logits: NDArray, size: tuple[int, int]) -> Detection:
        outlining = self.engine.outlining
        probability = demote_weak_regions(to_probability(logits), outlining)
        threshold = outlining.threshold if self.threshold is None else self.threshold
        return Detection(probability, size, threshold)


def demote_weak_regions(probability: NDArray, outlining: Outlining) -> NDArray:
    """Outline generously, then judge each region whole. A weak one sinks below the model's threshold."""
    outlined = probability > outlining.threshold
    labels: NDArray = cv2.connectedComponents(outlined.view(np.uint8))[1]
    regions, inside = labels[outlined], probability[outlined]
    cells, mass, sure = (
        np.bincount(regions, weights) for weights in (None, inside, inside > SURE_PROBABILITY)
    )
    # A doubtful fringe must not cost a large, sure mirror its mask.
    strong = (mass > outlining.min_region_mean * cells) | (sure > SURE_SHARE * labels.size)
    judged = probability.copy()
    judged[outlined] = np.where(strong[regions], inside, inside * np.float32(0.99 * outlining.threshold))
    return judged

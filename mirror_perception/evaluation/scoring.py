"""Runs a detector over a data set."""

from collections.abc import Iterable

import numpy as np

from mirror_perception.detection.detector import Detector
from mirror_perception.evaluation.datasets import Clip
from mirror_perception.evaluation.metrics import Scores
from mirror_perception.files import read_rgb


def score(detector: Detector, clips: Iterable[Clip]) -> dict[str, float]:
    """Clips are streamed in order, unlabelled frames included, as a camera would send them."""
    scores = Scores()
    for clip in clips:
        detector.reset()
        for frame in clip:
            rgb, truth = frame.read() if frame.mask else (read_rgb(frame.image), None)
            detection = detector.detect(rgb)
            if truth is not None:
                scores.add(detection.mask > 0, detection.confidence / np.float32(255), truth)
    return scores.summary()

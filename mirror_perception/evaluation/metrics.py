"""Scores for predicted masks. Per-image figures are averaged over the frames that hold a mirror."""

from collections import defaultdict

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.detection.detector import Detection
from mirror_perception.evaluation.saliency import saliency_scores

FALSE_ALARM_AREA = 0.01
BETA_SQUARED = 0.3
BOUNDARY_WIDTH = 0.02  # of the image's diagonal


class Scores:
    def __init__(self) -> None:
        self._per_frame: dict[str, list[float]] = defaultdict(list)
        self._shared = self._union = 0
        self._recent: list[NDArray] = []

    def start_clip(self) -> None:
        self._recent = []

    def add(self, detection: Detection, truth: NDArray | None) -> None:
        mask = detection.mask > 0
        self._recent = [*(earlier for earlier in self._recent[-2:] if earlier.shape == mask.shape), mask]
        if len(self._recent) == 3:
            self._per_frame["flicker"].append(flicker(*self._recent))
        if truth is None:
            return
        self._shared += int(np.count_nonzero(mask & truth))
        self._union += int(np.count_nonzero(mask | truth))
        if truth.any():
            figures = mirror_frame_scores(mask, detection.confidence, truth)
        else:
            figures = {"false_alarm_rate": float(mask.mean() > FALSE_ALARM_AREA)}
        for name, value in figures.items():
            self._per_frame[name].append(float(value))

    def summary(self) -> dict[str, float]:
        figures: dict[str, float] = {
            "mirror_frames": len(self._per_frame.get("iou", ())),
            "mirror_free_frames": len(self._per_frame.get("false_alarm_rate", ())),
        }
        figures |= {name: float(np.mean(values)) for name, values in sorted(self._per_frame.items())}
        if self._union:
            figures["pooled_iou"] = float(self._shared / self._union)
        return figures


def mirror_frame_scores(mask: NDArray, confidence: NDArray, truth: NDArray) -> dict[str, float]:
    recall = _share(mask, of=truth)
    precision = _share(truth, of=mask)
    return {
        "iou": iou(mask, truth),
        **saliency_scores(confidence, truth),
        "boundary_iou": iou(_boundary(mask), _boundary(truth)),
        "accuracy": float(np.mean(mask == truth)),
        "mae": float(np.abs(confidence / np.float32(255) - truth).mean()),
        "ber": 50 * (1 - recall + _share(mask, of=~truth)),
        "f_beta": (1 + BETA_SQUARED) * precision * recall / max(BETA_SQUARED * precision + recall, 1e-12),
    }


def flicker(before: NDArray, mask: NDArray, after: NDArray) -> float:
    """The share of pixels whose label flips and flips straight back, which steady motion does not cause."""
    return np.count_nonzero((mask != before) & (mask != after)) / mask.size


def iou(first: NDArray, second: NDArray) -> float:
    return _share(first & second, of=first | second)


def _share(pixels: NDArray, of: NDArray) -> float:
    return float(np.count_nonzero(pixels & of) / max(int(np.count_nonzero(of)), 1))


def _boundary(mask: NDArray) -> NDArray:
    reach = max(1, round(BOUNDARY_WIDTH * np.hypot(*mask.shape)))
    square = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
    return mask & (cv2.erode(mask.astype(np.uint8), square, borderValue=(0,)) == 0)

"""The three measures that MirrorSAM borrows from salient object detection.

Each takes a uint8 confidence map and a boolean truth that holds some mirror. As in the published
evaluation code, the map is first stretched to span 0..1. PySODMetrics has them too, but pins
numpy and OpenCV below versions that we support.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

TINY = 1e-12


def saliency_scores(confidence: NDArray, truth: NDArray) -> dict[str, float]:
    low, high = float(confidence.min()), float(confidence.max())
    predicted = (confidence - low) / (high - low) if high > low else confidence / 255
    return {
        "s_measure": s_measure(predicted, truth),
        "e_measure": mean_e_measure(predicted, truth),
        "weighted_f_beta": weighted_f_measure(predicted, truth),
    }


def s_measure(predicted: NDArray, truth: NDArray) -> float:
    """Fan et al., ICCV 2017: half object similarity, half the similarity of four quadrants."""
    if truth.all():
        return float(predicted.mean())
    parts = ((truth.mean(), predicted[truth]), (1 - truth.mean(), 1 - predicted[~truth]))
    objects = sum(share * 2 * part.mean() / (part.mean() ** 2 + 1 + part.std()) for share, part in parts)
    row, column = (round(axis.mean()) + 1 for axis in np.nonzero(truth))
    quadrants = [(rows, columns) for rows in np.s_[:row, row:] for columns in np.s_[:column, column:]]
    regions = sum(truth[q].size * _similarity(predicted[q], truth[q]) for q in quadrants if truth[q].size)
    return max(0.0, float(objects + regions / truth.size) / 2)


def _similarity(first: NDArray, second: NDArray) -> float:
    mean_a, mean_b = first.mean(), second.mean()
    agreement = 4 * mean_a * mean_b * ((first - mean_a) * (second - mean_b)).mean()
    scale = (mean_a**2 + mean_b**2) * (first.var() + second.var())
    return float(agreement / scale) if scale else 1.0


def mean_e_measure(predicted: NDArray, truth: NDArray) -> float:
    """Fan et al., IJCAI 2018, averaged over 256 thresholds."""
    levels = (predicted * 255).astype(np.uint8)
    hits, false_hits = (
        np.bincount(levels[part], minlength=256)[::-1].cumsum() / truth.size for part in (truth, ~truth)
    )
    if truth.all():
        return float(hits.mean())
    marked, share = hits + false_hits, truth.mean()
    cases = ((hits, 1, 1), (false_hits, 1, 0), (share - hits, 0, 1), (1 - share - false_hits, 0, 0))
    total = np.zeros(256)
    for weight, said, real in cases:
        a, b = said - marked, real - share
        total += weight * (1 + 2 * a * b / (a**2 + b**2 + TINY)) ** 2 / 4
    return float(total.mean())


def weighted_f_measure(predicted: NDArray, truth: NDArray) -> float:
    """Margolin et al., CVPR 2014: errors near other errors, and far from the mirror, weigh more."""
    distance, nearest = cv2.distanceTransformWithLabels(
        (~truth).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    error = np.abs(predicted - truth)
    spread = cv2.GaussianBlur(error[truth][nearest - 1], (7, 7), 5, borderType=cv2.BORDER_CONSTANT)
    recall = 1 - np.minimum(error, spread)[truth].mean()
    false_weight = (error * (2 - 0.5 ** (distance / 5)))[~truth].sum()
    precision = recall * truth.sum() / (recall * truth.sum() + false_weight + TINY)
    return float(2 * recall * precision / (recall + precision + TINY))

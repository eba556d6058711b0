"""From a camera's frame to the network's, and from its logits to probabilities."""

import cv2
import numpy as np
from numpy.typing import NDArray


def shrink(rgb: NDArray, size: tuple[int, int]) -> NDArray:
    """Sample at twice the size and average: near INTER_AREA, at a cost that the input cannot raise."""
    height, width = size
    doubled = cv2.resize(rgb, (2 * width, 2 * height))
    return cv2.resize(doubled, (width, height), interpolation=cv2.INTER_AREA)


def to_probability(logits: NDArray) -> NDArray:
    return 0.5 + 0.5 * np.tanh(logits / 2)

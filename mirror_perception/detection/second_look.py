"""Runs the network again, zoomed in, on the region that it is least sure of."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.detection.resampling import shrink, to_probability
from mirror_perception.engines.protocol import PREVIOUS, SPARE, Engine, Memory

FAINT, WORTH_A_LOOK = 0.01, 0.05  # probabilities: a region's edge, and its peak
MIN_DOUBT = 0.08
MIN_WINDOW = 0.6  # of the frame's sides; with less context, the network does worse
CONTEXT = 1.3
MAX_STRETCH = 1.4


def doubtful_window(logits: NDArray) -> tuple[slice, slice] | None:
    probability = to_probability(logits)
    if probability.max() < WORTH_A_LOOK:
        return None
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((probability > FAINT).view(np.uint8))
    doubt = np.bincount(labels.astype(np.intp).ravel(), (probability * (1 - probability)).ravel())
    label = 1 + int(doubt[1:].argmax())
    region = probability[labels == label]
    if region.max() < WORTH_A_LOOK or doubt[label] < MIN_DOUBT * region.sum():
        return None
    corner, sides, whole = boxes[label, :2], boxes[label, 2:4], np.array(logits.shape[::-1])
    share = np.clip(CONTEXT * sides / whole, MIN_WINDOW, 1)
    size = np.rint(np.maximum(share, share.max() / MAX_STRETCH) * whole).astype(int)
    left, top = np.clip(corner + (sides - size) // 2, 0, whole - size)
    return slice(top, top + size[1]), slice(left, left + size[0])


def second_look(engine: Engine, empty: Memory, rgb: NDArray, logits: NDArray) -> NDArray | None:
    """What to add to the whole frame's logits; None if nothing is in doubt."""
    window = doubtful_window(logits)
    if window is None:
        return None
    rows, columns = (
        slice(span.start * pixels // cells, -(-span.stop * pixels // cells))
        for span, pixels, cells in zip(window, rgb.shape, logits.shape, strict=False)
    )
    # Flipped, so that the two looks share fewer mistakes.
    flipped = cv2.flip(shrink(rgb[rows, columns], engine.frame_size), 1)
    closer = cv2.flip(engine.infer(flipped, empty), 1)
    empty[PREVIOUS] = empty[SPARE]  # emptied for reuse, since allocating stalls a GPU
    correction = np.zeros_like(logits)
    closer = cv2.resize(closer, logits[window].shape[::-1], interpolation=cv2.INTER_AREA)
    # Each look counts by the pixels that it spends on the window.
    correction[window] = (closer - logits[window]) / (1 + closer.size / logits.size)
    return correction

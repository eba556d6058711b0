"""A picture of a mask, for people."""

import cv2
import numpy as np
from numpy.typing import NDArray

# Halves each channel and adds cyan.
TINT = np.array([[0.55, 0, 0, 0], [0, 0.55, 0, 95], [0, 0, 0.55, 115]], np.float32)
EDGE_RGB = (0, 230, 255)


def overlay(rgb: NDArray, mask: NDArray) -> NDArray:
    picture = rgb.copy()
    left, top, width, height = cv2.boundingRect(mask)
    if width:
        window = slice(top, top + height), slice(left, left + width)
        cv2.copyTo(cv2.transform(rgb[window], TINT), mask[window], picture[window])
        outlines, _ = cv2.findContours(
            mask[window], cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top)
        )
        cv2.drawContours(picture, outlines, -1, EDGE_RGB, max(1, len(rgb) // 240))
    return picture

"""Write rendered drives as a data set of clips."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mirror_perception.evaluation.datasets import CLIP_LAYOUT
from mirror_perception.files import write_image, write_mask
from mirror_perception.simulation.rendering import View


def to_millimetres(depth_m: NDArray) -> NDArray:
    return np.where(depth_m < 60, depth_m * 1000, 0).round().astype(np.uint16)


def write_clip(folder: Path, views: Iterable[View]) -> None:
    images, masks = CLIP_LAYOUT
    for index, view in enumerate(views):
        write_image(folder / images / f"{index:04}.jpg", view.rgb)
        write_mask(folder / masks / f"{index:04}.png", view.mask)
        write_image(folder / "depth" / f"{index:04}.png", to_millimetres(view.depth_m))

"""Write rendered drives as a data set of clips."""

from collections.abc import Iterable
from pathlib import Path

from mirror_perception.evaluation.datasets import CLIP_LAYOUT
from mirror_perception.files import write_image, write_mask
from mirror_perception.simulation.rendering import View
from mirror_perception.simulation.sensors import to_millimetres


def write_clip(folder: Path, views: Iterable[View]) -> None:
    images, masks = CLIP_LAYOUT
    for index, view in enumerate(views):
        write_image(folder / images / f"{index:04}.jpg", view.rgb)
        write_mask(folder / masks / f"{index:04}.png", view.mask)
        write_image(folder / "depth" / f"{index:04}.png", to_millimetres(view.depth_m))

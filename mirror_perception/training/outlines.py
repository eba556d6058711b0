"""Turn polygon labels into a data set folder."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from mirror_perception.errors import InputError
from mirror_perception.evaluation.datasets import CLIP_LAYOUT
from mirror_perception.files import list_images, read_rgb, replacing, video_frames, write_image, write_mask

Polygon = Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=6)]


class Outline(BaseModel):
    """Polygons are x, y, x, y... as fractions of the width and height."""

    model_config = ConfigDict(extra="forbid")
    mirrors: list[Polygon] = []
    occluders: list[Polygon] = []

    @field_validator("mirrors", "occluders")
    @classmethod
    def _whole_points(cls, polygons: list[Polygon]) -> list[Polygon]:
        if any(len(polygon) % 2 for polygon in polygons):
            raise ValueError("a polygon has an x without a y")
        return polygons

    def mask(self, height: int, width: int) -> NDArray:
        mask = np.zeros((height, width), np.uint8)
        for value, polygons in ((255, self.mirrors), (0, self.occluders)):
            for polygon in polygons:
                corners = np.reshape(polygon, (-1, 2)) * [width, height]
                cv2.fillPoly(mask, [corners.round().astype(np.int32)], (value,))
        return mask


class OutlineFile(BaseModel):
    version: Literal[1]
    images: dict[str, Outline]  # keyed by path, or by "video#frame"


def rasterize(outlines: Path, images: Path, out: Path) -> int:
    """Write the labelled images and their masks under `out`; return how many."""
    try:
        labels = OutlineFile.model_validate_json(outlines.read_text("utf-8-sig")).images
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{outlines}: {list(first['loc'])}: {first['msg']}") from error
    videos: dict[str, dict[int, Outline]] = defaultdict(dict)
    stills = {}
    for key, outline in labels.items():
        video, _, index = key.rpartition("#")
        if video and index.isdecimal():
            videos[video][int(index)] = outline
        else:
            stills[key] = outline
    if videos and stills:
        raise InputError(f"{outlines} mixes stills and video frames; give each their own file")
    for key, outline in stills.items():
        rgb, name = read_rgb(images / key), _flat_name(key)
        with replacing(out / "image" / f"{name}{Path(key).suffix}") as copy:
            shutil.copyfile(images / key, copy)
        write_mask(out / "mask" / f"{name}.png", outline.mask(*rgb.shape[:2]))
    for video, keyframes in videos.items():
        frames_folder, masks_folder = (out / _flat_name(video) / name for name in CLIP_LAYOUT)
        for number, rgb in enumerate(_frames(images / video)):
            write_image(frames_folder / f"{number:04}.jpg", rgb)
            if keyframe := keyframes.pop(number, None):
                write_mask(masks_folder / f"{number:04}.png", keyframe.mask(*rgb.shape[:2]))
        if keyframes:
            raise InputError(f"{images / video} has no frame {min(keyframes)}")
    return len(labels)


def _frames(clip: Path) -> Iterator[NDArray]:
    return map(read_rgb, list_images(clip)) if clip.is_dir() else video_frames(clip)


def _flat_name(key: str) -> str:
    return key.replace("/", "-").replace(".", "-")

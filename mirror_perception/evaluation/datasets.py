"""Labelled data sets, in the layouts that the public benchmarks use."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from numpy.typing import NDArray

from mirror_perception.errors import InputError
from mirror_perception.files import by_stem, list_images, read_mask, read_rgb, read_strokes

STROKE_FOLDERS = ("scribble", "point")
STILL_LAYOUTS = list(product(("image", "images"), ("mask", "masks", "mask_single", *STROKE_FOLDERS)))
CLIP_LAYOUT = ("JPEGImages", "SegmentationClassPNG")


@dataclass(frozen=True)
class Frame:
    image: Path
    mask: Path | None
    depth: Path | None

    def read(self, strokes: bool = False) -> tuple[NDArray, NDArray]:
        """The mask is boolean. With `strokes`, it may instead be int8, and -1 where unlabelled."""
        if self.mask is None:
            raise InputError(f"{self.image} has no mask")
        sparse = self.mask.parent.name in STROKE_FOLDERS
        if sparse and not strokes:
            raise InputError(f"{self.mask} holds strokes, which can be trained on but not scored")
        rgb, mask = read_rgb(self.image), (read_strokes if sparse else read_mask)(self.mask)
        if rgb.shape[:2] != mask.shape:
            sizes = [f"{array.shape[1]}x{array.shape[0]}" for array in (mask, rgb)]
            raise InputError(f"{self.mask} is {sizes[0]}, but its image is {sizes[1]}")
        return rgb, mask


Clip = list[Frame]


def read_dataset(root: Path) -> list[Clip]:
    """A still is a clip of one frame. In a longer clip, only some frames need a mask."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    clips = list(_stills(root)) or list(_clips(root))
    if not any(frame.mask for clip in clips for frame in clip):
        for split in ("test", "val", "train"):
            if (root / split).is_dir():
                raise InputError(f"{root} holds splits; name one, such as {root / split}")
        raise InputError(
            f"{root} holds no labelled images: expected image/ and mask/, "
            f"or one folder a clip with {CLIP_LAYOUT[0]}/ and {CLIP_LAYOUT[1]}/"
        )
    return clips


def read_unlabelled(folder: Path) -> list[Clip]:
    """Every image in the folder and below it."""
    paths = [path for below in sorted(folder.glob("**/")) for path in list_images(below)]
    if not paths:
        raise InputError(f"{folder} is not a folder of images")
    return [[Frame(path, None, None)] for path in paths]


def _stills(root: Path) -> Iterator[Clip]:
    for images, masks in STILL_LAYOUTS:
        if (root / images).is_dir() and (root / masks).is_dir():
            for frame in _frames(root, images, masks):
                if frame.mask is None:
                    raise InputError(f"{frame.image} has no mask in {root / masks}")
                yield [frame]
            return


def _clips(root: Path) -> Iterator[Clip]:
    for folder in [root, *sorted(root.iterdir())]:
        if (folder / CLIP_LAYOUT[0]).is_dir():
            yield _frames(folder, *CLIP_LAYOUT)


def _frames(root: Path, images: str, masks: str) -> list[Frame]:
    image_paths, mask_paths, depth_paths = (
        by_stem(list_images(root / name)) if (root / name).is_dir() else {}
        for name in (images, masks, "depth")
    )
    for stem in mask_paths.keys() - image_paths.keys():
        raise InputError(f"{mask_paths[stem]} has no image in {root / images}")
    return [Frame(path, mask_paths.get(stem), depth_paths.get(stem)) for stem, path in image_paths.items()]

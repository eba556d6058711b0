"""Labelled data sets, in the layouts that the public benchmarks use."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import NDArray

from mirror_perception.errors import InputError
from mirror_perception.files import by_stem, list_images, read_mask, read_rgb

STILL_LAYOUTS = (("image", "mask"), ("images", "masks"), ("image", "mask_single"))
CLIP_LAYOUT = ("JPEGImages", "SegmentationClassPNG")


@dataclass(frozen=True)
class Frame:
    image: Path
    mask: Path | None
    depth: Path | None

    def read(self) -> tuple[NDArray, NDArray]:
        if self.mask is None:
            raise InputError(f"{self.image} has no mask")
        rgb, mask = read_rgb(self.image), read_mask(self.mask)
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
        raise InputError(
            f"{root} holds no labelled images: expected image/ and mask/, "
            f"or one folder a clip with {CLIP_LAYOUT[0]}/ and {CLIP_LAYOUT[1]}/"
        )
    return clips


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

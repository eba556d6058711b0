"""Reading pictures and writing results without leaving half a file behind."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from mirror_perception.errors import InputError

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
MAX_PIXELS = 64_000_000


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """Frame 10 follows frame 9. Hidden files, such as macOS's ._ twins, are left out."""
    visible = (path for path in paths if not path.name.startswith("."))
    return sorted(visible, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(24), path.name))


def list_images(folder: Path) -> list[Path]:
    return natural_order(path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)


def by_stem(paths: list[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        if found.setdefault(path.stem, path) != path:
            raise InputError(f"{found[path.stem]} and {path.name} share a name; rename one")
    return found


def read_rgb(path: Path) -> NDArray:
    with _open(path) as image:
        if image.mode.startswith("I"):
            return cv2.cvtColor(stretch_to_8_bits(np.asarray(image)), cv2.COLOR_GRAY2RGB)
        return np.array(image.convert("RGB"))


def read_mask(path: Path) -> NDArray:
    """Boolean, from 0/1, 0/255 or a palette whose index 0 is the background."""
    with _open(path) as image:
        if image.mode == "P" and (image.getpalette() or [0])[:3] != [255, 255, 255]:
            image_is_grey = np.ptp(np.asarray(image.convert("RGB")), axis=2).max() == 0
            if not image_is_grey:
                return np.asarray(image) > 0
        values = np.asarray(
            image if image.mode == "L" or image.mode.startswith("I") else image.convert("RGB")
        )
    values = values.max(axis=2) if values.ndim == 3 else values
    return values > values.max() // 2


def read_strokes(path: Path) -> NDArray:
    """Scribbles or points, stored as 0 unlabelled, 1 mirror and 2 background -> -1, 1 and 0."""
    with _open(path) as image:
        values = np.asarray(image if image.mode == "P" else image.convert("L"))
    if values.max() > 2:
        raise InputError(f"{path} holds {values.max()}; strokes are 0 (unlabelled), 1 (mirror) and 2 (not)")
    return np.array([-1, 1, 0], np.int8)[values]


def read_depth_m(path: Path) -> NDArray:
    with _open(path) as image:
        if not image.mode.startswith("I"):
            raise InputError(f"{path} is not a 16-bit depth image in millimetres")
        return to_metres(np.asarray(image).astype(np.uint16))


def to_metres(depth: NDArray) -> NDArray:
    """float32 with NaN where invalid, from 16-bit millimetres or float metres."""
    if depth.dtype.kind == "f":
        return np.where((depth > 0) & (depth < np.inf), depth, np.nan).astype(np.float32)
    return np.where((depth > 0) & (depth < 65535), depth * np.float32(0.001), np.float32(np.nan))


def stretch_to_8_bits(values: NDArray) -> NDArray:
    """Cameras put 10, 12 or 16 bits in 16, so drop only the bits that the brightest pixel needs."""
    return (values >> max(0, int(values.max()).bit_length() - 8)).astype(np.uint8)


def write_image(path: Path, pixels: NDArray) -> None:
    """RGB, grey or 16-bit, in the format of the path's suffix."""
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    with replacing(path) as temporary:
        temporary.write_bytes(cv2.imencode(path.suffix, stored)[1].tobytes())


def write_mask(path: Path, mask: NDArray) -> None:
    write_image(path, mask.astype(bool).astype(np.uint8) * 255)


def video_frames(path: Path) -> Iterator[NDArray]:
    capture = cv2.VideoCapture(str(path.resolve()))
    try:
        ok, frame = capture.read()
        if not ok:
            raise InputError(f"{path} is neither an image nor a video that OpenCV can read")
        while ok:
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            ok, frame = capture.read()
    finally:
        capture.release()


def require_empty(
    folder: Path, remedy: str = "choose another folder", ignoring: tuple[str, ...] = ()
) -> None:
    if folder.exists() and any(not any(map(path.match, ignoring)) for path in folder.iterdir()):
        raise InputError(f"{folder} is not empty; {remedy}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(f"{path} has over {MAX_PIXELS // 10**6} megapixels")
            ImageOps.exif_transpose(image, in_place=True)
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read {path}: {error}") from error

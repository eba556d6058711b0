from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from numpy.typing import NDArray

from mirror_perception import files
from mirror_perception.cli.common import (
    BackendOption,
    ModelOption,
    ThresholdOption,
    progress,
)
from mirror_perception.errors import InputError
from mirror_perception.geometry.calibration_file import read_calibration
from mirror_perception.pipeline import check_with_depth, load_detector
from mirror_perception.settings import parse_settings


def segment(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="An image, a folder or a video.")],
    out: Annotated[Path, typer.Option(help="The folder for the masks.")],
    sequence: Annotated[bool, typer.Option(help="Treat a folder as one clip.")] = False,
    depth: Annotated[
        Path | None, typer.Option(help="A folder of aligned 16-bit depth, named as the masks will be.")
    ] = None,
    camera_info: Annotated[
        Path | None, typer.Option(help="The calibration YAML that goes with --depth.")
    ] = None,
    overwrite: Annotated[bool, typer.Option(help="Replace masks that exist.")] = False,
    model: ModelOption = None,
    backend: BackendOption = None,
    threshold: ThresholdOption = None,
) -> None:
    """Write a 0/255 mask for each image or video frame."""
    images = _images(source)
    if (depth is None) != (camera_info is None):
        raise InputError("--depth and --camera-info go together")
    depths = files.by_stem(files.list_images(depth)) if depth else {}
    camera = read_calibration(camera_info) if camera_info else None
    _check_outputs(images, list(depths.values()), out, overwrite)
    detector = load_detector(parse_settings(model=model, backend=backend, threshold=threshold))
    faults: list[str] = []
    count = 0
    for stem, rgb in progress(_read(images, faults) if images else _video(source), "segmenting"):
        if images and not sequence:
            detector.reset()
        detection = detector.detect(rgb)
        if camera:
            if stem not in depths:
                raise InputError(f"{depth} has no depth image named {stem}")
            detection = check_with_depth(detection, rgb, files.read_depth_m(depths[stem]), camera)
        files.write_image(out / f"{stem}.png", detection.mask)
        count += 1
    if faults:
        raise InputError(f"{faults[0]} ({len(faults)} unreadable, {count} masks written)")
    print(f"wrote {count} masks to {out}")


def _images(source: Path) -> dict[str, Path]:
    """By stem; none for a video."""
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if source.is_file():
        return {source.stem: source} if source.suffix.lower() in files.IMAGE_SUFFIXES else {}
    if not (images := files.list_images(source)):
        raise InputError(f"{source} holds no images")
    return files.by_stem(images)


def _check_outputs(images: dict[str, Path], depths: list[Path], out: Path, overwrite: bool) -> None:
    masks = [out / f"{stem}.png" for stem in images] if images else out.glob("[0-9]*.png")
    inputs = {path.resolve() for path in (*images.values(), *depths)}
    for mask in filter(Path.exists, masks):
        if mask.resolve() in inputs:
            raise InputError(f"{mask} is an input; choose another --out")
        if not overwrite:
            raise InputError(f"{mask} exists; pass --overwrite to replace it")


def _read(images: dict[str, Path], faults: list[str]) -> Iterator[tuple[str, NDArray]]:
    for stem, path in images.items():
        try:
            yield stem, files.read_rgb(path)
        except InputError as error:
            faults.append(str(error))


def _video(path: Path) -> Iterator[tuple[str, NDArray]]:
    return ((f"{index:04}", rgb) for index, rgb in enumerate(files.video_frames(path)))

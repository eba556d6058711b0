from pathlib import Path
from typing import Annotated

import typer

from mirror_perception.detection.lookup import PARTS_SUFFIX
from mirror_perception.errors import InputError


def export(
    checkpoints: Annotated[
        list[Path], typer.Argument(help="A run's checkpoint.pt; several of one lineage are averaged.")
    ],
    out: Annotated[
        Path,
        typer.Option(help="The ONNX file to write; or .safetensors, for the parts over a frozen backbone."),
    ],
    calibration: Annotated[
        list[Path] | None, typer.Option(help="Data sets for int8 ranges; by default the run's own.")
    ] = None,
    calibration_frames: Annotated[int, typer.Option(min=1)] = 200,
    threshold: Annotated[
        float | None, typer.Option(min=0.01, max=0.99, help="Stored as the model's own.")
    ] = None,
    overwrite: bool = False,
) -> None:
    """Write a trained model as the ONNX file that every backend runs."""
    from mirror_perception.evaluation.datasets import read_dataset
    from mirror_perception.training import export as exporting
    from mirror_perception.training.checkpoint import load_average
    from mirror_perception.training.parts import save_parts
    from mirror_perception.training.samples import Examples
    from mirror_perception.training.shots import Shots

    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; pass --overwrite to replace it")
    model, run = load_average(checkpoints)
    if threshold:
        model.outlining = model.outlining._replace(threshold=threshold)
    if out.suffix == PARTS_SUFFIX:
        save_parts(model, out)
    elif model.int8_layers():
        datasets = [read_dataset(Path(path)) for path in calibration or run["recipe"]["datasets"]]
        examples = Examples(Shots(datasets), model.frame_size, composites=0)
        exporting.export(model, examples.typical_frames(calibration_frames), out)
    else:
        exporting.export(model, (), out)
    print(out)

from pathlib import Path
from typing import Annotated

import typer

from mirror_perception.cli.common import (
    BackendOption,
    JsonOption,
    ModelOption,
    ThresholdOption,
    print_figures,
    progress,
)
from mirror_perception.evaluation.datasets import read_dataset
from mirror_perception.evaluation.scoring import score
from mirror_perception.geometry.calibration_file import read_calibration
from mirror_perception.pipeline import load_detector
from mirror_perception.settings import parse_settings


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A folder of labelled stills or clips.")],
    camera_info: Annotated[
        Path | None, typer.Option(help="A calibration YAML; adds the check against depth/.")
    ] = None,
    model: ModelOption = None,
    backend: BackendOption = None,
    threshold: ThresholdOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model's masks against a data set."""
    clips = read_dataset(dataset)
    camera = read_calibration(camera_info) if camera_info else None
    detector = load_detector(parse_settings(model=model, backend=backend, threshold=threshold))
    print_figures(score(detector, progress(clips, "scoring"), camera), as_json)

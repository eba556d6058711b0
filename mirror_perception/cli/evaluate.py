from pathlib import Path
from typing import Annotated

import typer

from mirror_perception.cli.common import (
    DEFAULTS,
    BackendOption,
    JsonOption,
    ModelOption,
    ThresholdOption,
    print_figures,
    progress,
)
from mirror_perception.evaluation.datasets import read_dataset
from mirror_perception.evaluation.scoring import score
from mirror_perception.pipeline import load_detector
from mirror_perception.settings import parse_settings


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A folder of labelled stills or clips.")],
    model: ModelOption = DEFAULTS.model,
    backend: BackendOption = DEFAULTS.backend,
    threshold: ThresholdOption = DEFAULTS.threshold,
    as_json: JsonOption = False,
) -> None:
    """Score a model's masks against a data set."""
    clips = read_dataset(dataset)
    detector = load_detector(parse_settings(model=model, backend=backend, threshold=threshold))
    print_figures(score(detector, progress(clips, "scoring")), as_json)

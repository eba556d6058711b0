"""A training run on disk. It holds tensors and plain values only, so loading one runs no code."""

import pickle
from pathlib import Path
from typing import Any

import torch

from mirror_perception.errors import InputError
from mirror_perception.files import replacing
from mirror_perception.models.catalogue import build_model
from mirror_perception.models.streaming import StreamingModel

FORMAT_VERSION = 1
FILE_NAME = "checkpoint.pt"


def save_checkpoint(path: Path, model: StreamingModel, run: dict[str, Any]) -> None:
    contents = {
        "version": FORMAT_VERSION,
        "architecture": model.name,
        "options": model.options,
        "weights": model.state_dict(),
        "run": run,
    }
    with replacing(path) as temporary, temporary.open("wb") as file:
        torch.save(contents, file)


def load_checkpoint(path: Path) -> tuple[StreamingModel, dict[str, Any]]:
    try:
        contents = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, IndexError, KeyError) as error:
        raise InputError(f"{path} is not a checkpoint of `train`, or is cut short") from error
    if not isinstance(contents, dict) or not {"version", "architecture"} <= contents.keys():
        raise InputError(f"{path} is not a checkpoint of `train`")
    if contents["version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format version {contents['version']}; upgrade mirror_perception")
    model = build_model(contents["architecture"], contents["options"])
    model.load_state_dict(contents["weights"])
    return model, contents["run"]


def load_average(paths: list[Path]) -> tuple[StreamingModel, dict[str, Any]]:
    """The mean of a model and those fine-tuned from it, which often beats each; with the last one's run."""
    models, runs = zip(*map(load_checkpoint, paths), strict=True)
    if any((model.name, model.options) != (models[0].name, models[0].options) for model in models):
        raise InputError("only checkpoints of one architecture and size can be averaged")
    states = [model.state_dict() for model in models]
    models[0].load_state_dict(
        {name: sum(state[name] for state in states) / len(states) for name in states[0]}
    )
    return models[0], runs[-1]

"""Builds a model by name, or from a stored file."""

from pathlib import Path
from typing import Any

import torch

from mirror_perception.engines.onnx_graph import read_onnx, stored_weights
from mirror_perception.errors import InputError
from mirror_perception.models.mirror_stream.network import MirrorStream
from mirror_perception.models.streaming import StreamingModel

ARCHITECTURES: dict[str, type[StreamingModel]] = {MirrorStream.name: MirrorStream}


def build_model(name: str, options: dict[str, Any]) -> StreamingModel:
    if name not in ARCHITECTURES:
        raise InputError(f"unknown architecture '{name}'; choose from {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name](**options)


def load_exported(path: Path) -> StreamingModel:
    graph, info = read_onnx(path)
    model = build_model(info.architecture, info.options)
    weights = {name: torch.tensor(array) for name, array in stored_weights(graph, info).items()}
    model.load_state_dict(
        {
            name: tensor if name.endswith("num_batches_tracked") else weights[name]
            for name, tensor in model.state_dict().items()
        }
    )
    return model.eval()

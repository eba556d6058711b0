"""Builds a model by name, or from a stored file."""

import importlib
import inspect
from typing import Any

import onnx
import torch

from mirror_perception.engines.model_file import ModelInfo
from mirror_perception.engines.onnx_graph import stored_weights
from mirror_perception.errors import InputError
from mirror_perception.models.streaming import StreamingModel

# Imported on use, since MirrorSAM alone needs transformers.
ARCHITECTURES = {"mirror_stream": "MirrorStream", "mirror_sam": "MirrorSam", "vmd_net": "VmdNet"}


def build_model(name: str, options: dict[str, Any]) -> StreamingModel:
    if name not in ARCHITECTURES:
        raise InputError(f"unknown architecture '{name}'; choose from {', '.join(ARCHITECTURES)}")
    architecture = getattr(importlib.import_module(f"{__package__}.{name}.network"), ARCHITECTURES[name])
    known = inspect.signature(architecture).parameters
    for option, value in options.items():
        if option not in known:
            raise InputError(f"{name} has no option '{option}'; it has {', '.join(known)}")
        if type(value) is not known[option].annotation:
            raise InputError(f"{name}'s option '{option}' takes a value like {known[option].default!r}")
    return architecture(**options)


def model_from_graph(graph: onnx.ModelProto, info: ModelInfo) -> StreamingModel:
    model = build_model(info.architecture, info.options)
    model.outlining = info.outlining
    weights = {name: torch.tensor(array) for name, array in stored_weights(graph, info).items()}
    model.load_state_dict(
        {
            name: tensor if name.endswith("num_batches_tracked") else weights[name]
            for name, tensor in model.state_dict().items()
        }
    )
    return model.eval()

"""Reads an exported file with the onnx package, for the backends that need its weights."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import numpy_helper

from mirror_perception.engines.model_file import METADATA_KEY, ModelInfo, parse_info
from mirror_perception.errors import InputError


def read_onnx(path: Path) -> tuple[onnx.ModelProto, ModelInfo]:
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise InputError(f"{path} is not an ONNX file, or is cut short") from error
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return model, parse_info(metadata.get(METADATA_KEY), path)


def stored_weights(model: onnx.ModelProto, info: ModelInfo) -> dict[str, NDArray]:
    """By name, with the int8 ones expanded to float32."""
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for name in info.int8_layers:
        int8, scale, step = (weights.pop(f"{name}.{part}") for part in ("int8", "scale", "step"))
        weights[name] = int8 * scale / step
    return weights

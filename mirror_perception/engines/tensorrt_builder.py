"""Builds a serialised engine with TensorRT 10 or 11, or with TensorRT-RTX, which needs no GPU to build."""

import importlib
import importlib.util
from pathlib import Path
from typing import Any

from mirror_perception.errors import BackendError

_RTX_ONLY = not importlib.util.find_spec("tensorrt") and importlib.util.find_spec("tensorrt_rtx")
trt: Any = importlib.import_module("tensorrt_rtx" if _RTX_ONLY else "tensorrt")
LOGGER = trt.Logger(trt.Logger.ERROR)
IS_RTX = bool(_RTX_ONLY)


def build_plan(model: Path) -> bytes:
    from mirror_perception.engines.half_precision import to_half_precision
    from mirror_perception.engines.onnx_graph import read_onnx

    if not IS_RTX and int(trt.__version__.split(".")[0]) < 10:
        raise BackendError(f"TensorRT {trt.__version__} is older than 10")
    builder = trt.Builder(LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(to_half_precision(*read_onnx(model)).SerializeToString()):
        raise BackendError(f"TensorRT cannot parse {model.name}: {parser.get_error(0)}")
    plan = builder.build_serialized_network(network, builder.create_builder_config())
    if plan is None:
        raise BackendError(f"TensorRT could not build {model.name}")
    return bytes(plan)

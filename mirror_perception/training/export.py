"""Writes the one file from which every backend, and fine-tuning, starts."""

import copy
import logging
import warnings
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from mirror_perception.engines.check import check_frames, check_logits
from mirror_perception.engines.model_file import (
    FORMAT_VERSION,
    INPUTS,
    METADATA_KEY,
    OUTPUTS,
    Int8Layer,
    ModelInfo,
)
from mirror_perception.engines.torch_engine import TorchEngine
from mirror_perception.files import replacing
from mirror_perception.models.streaming import StreamingModel
from mirror_perception.training.calibration import Quantised, calibrate

OPSET = 18


def export(model: StreamingModel, calibration_frames: Iterable[Tensor], path: Path) -> None:
    model = copy.deepcopy(model).cpu().eval()
    # With the check frames, so that a narrow data set cannot make a sound engine fail its check.
    quantised = calibrate(
        model, chain(calibration_frames, map(torch.from_numpy, check_frames(*model.frame_size)))
    )
    model.load_state_dict({name: layer.weight for name, layer in quantised.items()}, strict=False)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # the exporter's own
        exported = _trace(model)
    info = ModelInfo(
        version=FORMAT_VERSION,
        architecture=model.name,
        options=model.options,
        int8_layers={name: _store_int8(exported.graph, name, layer) for name, layer in quantised.items()},
        outlining=model.outlining,
        check_logits=check_logits(TorchEngine(model)).tolist(),
    )
    helper.set_model_props(exported, {METADATA_KEY: info.model_dump_json()})
    with replacing(path) as temporary:
        temporary.write_bytes(exported.SerializeToString())


@sdpa_kernel(SDPBackend.MATH)  # the fused kernels' strides break the exporter on SAM
def _trace(model: StreamingModel) -> onnx.ModelProto:
    frame = torch.zeros(1, *model.frame_size, 3, dtype=torch.uint8)
    program = torch.onnx.export(
        model,
        (frame, model.empty_memory(frame)),
        input_names=INPUTS,
        output_names=OUTPUTS,
        opset_version=OPSET,
        dynamo=True,
        optimize=False,  # it would fold and rename the weights that PyTorch reads back
        verbose=False,
    )
    assert program is not None
    exported = program.model_proto
    graph = exported.graph
    # The exporter's notes hold stack traces, with paths from this machine.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    return exported


def _store_int8(graph: onnx.GraphProto, name: str, layer: Quantised) -> Int8Layer:
    def reader(tensor: str) -> onnx.NodeProto:
        return next(node for node in graph.node if tensor in node.input)

    product = reader(reader(name).output[0])  # a linear layer is Transpose, MatMul, Add
    tensors = Int8Layer(
        input=product.input[0],
        output=reader(product.output[0]).output[0],
        low=layer.low.double().round(decimals=4).tolist(),
    )
    graph.initializer.remove(next(tensor for tensor in graph.initializer if tensor.name == name))
    for part in ("int8", "scale", "step"):
        graph.initializer.append(numpy_helper.from_array(getattr(layer, part).numpy(), f"{name}.{part}"))
    expansion = (
        helper.make_node("Cast", [f"{name}.int8"], [f"{name}.float"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", [f"{name}.float", f"{name}.scale"], [f"{name}.smoothed"]),
        helper.make_node("Div", [f"{name}.smoothed", f"{name}.step"], [name]),
    )
    for node in reversed(expansion):
        graph.node.insert(0, node)
    return tensors

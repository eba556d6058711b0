"""Rewrites an exported graph for a strongly typed fp16 engine."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from mirror_perception.engines.model_file import ModelInfo
from mirror_perception.engines.onnx_graph import stored_weights

PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def to_half_precision(model: onnx.ModelProto, info: ModelInfo) -> onnx.ModelProto:
    """Products run in fp16. Norms, softmax and the residual stream, which can overflow, stay fp32."""
    expansions = {f"{name}{part}" for name in info.int8_layers for part in ("", ".float", ".smoothed")}
    nodes = []
    constants: dict[str, NDArray] = {}
    for node in model.graph.node:
        if node.op_type in ("Constant", "Reshape") and all(name in constants for name in node.input):
            # TensorRT wants a reduction's axes as a plain constant, and the exporter reshapes them.
            (value,) = ReferenceEvaluator(node).run(None, {name: constants[name] for name in node.input})
            constants[node.output[0]] = np.asarray(value)
        elif node.op_type in PRODUCTS:
            nodes += _in_half(node)
        elif node.output[0] not in expansions:
            nodes.append(node)
    weights = [
        numpy_helper.from_array(array, name)
        for name, array in (stored_weights(model, info) | constants).items()
    ]
    graph = helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, weights)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def _in_half(product: onnx.NodeProto) -> list[onnx.NodeProto]:
    result = product.output[0]
    halves = {f"{result}.half{index}": name for index, name in enumerate(product.input) if name}
    half_product = helper.make_node(product.op_type, list(halves), [f"{result}.half"])
    half_product.attribute.extend(product.attribute)
    return [
        *(helper.make_node("Cast", [name], [half], to=TensorProto.FLOAT16) for half, name in halves.items()),
        half_product,
        helper.make_node("Cast", [f"{result}.half"], [result], to=TensorProto.FLOAT),
    ]

"""Rewrites an exported graph into the forms that OpenVINO runs fastest."""

import numpy as np

from mirror_perception.engines.model_file import Int8Layer
from mirror_perception.engines.openvino_runtime import ops, ov


def use_int8(model: ov.Model, layers: dict[str, Int8Layer]) -> None:
    """Each becomes a 1x1 convolution: on AVX2, OpenVINO's int8 MatMul is no faster than fp32."""
    tensors = {name: output for op in model.get_ops() for output in op.outputs() for name in output.names}
    for name, layer in layers.items():
        int8, scale, step = (
            tensors[f"{name}.{part}"].get_node().get_data() for part in ("int8", "scale", "step")
        )
        low = np.array(layer.low, np.float32)
        bias = tensors[name.removesuffix("weight") + "bias"].get_node().get_data()
        bias = bias + (int8 * scale / step) @ low

        tokens = tensors[layer.input]  # 1, N, C
        levels = ops.add(ops.multiply(tokens, 1 / step), -low / step)
        levels = ops.fake_quantize(levels, *np.array([0, 255, 0, 255], np.float32), 256)
        levels = ops.transpose(ops.reshape(levels, [1, 1, -1, len(low)], False), [0, 3, 1, 2])
        kernel = ops.convert(ops.constant(int8[..., None, None].copy()), np.float32)
        kernel = ops.multiply(kernel, scale[..., None, None].copy())
        product = ops.convolution(levels, kernel, [1, 1], [0, 0], [0, 0], [1, 1])
        result = ops.transpose(ops.add(product, bias[None, :, None, None]), [0, 2, 3, 1])
        result = ops.reshape(result, [1, -1, len(bias)], False).output(0)
        tensors[layer.output].replace(result)
        tensors[layer.output] = result
    model.validate_nodes_and_infer_types()


def tabulate_gamma(model: ov.Model) -> None:
    """`(frame / k) ** gamma` becomes a table of 256: a power for each pixel took a fifth of the time."""
    frame = model.input("frame")
    for cast in _readers(frame, "Convert"):
        for division in _readers(cast.output(0), "Divide"):
            for power in _readers(division.output(0), "Power"):
                levels = ops.divide(np.arange(256, dtype=np.float32), division.input_value(1))
                table = ops.reshape(ops.power(levels, power.input_value(1)), [256], False)
                power.output(0).replace(ops.gather(table, ops.convert(frame, np.int32), 0).output(0))
    model.validate_nodes_and_infer_types()


def _readers(tensor: ov.Output, kind: str) -> list[ov.Node]:
    nodes = (target.get_node() for target in tensor.get_target_inputs())
    return [node for node in nodes if node.get_type_name() == kind]

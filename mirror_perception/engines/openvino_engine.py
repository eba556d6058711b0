"""The CPU backend: int8 on x86, fp32 elsewhere."""

import io
import platform
import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mirror_perception.engines.cache import cache_path, load_or_build
from mirror_perception.engines.check import require_agreement
from mirror_perception.engines.model_file import METADATA_KEY, ModelInfo, parse_info
from mirror_perception.engines.openvino_rewrites import tabulate_gamma, use_int8
from mirror_perception.engines.openvino_runtime import ov
from mirror_perception.engines.protocol import PREVIOUS, SLOTS, SPARE, Outlining, idle
from mirror_perception.errors import InputError

HAS_INT8_KERNELS = platform.machine().lower() in ("x86_64", "amd64")
OUTLINING = struct.Struct("<2d")  # ends a cached engine, so that a start need not parse the model


class OpenVinoEngine:
    def __init__(self, compiled: ov.CompiledModel, device: str, outlining: Outlining) -> None:
        self._request = compiled.create_infer_request()
        self._feature_shape = tuple(compiled.input("memory").shape)[2:]
        self.frame_size, self.outlining = tuple(compiled.input("frame").shape)[1:3], outlining
        precision = "int8" if "logits_int8" in compiled.output(0).names else "fp32"
        self.description = f"openvino {precision} on {device}"

    def empty_memory(self) -> NDArray:
        return np.zeros((len(SLOTS), *self._feature_shape), np.float32)

    def infer(self, frame: NDArray, memory: NDArray, meanwhile: Callable[[], None] = idle) -> NDArray:
        meanwhile()
        results = self._request.infer([frame[None], memory[None, :SPARE]], share_inputs=True)
        memory[PREVIOUS] = results[1][0]
        return results[0][0, 0]


def engine_path(model: Path) -> Path:
    core = ov.Core()
    traits = [core.get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    return cache_path(model, "openvino", f"{HAS_INT8_KERNELS} {traits} {ov.get_version()}")


def load(model: Path, threads: int) -> OpenVinoEngine:
    core = ov.Core()
    device = core.get_property("CPU", "FULL_DEVICE_NAME").strip()
    config = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # a robot's cores are shared
    }

    def restore(blob: bytes) -> OpenVinoEngine:
        outlining = Outlining(*OUTLINING.unpack_from(blob, len(blob) - OUTLINING.size))
        return OpenVinoEngine(
            core.import_model(io.BytesIO(blob[: -OUTLINING.size]), "CPU", config), device, outlining
        )

    def compile_graph() -> tuple[OpenVinoEngine, bytes]:
        graph, info = _read(core, model)
        tabulate_gamma(graph)
        if HAS_INT8_KERNELS and info.int8_layers:
            use_int8(graph, info.int8_layers)
            graph.output(0).add_names({"logits_int8"})  # tensor names survive in the cached engine
        compiled = core.compile_model(graph, "CPU", config)
        engine = OpenVinoEngine(compiled, device, info.outlining)
        require_agreement(engine, info.check_logits)
        blob = io.BytesIO()
        compiled.export_model(blob)
        return engine, blob.getvalue() + OUTLINING.pack(*info.outlining)

    return load_or_build(engine_path(model), restore, compile_graph)


def build(model: Path, must_run: bool) -> Path:
    load(model, threads=0)
    return engine_path(model)


def _read(core: ov.Core, model: Path) -> tuple[ov.Model, ModelInfo]:
    try:
        graph = core.read_model(model.read_bytes())
    except RuntimeError as error:
        raise InputError(f"{model} is not an ONNX file, or is cut short") from error
    key = ["framework", METADATA_KEY]
    return graph, parse_info(graph.get_rt_info(key).astype(str) if graph.has_rt_info(key) else None, model)

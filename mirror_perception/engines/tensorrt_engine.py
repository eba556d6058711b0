"""The NVIDIA backend: fp16, as one CUDA graph, with the frame buffer kept on the device."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mirror_perception.engines.tensorrt_builder import IS_RTX, LOGGER, build_plan, trt

# isort: split
# TensorRT is imported first, so that its absence is what gets reported.
from mirror_perception.engines.cache import cache_path, load_or_build
from mirror_perception.engines.check import require_agreement
from mirror_perception.engines.cuda import DeviceSlots, PinnedArray, Stream, device_name
from mirror_perception.engines.model_file import INPUTS, OUTPUTS
from mirror_perception.engines.onnx_graph import read_onnx
from mirror_perception.engines.protocol import PREVIOUS, SLOTS, Outlining, idle
from mirror_perception.errors import BackendError


class TensorRtEngine:
    def __init__(self, plan: bytes, outlining: Outlining) -> None:
        self.description, self.outlining = f"tensorrt fp16 on {device_name()}", outlining
        self._runtime = trt.Runtime(LOGGER)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context: Any = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise RuntimeError("TensorRT cannot load this engine on this GPU")
        self._stream = Stream()
        shapes = {name: tuple(self._engine.get_tensor_shape(name)) for name in (*INPUTS, *OUTPUTS)}
        dtypes = {name: np.dtype(trt.nptype(self._engine.get_tensor_dtype(name))) for name in shapes}
        self._tensors = {
            name: DeviceSlots(1, math.prod(shape) * dtypes[name].itemsize, self._stream)
            for name, shape in shapes.items()
        }
        for name, tensor in self._tensors.items():
            self._context.set_tensor_address(name, tensor[0])
        self._frame, self._logits = (PinnedArray(shapes[name], dtypes[name]) for name in ("frame", "logits"))
        self.frame_size: tuple[int, int] = shapes["frame"][1:3]
        self._enqueue()  # the first run does set-up that cannot be captured
        self._stream.wait()
        self._replay = self._stream.capture(self._enqueue)

    def empty_memory(self) -> DeviceSlots:
        return DeviceSlots(len(SLOTS), self._tensors["features"].slot_bytes, self._stream)

    def infer(self, frame: NDArray, memory: DeviceSlots, meanwhile: Callable[[], None] = idle) -> NDArray:
        self._frame.values[0] = frame
        self._tensors["memory"][0] = memory[PREVIOUS]  # and OLDER, which follows it
        self._replay()
        memory[PREVIOUS] = self._tensors["features"][0]
        meanwhile()
        self._stream.wait()
        return self._logits.values[0, 0].copy()

    def _enqueue(self) -> None:
        self._tensors["frame"][0] = self._frame.address
        if not self._context.execute_async_v3(int(self._stream.handle)):
            raise BackendError("TensorRT could not run the engine")
        self._stream.copy(self._logits.address, self._tensors["logits"][0], self._logits.values.nbytes)


def engine_path(model: Path) -> Path:
    device = "any" if IS_RTX else device_name()  # an RTX engine is specialised when it loads
    return cache_path(model, "tensorrt", f"fp16 {device} {trt.__name__} {trt.__version__}")


def load(model: Path, threads: int) -> TensorRtEngine:
    device_name()  # fail before a long build
    info = read_onnx(model)[1]

    def restore(plan: bytes) -> TensorRtEngine:
        return TensorRtEngine(plan, info.outlining)

    engine = load_or_build(engine_path(model), restore, lambda: (restore(plan := build_plan(model)), plan))
    # At every start, since the engine may have been built where it could not be run.
    require_agreement(engine, info.check_logits)
    return engine


def build(model: Path, must_run: bool) -> Path:
    if must_run or not IS_RTX:
        load(model, threads=0)
    else:
        load_or_build(engine_path(model), bytes, lambda: (plan := build_plan(model), plan))
    return engine_path(model)

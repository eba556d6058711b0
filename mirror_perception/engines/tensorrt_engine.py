"""The NVIDIA backend: fp16, on pinned buffers and a stream of its own."""

import weakref
from pathlib import Path

from numpy.typing import NDArray

from mirror_perception.engines.tensorrt_builder import IS_RTX, LOGGER, build_plan, trt

# isort: split
# TensorRT is imported first, so that its absence is what gets reported.
from mirror_perception.engines.cache import cache_path, load_or_build
from mirror_perception.engines.check import require_agreement
from mirror_perception.engines.cuda import Buffer, call, device_name, runtime
from mirror_perception.engines.model_file import INPUTS, OUTPUTS
from mirror_perception.engines.onnx_graph import read_onnx
from mirror_perception.errors import BackendError


class TensorRtEngine:
    def __init__(self, plan: bytes) -> None:
        self.description = f"tensorrt fp16 on {device_name()}"
        self._runtime = trt.Runtime(LOGGER)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise RuntimeError("TensorRT cannot load this engine on this GPU")
        self._stream = call(runtime.cudaStreamCreate)
        weakref.finalize(self, runtime.cudaStreamDestroy, self._stream)
        self._buffers = {
            name: Buffer(
                tuple(self._engine.get_tensor_shape(name)), trt.nptype(self._engine.get_tensor_dtype(name))
            )
            for name in (*INPUTS, *OUTPUTS)
        }
        for name, buffer in self._buffers.items():
            self._context.set_tensor_address(name, buffer.device)
        _, height, width, _ = self._buffers["frame"].host.shape
        self.frame_size = (height, width)
        self.memory_shape: tuple[int, ...] = self._buffers["memory"].host.shape[1:]

    def infer(self, frame: NDArray, memory: NDArray) -> tuple[NDArray, NDArray]:
        for name, values in zip(INPUTS, (frame, memory), strict=True):
            self._buffers[name].host[0] = values
            self._buffers[name].upload(self._stream)
        assert self._context is not None
        if not self._context.execute_async_v3(int(self._stream)):
            raise BackendError("TensorRT could not run the engine")
        for name in OUTPUTS:
            self._buffers[name].download(self._stream)
        call(runtime.cudaStreamSynchronize, self._stream)
        return self._buffers["logits"].host[0, 0].copy(), self._buffers["features"].host[0].copy()


def engine_path(model: Path) -> Path:
    device = "any" if IS_RTX else device_name()  # an RTX engine is specialised when it loads
    return cache_path(model, "tensorrt", f"fp16 {device} {trt.__name__} {trt.__version__}")


def load(model: Path, threads: int) -> TensorRtEngine:
    device_name()  # fail before a long build

    def compile_plan() -> tuple[TensorRtEngine, bytes]:
        plan = build_plan(model)
        return TensorRtEngine(plan), plan

    engine = load_or_build(engine_path(model), TensorRtEngine, compile_plan)
    # At every start, since the engine may have been built where it could not be run.
    require_agreement(engine, read_onnx(model)[1].check_logits)
    return engine


def build(model: Path, must_run: bool) -> Path:
    if must_run or not IS_RTX:
        load(model, threads=0)
    else:
        load_or_build(engine_path(model), bytes, lambda: (plan := build_plan(model), plan))
    return engine_path(model)

"""The reference backend: the model in PyTorch, fp32 on a CPU and captured in fp16 on CUDA."""

from collections.abc import Callable
from pathlib import Path

import torch
from numpy.typing import NDArray
from torch import Tensor

from mirror_perception.engines.check import require_agreement
from mirror_perception.engines.onnx_graph import read_onnx
from mirror_perception.engines.protocol import PREVIOUS, SLOTS, SPARE, idle
from mirror_perception.engines.torch_cuda import CapturedModel
from mirror_perception.errors import BackendError
from mirror_perception.models.catalogue import model_from_graph
from mirror_perception.models.streaming import StreamingModel


class TorchEngine:
    def __init__(self, model: StreamingModel, captured: bool = False) -> None:
        """Capturing casts the model's weights."""
        self._device = next(model.parameters()).device
        self._feature_shape = model.feature_shape
        self.frame_size, self.outlining = model.frame_size, model.outlining
        self._run = CapturedModel(model.eval()) if captured else model.eval()
        if isinstance(self._run, CapturedModel):
            self.description = f"torch fp16 with {self._run.method} on {torch.cuda.get_device_name()}"
        else:
            self.description = f"torch fp32 on {self._device}"

    def empty_memory(self) -> Tensor:
        return torch.zeros(len(SLOTS), *self._feature_shape, device=self._device)

    @torch.no_grad()
    def infer(self, frame: NDArray, memory: Tensor, meanwhile: Callable[[], None] = idle) -> NDArray:
        logits, features = self._run(torch.tensor(frame[None], device=self._device), memory[None, :SPARE])
        memory[PREVIOUS] = features[0]
        meanwhile()
        return logits[0, 0].cpu().numpy()


def load(model: Path, threads: int) -> TorchEngine:
    if threads:
        torch.set_num_threads(threads)
    graph, info = read_onnx(model)
    network = model_from_graph(graph, info)
    if not torch.cuda.is_available():
        return TorchEngine(network)
    engine = TorchEngine(network.cuda(), captured=True)
    require_agreement(engine, info.check_logits)
    return engine


def build(model: Path, must_run: bool) -> Path:
    raise BackendError("it has no engine to build")

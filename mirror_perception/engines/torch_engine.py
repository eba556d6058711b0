"""The reference backend: the model in PyTorch, fp32."""

from pathlib import Path

import torch
from numpy.typing import NDArray

from mirror_perception.errors import BackendError
from mirror_perception.models.catalogue import load_exported
from mirror_perception.models.streaming import StreamingModel


class TorchEngine:
    def __init__(self, model: StreamingModel) -> None:
        self._model = model.eval()
        self._device = next(model.parameters()).device
        self.frame_size = model.frame_size
        self.memory_shape: tuple[int, ...] = (2, *model.feature_shape)
        self.description = f"torch fp32 on {self._device}"

    @torch.inference_mode()
    def infer(self, frame: NDArray, memory: NDArray) -> tuple[NDArray, NDArray]:
        inputs = (torch.tensor(array[None], device=self._device) for array in (frame, memory))
        logits, features = self._model(*inputs)
        return logits[0, 0].cpu().numpy(), features[0].cpu().numpy()


def load(model: Path, threads: int) -> TorchEngine:
    if threads:
        torch.set_num_threads(threads)
    return TorchEngine(load_exported(model).to("cuda" if torch.cuda.is_available() else "cpu"))


def build(model: Path, must_run: bool) -> Path:
    raise BackendError("it has no engine to build")

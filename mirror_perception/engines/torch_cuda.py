"""A model in fp16, replayed as one CUDA graph; through Torch-TensorRT where that is installed."""

import importlib.util
import logging
from collections.abc import Callable

import torch
from torch import Tensor, nn

from mirror_perception.models.streaming import StreamingModel

logger = logging.getLogger(__name__)

HAS_TORCH_TENSORRT = importlib.util.find_spec("torch_tensorrt") is not None
WARM_UP_RUNS = 3


class HalfPrecision(nn.Module):
    """Products run in fp16. Norms and softmax stay fp32."""

    def __init__(self, model: StreamingModel) -> None:
        super().__init__()
        self.model = model
        for layer in model.modules():
            if isinstance(layer, (nn.Linear, nn.Conv2d, nn.ConvTranspose2d)):
                layer.half()

    def forward(self, frame: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(frame.device.type, torch.float16, cache_enabled=False):
            logits, features = self.model(frame, memory)
        return logits.float(), features.float()


class CapturedModel:
    @torch.no_grad()
    def __init__(self, model: StreamingModel) -> None:
        frame = torch.zeros(1, *model.frame_size, 3, dtype=torch.uint8, device="cuda")
        self._inputs = frame, model.empty_memory(frame)
        self._run, self.method = _compile(HalfPrecision(model).eval(), self._inputs)
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_RUNS):
                self._run(*self._inputs)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=side):
            self._outputs = self._run(*self._inputs)

    def __call__(self, frame: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The next call overwrites the results."""
        for captured, given in zip(self._inputs, (frame, memory), strict=True):
            captured.copy_(given)
        self._graph.replay()
        return self._outputs


def _compile(model: nn.Module, inputs: tuple[Tensor, Tensor]) -> tuple[Callable, str]:
    if HAS_TORCH_TENSORRT:
        try:
            import torch_tensorrt

            program = torch.export.export(model, inputs)
            compiled = torch_tensorrt.dynamo.compile(program, arg_inputs=inputs, use_explicit_typing=True)
            return compiled, "Torch-TensorRT"
        except Exception as error:  # its converters raise whatever they meet
            logger.warning("passed over Torch-TensorRT: %s", " ".join(str(error).split())[:300])
    return model, "a CUDA graph"

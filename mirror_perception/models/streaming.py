"""The contract that every model keeps: (frame, memory) -> (logits, this frame's features)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


@dataclass(frozen=True)
class Batch:
    """T is 1 for stills and 3 for the current, previous and older frame of a clip."""

    frames: Tensor  # B, T, H, W, 3 uint8
    masks: Tensor  # B, T, H, W in 0..1; negative where unlabelled

    def to(self, device: torch.device) -> "Batch":
        return Batch(**{name: tensor.to(device) for name, tensor in vars(self).items()})


class StreamingModel(nn.Module):
    """`forward` takes a B, H, W, 3 RGB uint8 frame and a B, 2, C, h, w memory.

    The memory holds the features of the previous and of an older frame. A slot of zeros is empty,
    and the frame stands in for it.
    """

    name: str
    options: dict[str, Any]  # the constructor's arguments
    frame_size: tuple[int, int]  # height, width
    feature_shape: tuple[int, int, int]

    def load_pretrained(self) -> None:
        raise NotImplementedError

    def losses(self, batch: Batch) -> Tensor:
        """One value a sample."""
        raise NotImplementedError

    def learning_rate_factor(self, parameter_name: str) -> float:
        """0 freezes the parameter."""
        return 1.0

    def int8_layers(self) -> dict[str, nn.Linear]:
        """The layers that `export` calibrates, by name. They act on B, N, C tokens."""
        return {}

    def empty_memory(self, frame: Tensor) -> Tensor:
        return torch.zeros(len(frame), 2, *self.feature_shape, device=frame.device)


def normalise(frame: Tensor) -> Tensor:
    """B, H, W, 3 uint8 -> B, 3, H, W as the pretrained backbones expect."""
    mean, std = (torch.tensor(values, device=frame.device) for values in (IMAGENET_MEAN, IMAGENET_STD))
    # The cast comes first: it is all that TensorRT can do with uint8.
    return (frame.float().permute(0, 3, 1, 2) - mean[:, None, None]) / std[:, None, None]


def mark_filled(features: Tensor) -> Tensor:
    """Append a channel of ones, which tells stored features from an empty slot."""
    return torch.cat([features, torch.ones_like(features[:, :1])], dim=1)


def recall(memory: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
    """The previous and the older frame's features, with this frame's in any empty slot."""
    previous, older = (slot + (1 - slot[:, -1:]) * features for slot in memory.unbind(1))
    return previous, older

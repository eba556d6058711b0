"""The contract that every model keeps: (frame, memory) -> (logits, this frame's features)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from mirror_perception.engines.protocol import Outlining

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


class Batch(NamedTuple):
    """T is 1 for stills and 3 for the current, previous and older frame of a clip."""

    frames: Tensor  # B, T, H, W, 3 uint8
    masks: Tensor  # B, T, H, W in 0..1; negative where unlabelled
    depths: Tensor | None = None  # B, 1, H, W for the current frame, in any unit; 0 where unknown
    hints: Tensor | None = None  # B, C, h, w: a teacher's features of the current frame

    def to(self, device: torch.device) -> "Batch":
        frames, masks, *rest = (part if part is None else part.to(device, non_blocking=True) for part in self)
        assert frames is not None and masks is not None
        return Batch(frames, masks, *rest)


@dataclass(frozen=True)
class Losses:
    masks: Tensor  # one value a sample, which also tells how hard it was
    others: Tensor | float = 0.0

    @property
    def total(self) -> Tensor:
        return self.masks.mean() + self.others


class StreamingModel(nn.Module):
    """`forward` takes a B, H, W, 3 RGB uint8 frame and a B, 2, C, h, w memory.

    The memory holds the features of the previous and of an older frame. A slot of zeros is empty,
    and the frame stands in for it.
    """

    name: str
    options: dict[str, Any]  # the constructor's arguments
    frame_size: tuple[int, int]  # height, width
    feature_shape: tuple[int, int, int]
    outlining = Outlining(threshold=0.5, min_region_mean=0)  # as in the papers
    clip_share = 0.0  # of training batches; the rest are stills
    learns_depth = False
    pixel_mean: Tensor
    pixel_deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, values in (("pixel_mean", IMAGENET_MEAN), ("pixel_deviation", IMAGENET_STD)):
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)

    def load_pretrained(self) -> None:
        raise NotImplementedError

    def losses(self, batch: Batch) -> Losses:
        raise NotImplementedError

    def learning_rate_factor(self, parameter_name: str, backbone_rate: float) -> float:
        """0 freezes the parameter."""
        return backbone_rate if parameter_name.startswith("backbone.") else 1.0

    def int8_layers(self) -> dict[str, nn.Linear]:
        """The layers that `export` calibrates, by name. They act on B, N, C tokens."""
        return {}

    def empty_memory(self, frame: Tensor) -> Tensor:
        return torch.zeros(len(frame), 2, *self.feature_shape, device=frame.device)

    def normalise(self, frame: Tensor) -> Tensor:
        """B, H, W, 3 uint8 -> B, 3, H, W as the pretrained backbones expect."""
        # The cast comes first: it is all that TensorRT can do with uint8.
        return (frame.float().permute(0, 3, 1, 2) - self.pixel_mean) / self.pixel_deviation


def mark_filled(features: Tensor) -> Tensor:
    """Append a channel of ones, which tells stored features from an empty slot."""
    return torch.cat([features, torch.ones_like(features[:, :1])], dim=1)


def recall(memory: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
    """The previous and the older frame's features, with this frame's in any empty slot."""
    previous, older = (slot + (1 - slot[:, -1:]) * features for slot in memory.unbind(1))
    return previous, older

"""`vmd_net`: dual correspondence between a frame, its neighbour and a frame further off."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mirror_perception.errors import InputError
from mirror_perception.models.layers import conv_block, resize_like
from mirror_perception.models.losses import lovasz_hinge, primary_loss
from mirror_perception.models.pretrained import pretrained_weights
from mirror_perception.models.streaming import Batch, Losses, StreamingModel, mark_filled, recall
from mirror_perception.models.vmd_net.attention import (
    CrossAttention,
    GlobalRelation,
    LineCrossAttention,
    ReverseCrossAttention,
)
from mirror_perception.models.vmd_net.backbone import BACKBONES, HIGH_CHANNELS, LOW_CHANNELS, Aspp, ResNet

STRIDE, LOW_STRIDE = 16, 4
FOLD = STRIDE // LOW_STRIDE
LOW = 48
# Until a model ranks pixels well, the hinge alone holds its logits at 0, which stalls a short run.
LOSSES = {"hinge": (lovasz_hinge,), "hinge+structure": (lovasz_hinge, primary_loss)}


class Features(NamedTuple):
    low: Tensor
    high: Tensor


class Decoder(nn.Module):
    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv_block(LOW + inputs, channels), conv_block(channels, channels), nn.Conv2d(channels, 1, 1)
        )

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        return self.layers(torch.cat([low, resize_like(high, low)], dim=1))


class VmdNet(StreamingModel):
    name = "vmd_net"
    clip_share = 1.0

    def __init__(
        self,
        backbone: str = "resnext101",
        size: int = 384,
        channels: int = 256,
        squeeze: int = 0,
        pretrained: str = "",
        loss: str = "hinge",
    ) -> None:
        """`squeeze` narrows the backbone's features before ASPP, which otherwise holds 15 M parameters."""
        super().__init__()
        if backbone not in BACKBONES:
            raise InputError(f"unknown backbone '{backbone}'; choose from {', '.join(BACKBONES)}")
        if loss not in LOSSES:
            raise InputError(f"unknown loss '{loss}'; choose from {', '.join(LOSSES)}")
        pretrained = pretrained or BACKBONES[backbone].pretrained
        self.options = {
            "backbone": backbone,
            "size": size,
            "channels": channels,
            "squeeze": squeeze,
            "pretrained": pretrained,
            "loss": loss,
        }
        self.frame_size = (size, size)
        self.feature_shape = (LOW * FOLD**2 + channels + 1, size // STRIDE, size // STRIDE)
        self.backbone = ResNet(BACKBONES[backbone])
        self.narrow_low = conv_block(LOW_CHANNELS, LOW, 1)
        self.narrow_high = conv_block(HIGH_CHANNELS, squeeze, 1) if squeeze else nn.Identity()
        self.aspp = Aspp(squeeze or HIGH_CHANNELS, channels)
        self.within_frame = GlobalRelation(channels, channels // 4)
        self.short_term_low = LineCrossAttention(LOW, LOW // 4, size // LOW_STRIDE, size // LOW_STRIDE)
        self.short_term_high = CrossAttention(channels, channels // 4)
        self.reverse = ReverseCrossAttention(channels, channels // 4)
        self.intermediate_decoder = Decoder(channels, channels)
        self.final_decoder = Decoder(3 * channels, channels)

    def describe(self, frame: Tensor) -> Features:
        low, high = self.backbone(self.normalise(frame))
        return Features(self.narrow_low(low), self.within_frame(self.aspp(self.narrow_high(high))))

    def intermediate_maps(self, current: Features, previous: Features, older: Features) -> list[Tensor]:
        """Stage 1: the adjacent frames query each other, and the third stands alone."""
        related = [
            Features(self.short_term_low(one.low, other.low), self.short_term_high(one.high, other.high))
            for one, other in ((current, previous), (previous, current))
        ]
        low, high = (torch.cat(parts) for parts in zip(*related, older, strict=True))
        return list(self.intermediate_decoder(low, high).unflatten(0, (3, -1)).unbind())

    def final_map(self, index: int, triplet: list[Features], intermediate: list[Tensor]) -> Tensor:
        """Stage 2, Eq. 6-8: this frame's mirror seeks its original in each of the other two."""
        own, *others = (
            (triplet[frame].high, F.avg_pool2d(intermediate[frame], FOLD))
            for frame in (index, *(other for other in range(3) if other != index))
        )
        evidence = [own[0], *(self.reverse.correspond(*own, *other) for other in others)]
        return self.final_decoder(triplet[index].low, torch.cat(evidence, dim=1))

    def triplet_maps(self, frames: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The paper's form, on B, 3, H, W, 3: each frame's intermediate and final map."""
        low, high = self.describe(frames.transpose(0, 1).flatten(0, 1))
        triplet = [Features(*parts) for parts in zip(low.chunk(3), high.chunk(3), strict=True)]
        intermediate = self.intermediate_maps(*triplet)
        return intermediate, [self.final_map(index, triplet, intermediate) for index in range(3)]

    def forward(self, frame: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        current = self.describe(frame)
        features = mark_filled(torch.cat([F.pixel_unshuffle(current.low, FOLD), current.high], dim=1))
        split = LOW * FOLD**2
        earlier = (
            Features(F.pixel_shuffle(slot[:, :split], FOLD), slot[:, split:-1])
            for slot in recall(memory, features)
        )
        triplet = [current, *earlier]
        return self.final_map(0, triplet, self.intermediate_maps(*triplet)), features

    def losses(self, batch: Batch) -> Losses:
        """Eq. 9."""
        current, *earlier = (
            torch.stack([loss(maps, truth) for maps in stages for loss in LOSSES[self.options["loss"]]]).sum(
                0
            )
            for *stages, truth in zip(
                *self.triplet_maps(batch.frames), batch.masks.split(1, dim=1), strict=True
            )
        )
        return Losses(current, torch.stack(earlier).sum(0).mean())

    def load_pretrained(self) -> None:
        source = pretrained_weights(self.options["pretrained"])
        self.backbone.load_state_dict({name: tensor for name, tensor in source.items() if name[:3] != "fc."})

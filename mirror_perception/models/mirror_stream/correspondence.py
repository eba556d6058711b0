"""VMD-Net's dual correspondence, made causal: the current frame does all the asking."""

import torch
from torch import Tensor, nn

from mirror_perception.models.layers import conv_block
from mirror_perception.models.streaming import mark_filled, recall
from mirror_perception.models.vmd_net.attention import (
    CrossAttention,
    GlobalRelation,
    ReverseCrossAttention,
)


class CausalCorrespondence(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        keys = channels // 2
        self.within_frame = GlobalRelation(channels, keys)
        self.context = conv_block(channels, channels)
        self.single_frame_map = nn.Conv2d(channels, 1, 1)
        self.short_term = CrossAttention(channels, keys)
        self.intermediate_map = nn.Conv2d(channels, 1, 1)
        self.reverse = ReverseCrossAttention(channels, keys)
        self.long_term = GlobalRelation(channels, keys)
        self.fuse = nn.Sequential(conv_block(5 * channels, channels, 1), conv_block(channels, channels))

    def describe(self, semantics: Tensor) -> Tensor:
        """What the frame buffer keeps. It depends on one frame alone, so errors cannot build up."""
        related = self.within_frame(semantics)
        related = related + self.context(related)
        return mark_filled(torch.cat([related, self.single_frame_map(related)], dim=1))

    def forward(self, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the fused features and the intermediate map."""
        current = features[:, :-2]
        previous, older = ((slot[:, :-2], slot[:, -2:-1]) for slot in recall(memory, features))
        short_term = self.short_term(current, previous[0])
        logits = self.intermediate_map(short_term)
        evidence = [
            short_term,
            previous[0],  # cell by cell, which steadies the mask while the view holds
            self.long_term.gather(current, older[0]),  # a mirror seen whole before it filled the view
            self.reverse.correspond(short_term, logits, *previous),
            self.reverse.correspond(short_term, logits, *older),
        ]
        return short_term + self.fuse(torch.cat(evidence, dim=1)), logits

"""VMD-Net's attention blocks (Lin, Tan and Lau, CVPR 2023, section 4.2)."""

import torch
from torch import Tensor, nn


def star_pattern(rows: int, columns: int, device: torch.device) -> Tensor:
    """N, N: whether two cells share a row, a column or a diagonal."""
    cells = torch.arange(rows * columns, device=device)
    down, across = ((axis[:, None] - axis).abs() for axis in (cells // columns, cells % columns))
    return (down == 0) | (across == 0) | (down == across)


class GlobalRelation(nn.Module):
    """The GR block: every cell gathers from the cells that resemble it, anywhere in the frame."""

    def __init__(self, channels: int, key_channels: int) -> None:
        super().__init__()
        self.query = nn.Conv2d(channels, key_channels, 1)
        self.key = nn.Conv2d(channels, key_channels, 1)
        self.value = nn.Conv2d(channels, channels, 1)
        self.weight = nn.Parameter(torch.tensor(0.5))

    def gather(self, asking: Tensor, answering: Tensor, allowed: Tensor | None = None) -> Tensor:
        query, key = self.query(asking).flatten(2), self.key(answering).flatten(2)  # B, C, N
        affinity = query.mT @ key * self.query.out_channels**-0.5
        if allowed is not None:
            affinity = affinity + torch.where(allowed, 0.0, -1e4)  # finite in fp16
        gathered = self.value(answering).flatten(2) @ affinity.softmax(-1).mT
        return asking + self.weight * gathered.reshape(asking.shape)

    def forward(self, features: Tensor) -> Tensor:
        return self.gather(features, features)


class CrossAttention(nn.Module):
    """Eq. 1-5: each cell gathers from another frame along its row, column and both diagonals.

    A masked dense product, which at this size is faster than gathering the lines.
    """

    def __init__(self, channels: int, key_channels: int) -> None:
        super().__init__()
        self.relation = GlobalRelation(channels, key_channels)

    def forward(self, asking: Tensor, answering: Tensor) -> Tensor:
        allowed = star_pattern(asking.shape[2], asking.shape[3], asking.device)
        return self.relation.gather(asking, answering, allowed)


class ReverseCrossAttention(CrossAttention):
    """Eq. 6-8: what looks like mirror here seeks its flipped original outside the mirror there."""

    def correspond(
        self, features: Tensor, logits: Tensor, other_features: Tensor, other_logits: Tensor
    ) -> Tensor:
        outside = (1 - other_logits.sigmoid()) * other_features
        return self(logits.sigmoid() * features, outside.flip(-1))

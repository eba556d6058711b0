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

    A masked dense product, which on a coarse grid is faster than gathering the lines.
    """

    def __init__(self, channels: int, key_channels: int) -> None:
        super().__init__()
        self.relation = GlobalRelation(channels, key_channels)

    def forward(self, asking: Tensor, answering: Tensor) -> Tensor:
        allowed = star_pattern(asking.shape[2], asking.shape[3], asking.device)
        return self.relation.gather(asking, answering, allowed)


class LineCrossAttention(CrossAttention):
    """The same result line by line, for grids too fine for a product of all pairs."""

    def __init__(self, channels: int, key_channels: int, rows: int, columns: int) -> None:
        super().__init__(channels, key_channels)
        y, x = torch.meshgrid(torch.arange(rows), torch.arange(columns), indexing="ij")
        # Columns and diagonals are the columns of a grid that is sheared and wraps round.
        sheared = [(x + slope * y).T for slope in (0, 1, -1)]
        self.directions = nn.ModuleList(
            [
                _Lines(y * columns + x, y, with_own_cell=True),
                *(_Lines(y.T * columns + at % columns, at // columns, with_own_cell=False) for at in sheared),
            ]
        )

    def forward(self, asking: Tensor, answering: Tensor) -> Tensor:
        relation = self.relation
        query = relation.query(asking) * relation.query.out_channels**-0.5
        parts = [maps.flatten(2).mT for maps in (query, relation.key(answering), relation.value(answering))]
        found = torch.stack([lines(*parts) for lines in self.directions])
        gathered = (found[..., :-1] * found[..., -1:].softmax(0)).sum(0)
        return asking + relation.weight * gathered.mT.reshape(asking.shape)


class _Lines(nn.Module):
    cells: Tensor
    back: Tensor
    barred: Tensor

    def __init__(self, cells: Tensor, segments: Tensor, with_own_cell: bool) -> None:
        """Both are lines, length. Only cells in one segment of a line meet."""
        super().__init__()
        meet = segments[:, :, None] == segments[:, None]
        meet &= ~torch.eye(cells.shape[1], dtype=torch.bool) | with_own_cell
        tables = {"cells": cells, "back": cells.flatten().argsort(), "barred": torch.where(meet, 0.0, -1e4)}
        for name, table in tables.items():
            self.register_buffer(name, table.contiguous(), persistent=False)

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Each B, N, C -> what each cell gathers here, with the log of this direction's weight appended."""
        query, key, value = (
            part.index_select(1, self.cells.flatten()).unflatten(1, self.cells.shape)
            for part in (query, key, value)
        )
        affinity = query @ key.mT + self.barred
        shares = affinity.softmax(-1)
        log_weight = affinity.amax(-1, keepdim=True) - shares.amax(-1, keepdim=True).log()
        return torch.cat([shares @ value, log_weight], dim=-1).flatten(1, 2).index_select(1, self.back)


class ReverseCrossAttention(CrossAttention):
    """Eq. 6-8: what looks like mirror here seeks its flipped original outside the mirror there."""

    def correspond(
        self, features: Tensor, logits: Tensor, other_features: Tensor, other_logits: Tensor
    ) -> Tensor:
        outside = (1 - other_logits.sigmoid()) * other_features
        return self(logits.sigmoid() * features, outside.flip(-1))

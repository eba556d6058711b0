"""Optional point and box prompts, as SAM's tokens."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

BACKGROUND, MIRROR, TOP_LEFT, BOTTOM_RIGHT, ABSENT = range(5)
PROMPTED_SHARE = 0.15  # of training images, for points and for boxes each
JITTER = 0.015


class Prompts(NamedTuple):
    places: Tensor  # B, N, 2: x and y as fractions of the frame
    kinds: Tensor  # B, N

    @classmethod
    def of(cls, points: Sequence[Sequence[float]] = (), box: Sequence[float] | None = None) -> "Prompts":
        """For one image: points on the mirror, and its left, top, right and bottom."""
        places = [*(points or [(0, 0)]), *((box[:2], box[2:]) if box else [(0, 0)] * 2)]
        kinds = ([MIRROR] * len(points) or [ABSENT]) + ([TOP_LEFT, BOTTOM_RIGHT] if box else [ABSENT] * 2)
        return cls(torch.tensor([places], dtype=torch.float32), torch.tensor([kinds]))

    @classmethod
    def drawn_from(cls, masks: Tensor) -> "Prompts":
        """A shifted point or box for some B, H, W masks, so that training keeps prompts working."""
        mirror, device = masks > 0.5, masks.device
        cell = torch.multinomial(mirror.flatten(1) + 1e-12, 1)[:, 0]
        height, width = mirror.shape[1:]
        (left, right), (top, bottom) = _extent(mirror.any(1)), _extent(mirror.any(2))
        point = (cell % width + 0.5) / width, (cell // width + 0.5) / height
        places = torch.stack([*point, left, top, right, bottom], dim=1).unflatten(1, (3, 2))
        with_point, with_box = torch.rand(2, len(masks), device=device) < PROMPTED_SHARE
        with_box &= (masks >= 0).flatten(1).all(1)  # scribbles do not give a mirror's extent
        given = torch.stack([with_point, with_box, with_box], dim=1) & mirror.flatten(1).any(1, keepdim=True)
        kinds = torch.where(given, torch.arange(MIRROR, ABSENT, device=device), ABSENT)
        return cls(places + JITTER * torch.randn_like(places), kinds)


def encode_places(places: Tensor, frequencies: Tensor) -> Tensor:
    """SAM's random Fourier features. Not a matrix product, which would run in half precision."""
    phases = 2 * math.pi * ((2 * places[..., None] - 1) * frequencies).sum(-2)
    return torch.cat([phases.sin(), phases.cos()], dim=-1)


def _extent(occupied: Tensor) -> tuple[Tensor, Tensor]:
    first, last = (side.float().argmax(1) / occupied.shape[1] for side in (occupied, occupied.flip(1)))
    return first, 1 - last

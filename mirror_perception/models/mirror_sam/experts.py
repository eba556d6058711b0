"""HMDE, the hierarchical mixture of direction experts (Eq. 1-8)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ACTIVE_EXPERTS = 2
INFORMATION_WEIGHT, COMPETITION_WEIGHT = 1.0, 0.1


def rotate_kernels(kernels: Tensor, angles_rad: Tensor) -> Tensor:
    """Eq. 1 on E, out, in, k, k kernels: each tap is read bilinearly at its rotated place."""
    size = kernels.shape[-1]
    offsets = torch.arange(size, device=kernels.device) - (size - 1) / 2
    m, n = offsets[:, None].expand(size, size).flatten(), offsets.expand(size, size).flatten()
    cos, sin = angles_rad.cos()[:, None, None], angles_rad.sin()[:, None, None]
    row_share = F.relu(1 - (cos * m - sin * n - m[:, None]).abs())  # E, stored tap, rotated tap
    column_share = F.relu(1 - (sin * m + cos * n - n[:, None]).abs())
    return (kernels.flatten(3).flatten(1, 2) @ (row_share * column_share)).reshape(kernels.shape)


def mutual_information(gates: Tensor) -> Tensor:
    """Eq. 5-6 on B, experts."""

    def entropy(shares: Tensor) -> Tensor:
        return -(shares * shares.clamp(min=1e-9).log()).sum(-1)

    return entropy(gates.mean(0)) - entropy(gates).mean()


def competition(outputs: Tensor) -> Tensor:
    """Eq. 7 on B, experts, ...: the cosine similarity, summed over pairs of experts."""
    directions = F.normalize(outputs.flatten(2).float(), dim=2)
    return (directions @ directions.mT).triu(1).sum((1, 2)).mean()


class DirectionExperts(nn.Module):
    """A low-rank adapter with the experts between its two projections. A fresh one changes nothing."""

    def __init__(self, channels: int, rank: int, experts: int = 7, shared: int = 2) -> None:
        super().__init__()
        self.shared = shared
        self.down = nn.Linear(channels, rank)
        self.kernels = nn.Parameter(torch.randn(experts, rank, rank, 3, 3) / math.sqrt(9 * rank))
        self.angles_rad = nn.Parameter(torch.arange(experts) * math.pi / experts)
        self.router = nn.Linear(rank, experts - shared)  # on pooled features, a 1x1 convolution
        self.up = nn.Linear(rank, channels)
        for parameter in self.up.parameters():
            nn.init.zeros_(parameter)

    def gates(self, narrow: Tensor) -> Tensor:
        """Eq. 3."""
        scores = self.router(narrow.mean((2, 3))).float()
        return (scores + torch.randn_like(scores) if self.training else scores).softmax(1)

    def respond(self, narrow: Tensor) -> Tensor:
        """Eq. 2 for all experts at once: B, experts, rank, H, W."""
        kernels = rotate_kernels(self.kernels, self.angles_rad)
        return F.conv2d(narrow, kernels.flatten(0, 1), padding=1).unflatten(1, kernels.shape[:2])

    def activate(self, gates: Tensor) -> Tensor:
        """The top two, by a mask so that shapes stay fixed."""
        active = gates >= gates.topk(ACTIVE_EXPERTS).values[:, -1:]
        if self.training:
            # Half of the samples train every expert; the rest rehearse inference.
            active = active | (torch.rand_like(gates[:, :1]) < 0.5)
        kept = gates * active
        return kept / kept.sum(1, keepdim=True)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor | float]:
        """Eq. 4 on B, H, W, C, and in training the penalty of Eq. 8."""
        narrow = self.down(F.layer_norm(tokens, tokens.shape[-1:])).permute(0, 3, 1, 2)
        gates, outputs = self.gates(narrow), self.respond(narrow)
        weights = F.pad(self.activate(gates), (self.shared, 0), value=1.0)
        mixed = (weights[:, :, None, None, None] * F.gelu(outputs)).sum(1)
        # Scaled as in LoRA. Unscaled, the paper's learning rate drowns SAM's features within 200 steps.
        adapted = tokens + self.up(mixed.permute(0, 2, 3, 1)) / self.up.in_features
        if not self.training:
            return adapted, 0.0
        penalty = INFORMATION_WEIGHT * mutual_information(gates) + COMPETITION_WEIGHT * competition(outputs)
        return adapted, penalty

"""DTC, depth token calibration (Eq. 9-12). The token itself is in the decoder."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mirror_perception.models.losses import PIXELS, shrink_labels

HUBER_DELTA = 0.1
EPSILON = 1e-6
DEPTH_WEIGHT, ERROR_WEIGHT = 5.0, 0.5


class LayerFusion(nn.Module):
    def __init__(self, inputs: int, channels: int, layers: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(inputs, channels) for _ in range(layers))
        self.spatial = nn.Conv2d(channels, layers, 3, padding=1)
        self.channel = nn.Conv2d(channels, layers * channels, 1)

    def forward(self, layers: list[Tensor]) -> Tensor:
        """Each B, H, W, inputs -> B, channels, H, W."""
        projected = [
            project(F.layer_norm(tokens, tokens.shape[-1:])).permute(0, 3, 1, 2)
            for project, tokens in zip(self.projections, layers, strict=True)
        ]
        stacked = torch.stack(projected, dim=1)
        total = stacked.sum(1)
        spatial = self.spatial(total).sigmoid()[:, :, None]  # Eq. 9
        channel = self.channel(total.mean((2, 3), keepdim=True)).sigmoid().unflatten(1, (len(layers), -1))
        return (stacked * spatial * channel).sum(1)  # Eq. 10


def error_map(estimate: Tensor, truth: Tensor) -> Tensor:
    """Eq. 11, and 0 where depth is unknown."""
    known = truth > 0
    error = (estimate.clamp(min=EPSILON).log() - truth.clamp(min=EPSILON).log()).abs()
    high = (known * error).amax(PIXELS, keepdim=True)
    low = torch.where(known, error, high).amin(PIXELS, keepdim=True)
    return known * (error - low) / (high - low + EPSILON)


def error_loss(logits: Tensor, truth: Tensor, errors: Tensor) -> Tensor:
    """Eq. 12: a missed mirror costs most where depth was hardest to guess."""
    return -(errors * truth.clamp(min=0) * F.logsigmoid(logits)).sum(PIXELS) / (errors.sum(PIXELS) + EPSILON)


def depth_loss(estimate: Tensor, truth: Tensor) -> Tensor:
    known = truth > 0
    huber = F.huber_loss(estimate, truth, reduction="none", delta=HUBER_DELTA)
    return (known * huber).sum(PIXELS) / known.sum(PIXELS).clamp(min=1)


def calibration_loss(logits: Tensor, depth_logits: Tensor, masks: Tensor, depths: Tensor) -> Tensor:
    """Depth is learnt as a share of the frame's farthest, so that its source and unit do not matter."""
    truth = F.interpolate(depths, tuple(logits.shape[2:]), mode="nearest-exact")
    truth = truth / truth.amax(PIXELS, keepdim=True).clamp(min=EPSILON)
    estimate = depth_logits.float().sigmoid()
    missed = error_loss(logits.float(), shrink_labels(masks, logits), error_map(estimate.detach(), truth))
    return (DEPTH_WEIGHT * depth_loss(estimate, truth) + ERROR_WEIGHT * missed).mean()

"""Segmentation losses on B, 1, H, W logits."""

import torch
import torch.nn.functional as F
from torch import Tensor

PIXELS = (1, 2, 3)


def structure_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """MirrorSAM's primary loss, one value an image: cross-entropy and soft IoU, edges weighted up."""
    reach = max(1, logits.shape[-1] // 24)
    surround = F.avg_pool2d(truth, 2 * reach + 1, 1, reach, count_include_pad=False)
    weight = 1 + 5 * (surround - truth).abs()
    entropy = F.binary_cross_entropy_with_logits(logits, truth, weight, reduction="none")
    probability = logits.sigmoid()
    shared = (weight * probability * truth).sum(PIXELS)
    union = (weight * (probability + truth)).sum(PIXELS) - shared
    # With no mirror, plain IoU punishes a speck like a wall, and the model stops risking small mirrors.
    smooth = torch.where(truth.sum(PIXELS) > 0, 0.0005, 0.04) * logits[0].numel()
    return entropy.sum(PIXELS) / weight.sum(PIXELS) + 1 - (shared + smooth) / (union + smooth)

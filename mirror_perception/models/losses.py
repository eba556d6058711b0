"""Segmentation losses on B, 1, H, W logits, one value an image. Truth is negative where unlabelled."""

import torch
import torch.nn.functional as F
from torch import Tensor

PIXELS = (1, 2, 3)
# With no mirror, plain IoU punishes a speck like a wall, and the model stops risking small mirrors.
EMPTY_FRAME_SLACK = 0.04  # of the frame


def shrink_labels(truth: Tensor, maps: Tensor) -> Tensor:
    """Each cell of `maps` gets the mean of its labelled pixels."""
    size = (maps.shape[2], maps.shape[3])
    mirror, known = (F.adaptive_avg_pool2d(part, size) for part in (truth.clamp(min=0), (truth >= 0).float()))
    return torch.where(known > 0, mirror / known.clamp(min=1e-6), -1.0)


def primary_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """The structure loss for whole masks, and partial cross-entropy for scribbles and points."""
    logits, truth = logits.float(), shrink_labels(truth, logits)
    whole = (truth >= 0).flatten(1).all(1)
    return torch.where(whole, structure_loss(logits, truth.clamp(min=0)), partial_entropy(logits, truth))


def structure_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy and soft IoU, edges weighted up."""
    reach = max(1, logits.shape[-1] // 24)
    surround = F.avg_pool2d(truth, 2 * reach + 1, 1, reach, count_include_pad=False)
    weight = 1 + 5 * (surround - truth).abs()
    entropy = F.binary_cross_entropy_with_logits(logits, truth, weight, reduction="none")
    probability = logits.sigmoid()
    shared = (weight * probability * truth).sum(PIXELS)
    union = (weight * (probability + truth)).sum(PIXELS) - shared
    smooth = torch.where(truth.amax(PIXELS) > 0.5, 0.0005, EMPTY_FRAME_SLACK) * logits[0].numel()
    return entropy.sum(PIXELS) / weight.sum(PIXELS) + 1 - (shared + smooth) / (union + smooth)


def partial_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    known = (truth >= 0).float()
    entropy = F.binary_cross_entropy_with_logits(logits, truth.clamp(min=0), known, reduction="none")
    return entropy.sum(PIXELS) / known.sum(PIXELS).clamp(min=1)


def lovasz_hinge(logits: Tensor, truth: Tensor) -> Tensor:
    """Berman et al., CVPR 2018: each hinge error, largest first, times what it adds to 1 - IoU."""
    truth = shrink_labels(truth, logits).flatten(1)
    known, mirror = truth >= 0, truth > 0.5
    errors = known * F.relu(1 - torch.where(mirror, 1, -1) * logits.float().flatten(1))
    errors, order = errors.sort(descending=True)
    missed, invented = (kind.gather(1, order).cumsum(1) for kind in (mirror, known & ~mirror))
    area = mirror.sum(1, keepdim=True)
    jaccard = (missed + invented) / (
        torch.where(area > 0, area, EMPTY_FRAME_SLACK * truth.shape[1]) + invented
    )
    return (errors * jaccard.diff(prepend=torch.zeros_like(jaccard[:, :1]))).sum(1)


def imitation_loss(features: Tensor, hints: Tensor) -> Tensor:
    """The share of a teacher's features that no linear map of ours explains, over the whole batch."""
    with torch.autocast(features.device.type, enabled=False):
        hints = F.adaptive_avg_pool2d(hints.float(), (features.shape[2], features.shape[3]))
        ours, theirs = (maps.float().movedim(1, -1).flatten(0, 2) for maps in (features, hints))
        ours, theirs = ours - ours.mean(0), theirs - theirs.mean(0)
        with torch.no_grad():
            moment = ours.T @ ours
            moment.diagonal().add_(1e-3 * moment.diagonal().mean())
            best_map = torch.linalg.solve_ex(moment, ours.T @ theirs)[0]
        return (ours @ best_map - theirs).square().mean() / theirs.square().mean()

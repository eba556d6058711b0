"""SPPC, the selective pixel-prototype contrastive loss (Eq. 13-18), within each image."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mirror_perception.models.losses import shrink_labels

GRID = 32
ANCHORS = 16
INTERVAL = 0.5  # alpha
SAMPLE_RATIO = 0.6
MOMENTUM = 0.9
TEMPERATURE = 0.5
SURE = 0.9


def prototype(features: Tensor, weights: Tensor) -> Tensor:
    """Eq. 13: the mean of B, N, C features under B, N weights."""
    return (weights[..., None] * features).sum(1) / weights.sum(1, keepdim=True).clamp(min=1e-6)


def laplace_scale(maps: Tensor) -> Tensor:
    """Eq. 14 over the 3x3 neighbourhood, on B, C, H, W."""
    windows = F.unfold(F.pad(maps, (1, 1, 1, 1), mode="replicate"), 3).unflatten(1, (-1, 9))
    return (windows - maps.flatten(2)[:, :, None]).abs().mean(2).reshape(maps.shape).clamp(min=1e-4)


def distances(anchors: Tensor, anchor_scales: Tensor, features: Tensor, scales: Tensor) -> Tensor:
    """Eq. 15 from B, A, C anchors to B, N, C pixels: B, A, N."""
    apart = (anchors[:, :, None] - features[:, None]).abs() / scales[:, None]
    return (scales.log().sum(2)[:, None] - anchor_scales.log().sum(2)[..., None] + apart.sum(3)).abs()


def semi_hard(distance: Tensor, nearest: Tensor, members: Tensor) -> Tensor:
    """Eq. 16: B, N. Of the members in some anchor's interval, those that most anchors chose."""
    votes = members * ((nearest < distance) & (distance < (1 + INTERVAL) * nearest)).sum(1)
    rank = (votes + torch.rand(votes.shape, device=votes.device)).argsort(descending=True).argsort()
    return (votes > 0) & (rank < SAMPLE_RATIO * members.sum(1, keepdim=True))


def entropy_weights(scales: Tensor, pool: Tensor) -> Tensor:
    """Eq. 17, as shares that sum to 1 over the pool."""
    entropy = (1 + (2 * scales).log()).mean(2)
    return pool * entropy.masked_fill(~pool, -1e4).softmax(1)


def contrast(features: Tensor, weights: tuple[Tensor, Tensor], prototypes: tuple[Tensor, Tensor]) -> Tensor:
    """Eq. 18, one value an image. Both pairs are the positive's and then the negative's."""
    unit = F.normalize(features, dim=2)
    own, other = ((unit * F.normalize(centre, dim=1)[:, None]).sum(2) / TEMPERATURE for centre in prototypes)
    negatives = ((unit @ unit.mT / TEMPERATURE).exp() * weights[1][:, None]).sum(2)
    return (weights[0] * ((other.exp() + negatives).log() - own)).sum(1)


def contrastive_loss(maps: Tensor, logits: Tensor, masks: Tensor) -> Tensor:
    """Where a pixel has no label, as under scribbles and points, only a sure prediction places it."""
    size = (min(GRID, maps.shape[2]), min(GRID, maps.shape[3]))
    with torch.autocast(maps.device.type, enabled=False):
        maps = F.normalize(F.adaptive_avg_pool2d(maps.float(), size), dim=1)
        features = maps.flatten(2).mT
        with torch.no_grad():
            probability = F.adaptive_avg_pool2d(logits.float().sigmoid(), size).flatten(1)
            truth = shrink_labels(masks, maps).flatten(1)
            mirror = torch.where(truth < 0, probability > SURE, truth > 0.5)
            background = torch.where(truth < 0, probability < 1 - SURE, truth <= 0.5)
            positive, negative = _pool_weights(
                features, laplace_scale(maps).flatten(2).mT, mirror, background
            )
            prototypes = (
                _moved(prototype(features, probability), prototype(features, positive)),
                _moved(prototype(features, 1 - probability), prototype(features, negative)),
            )
        return (contrast(features, (positive, negative), prototypes) * background.any(1)).mean()


def _moved(base: Tensor, pooled: Tensor) -> Tensor:
    return MOMENTUM * base + (1 - MOMENTUM) * pooled


def _pool_weights(features: Tensor, scales: Tensor, mirror: Tensor, background: Tensor) -> list[Tensor]:
    def draw(members: Tensor) -> Tensor:
        return torch.multinomial(members + 1e-12, ANCHORS, replacement=True)[..., None]

    anchors = draw(mirror)
    distance = distances(
        features.take_along_dim(anchors, 1), scales.take_along_dim(anchors, 1), features, scales
    )
    to_positive, to_negative = (distance.gather(2, draw(members)) for members in (mirror, background))
    pools = (
        semi_hard(distance, to_negative / (1 + INTERVAL), mirror),  # nearly as far as a negative
        semi_hard(distance, to_positive, background),
    )
    return [entropy_weights(scales, pool) for pool in pools]

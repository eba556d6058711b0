"""`mirror_stream`: a cut DINOv2-S, dual correspondence and a light decoder for the edges."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mirror_perception.engines.protocol import Outlining
from mirror_perception.errors import InputError
from mirror_perception.models.layers import conv_block, resize_like
from mirror_perception.models.losses import imitation_loss, primary_loss
from mirror_perception.models.mirror_stream.backbone import PATCH, WIDTHS, Backbone
from mirror_perception.models.mirror_stream.correspondence import CausalCorrespondence
from mirror_perception.models.streaming import Batch, Losses, StreamingModel

CHANNELS = 64
FIRST_BLOCK_RATE, SLOWEST_RATE = 0.23, 0.01
IMITATION_WEIGHT = 2.0
MIRROR_PRIOR_LOGIT = -2.0
USUAL_BRIGHTNESS = 0.45


class Description(NamedTuple):
    image: Tensor
    last_block: Tensor  # B, width, rows, columns
    features: Tensor  # what the frame buffer keeps


def brighten(frame: Tensor) -> Tensor:
    """Lifts a dim frame by a gamma curve: cameras expose darker than the photos that we learn from."""
    levels = frame.float() / 255
    brightness = levels.mean(dim=(1, 2, 3), keepdim=True).clamp(0.01, USUAL_BRIGHTNESS)
    return 255 * levels ** (math.log(USUAL_BRIGHTNESS) / brightness.log()).clamp(min=0.5)


class EdgeDecoder(nn.Module):
    """Lifts the token grid to half the frame's size, guided by the frame's own edges."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = conv_block(3, 12, stride=2)
        self.medium = conv_block(12, 24, stride=2)
        self.reduce = nn.Conv2d(CHANNELS, 24, 1)
        self.merge_medium = nn.Sequential(conv_block(24, 24), conv_block(24, 12))
        self.merge_fine = conv_block(12, 8)
        self.coarse_map = nn.Conv2d(CHANNELS, 1, 1)
        self.correction = nn.Conv2d(8, 1, 3, padding=1)
        self.coarse_map.bias = nn.Parameter(torch.tensor([MIRROR_PRIOR_LOGIT]))

    def forward(self, image: Tensor, semantics: Tensor) -> Tensor:
        fine = self.fine(image)
        medium = self.medium(fine)
        medium = self.merge_medium(medium + resize_like(self.reduce(semantics), medium))
        fine = self.merge_fine(fine + resize_like(medium, fine))
        return resize_like(self.coarse_map(semantics), fine) + self.correction(fine)


class MirrorStream(StreamingModel):
    name = "mirror_stream"
    outlining = Outlining(min_region_mean=0.68)
    clip_share = 0.25  # a clip costs two more backbone passes than a still

    def __init__(self, rows: int = 12, columns: int = 16, depth: int = 9, backbone: str = "small") -> None:
        super().__init__()
        if backbone not in WIDTHS:
            raise InputError(f"unknown backbone '{backbone}'; choose from {', '.join(WIDTHS)}")
        self.options = {"rows": rows, "columns": columns, "depth": depth, "backbone": backbone}
        self.frame_size = (rows * PATCH, columns * PATCH)
        self.feature_shape = (CHANNELS + 2, rows, columns)
        self.backbone = Backbone(rows, columns, depth, backbone)
        self.taps = (depth // 3, 2 * depth // 3, depth - 1)
        self.tap_norms = nn.ModuleList(nn.LayerNorm(WIDTHS[backbone]) for _ in self.taps)
        self.neck = conv_block(len(self.taps) * WIDTHS[backbone], CHANNELS, 1)
        self.correspondence = CausalCorrespondence(CHANNELS)
        self.decoder = EdgeDecoder()

    def describe(self, frame: Tensor) -> Description:
        image = self.normalise(brighten(frame))
        outputs = self.backbone(image)
        tapped = [norm(outputs[tap]) for tap, norm in zip(self.taps, self.tap_norms, strict=True)]
        grid = torch.cat(tapped, dim=2).mT.unflatten(2, self.backbone.grid)  # B, 3 * width, rows, columns
        features = self.correspondence.describe(self.neck(F.dropout2d(grid, 0.1, self.training)))
        return Description(image, grid[:, -tapped[-1].shape[2] :], features)

    def decode(self, seen: Description, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The final and the intermediate map."""
        fused, intermediate = self.correspondence(seen.features, memory)
        return self.decoder(seen.image, fused), intermediate

    def forward(self, frame: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        seen = self.describe(frame)
        return self.decode(seen, memory)[0], seen.features

    def losses(self, batch: Batch) -> Losses:
        frame, earlier, truth = batch.frames[:, 0], batch.frames[:, 1:], batch.masks[:, :1]
        memory = self.empty_memory(frame)
        if earlier.numel():
            with torch.no_grad():
                memory = self.describe(earlier.flatten(0, 1)).features.unflatten(0, (-1, 2))
        seen = self.describe(frame)
        logits, intermediate = self.decode(seen, memory)
        auxiliary = sum(primary_loss(maps, truth) for maps in (seen.features[:, -2:-1], intermediate))
        imitation = 0.0 if batch.hints is None else imitation_loss(seen.last_block, batch.hints)
        return Losses(primary_loss(logits, truth) + 0.2 * auxiliary, IMITATION_WEIGHT * imitation)

    def load_pretrained(self) -> None:
        self.backbone.load_pretrained()

    def int8_layers(self) -> dict[str, nn.Linear]:
        return {name: layer for name, layer in self.named_modules() if isinstance(layer, nn.Linear)}

    def learning_rate_factor(self, parameter_name: str, backbone_rate: float) -> float:
        """Earlier blocks learn more slowly. Those that would barely learn are frozen, which saves time."""
        path = parameter_name.split(".")
        if path[0] != "backbone":
            return 1.0
        if path[1] != "blocks":
            return 0.0
        factor = backbone_rate * FIRST_BLOCK_RATE ** (1 - (int(path[2]) + 1) / len(self.backbone.blocks))
        return factor if factor > SLOWEST_RATE else 0.0

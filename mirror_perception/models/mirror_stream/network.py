"""`mirror_stream`: a cut DINOv2-S, dual correspondence and a light decoder for the edges."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mirror_perception.models.layers import conv_block, resize_like
from mirror_perception.models.losses import structure_loss
from mirror_perception.models.mirror_stream.backbone import PATCH, WIDTH, Backbone
from mirror_perception.models.mirror_stream.correspondence import CausalCorrespondence
from mirror_perception.models.streaming import Batch, StreamingModel, normalise

CHANNELS = 64
FROZEN_BLOCKS = 3
MIRROR_PRIOR_LOGIT = -2.0
USUAL_BRIGHTNESS = 0.45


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

    def __init__(self, rows: int = 12, columns: int = 16, depth: int = 9) -> None:
        super().__init__()
        self.options = {"rows": rows, "columns": columns, "depth": depth}
        self.frame_size = (rows * PATCH, columns * PATCH)
        self.feature_shape = (CHANNELS + 2, rows, columns)
        self.backbone = Backbone(rows, columns, depth)
        self.taps = (depth // 3, 2 * depth // 3, depth - 1)
        self.tap_norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in self.taps)
        self.neck = conv_block(len(self.taps) * WIDTH, CHANNELS, 1)
        self.correspondence = CausalCorrespondence(CHANNELS)
        self.decoder = EdgeDecoder()

    def describe(self, image: Tensor) -> Tensor:
        outputs = self.backbone(image)
        tapped = [norm(outputs[tap]) for tap, norm in zip(self.taps, self.tap_norms, strict=True)]
        grid = torch.cat(tapped, dim=2).mT.unflatten(2, self.backbone.grid)  # B, 3 * 384, rows, columns
        return self.correspondence.describe(self.neck(F.dropout2d(grid, 0.1, self.training)))

    def predict(self, frame: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        image = normalise(brighten(frame))
        features = self.describe(image)
        fused, intermediate = self.correspondence(features, memory)
        return self.decoder(image, fused), features, intermediate

    def forward(self, frame: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.predict(frame, memory)[:2]

    def losses(self, batch: Batch) -> Tensor:
        frame, earlier = batch.frames[:, 0], batch.frames[:, 1:]
        memory = self.empty_memory(frame)
        if earlier.numel():
            with torch.no_grad():
                memory = self.describe(normalise(brighten(earlier.flatten(0, 1)))).unflatten(0, (-1, 2))
        logits, features, intermediate = self.predict(frame, memory)
        truth = F.adaptive_avg_pool2d(batch.masks[:, :1], (logits.shape[2], logits.shape[3]))
        coarse_truth = F.adaptive_avg_pool2d(truth, self.backbone.grid)
        coarse_maps = (features[:, -2:-1], intermediate)
        auxiliary = sum(structure_loss(maps.float(), coarse_truth) for maps in coarse_maps)
        return structure_loss(logits.float(), truth) + 0.2 * auxiliary

    def load_pretrained(self) -> None:
        self.backbone.load_pretrained()

    def int8_layers(self) -> dict[str, nn.Linear]:
        return {name: layer for name, layer in self.named_modules() if isinstance(layer, nn.Linear)}

    def learning_rate_factor(self, parameter_name: str) -> float:
        path = parameter_name.split(".")
        if path[0] != "backbone":
            return 1.0
        if path[1] != "blocks" or int(path[2]) < FROZEN_BLOCKS:
            return 0.0
        return 0.025 * 0.85 ** (len(self.backbone.blocks) - 1 - int(path[2]))

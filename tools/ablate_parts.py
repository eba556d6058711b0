"""Trains mirror_stream afresh with one of MirrorSAM's parts, and logs its scores in OUT/log.jsonl.

python tools/ablate_parts.py none|hmde|dtc|sppc SEED OUT --train DATASET... --val DATASET...
"""

import argparse
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from mirror_perception.models.layers import conv_block
from mirror_perception.models.mirror_sam.contrast import contrastive_loss
from mirror_perception.models.mirror_sam.depth import calibration_loss
from mirror_perception.models.mirror_sam.experts import DirectionExperts
from mirror_perception.models.mirror_sam.network import CONTRAST_WEIGHT, EXPERT_WEIGHT
from mirror_perception.models.mirror_stream.backbone import WIDTHS
from mirror_perception.models.mirror_stream.network import CHANNELS, MirrorStream
from mirror_perception.models.streaming import Batch, Losses
from mirror_perception.training.loop import Trainer
from mirror_perception.training.processes import joined
from mirror_perception.training.recipe import Recipe

STEPS = 300
ADAPTED_BLOCKS = (3, 5, 7)
RANK = 32


class WithPart(MirrorStream):
    def __init__(self, part: str) -> None:
        super().__init__()
        self.part, self.learns_depth = part, part == "dtc"
        self.penalties: list[Tensor | float] = []
        self.depth_head = nn.Sequential(conv_block(CHANNELS, CHANNELS), nn.Conv2d(CHANNELS, 1, 1))
        self.adapters = nn.ModuleList(DirectionExperts(WIDTHS["small"], RANK) for _ in ADAPTED_BLOCKS)
        self.decoder.register_forward_hook(self._keep)
        if part == "hmde":
            for index, adapter in zip(ADAPTED_BLOCKS, self.adapters, strict=True):
                self.backbone.blocks[index].register_forward_hook(partial(self._adapt, adapter))

    def _keep(self, _: nn.Module, inputs: tuple[Tensor, Tensor], logits: Tensor) -> None:
        self.semantics, self.logits = inputs[1], logits

    def _adapt(self, adapter: nn.Module, _: nn.Module, __: object, tokens: Tensor) -> Tensor:
        adapted, penalty = adapter(tokens[:, 1:].unflatten(1, self.backbone.grid))
        self.penalties = [*self.penalties, penalty][-len(ADAPTED_BLOCKS) :]
        return torch.cat([tokens[:, :1], adapted.flatten(1, 2)], dim=1)

    def losses(self, batch: Batch) -> Losses:
        masks, truth = super().losses(batch).masks, batch.masks[:, :1]
        if self.part == "sppc":
            return Losses(masks, CONTRAST_WEIGHT * contrastive_loss(self.semantics, self.logits, truth))
        if batch.depths is not None:
            depth = nn.functional.interpolate(self.depth_head(self.semantics), self.logits.shape[2:])
            return Losses(masks, calibration_loss(self.logits, depth, truth, batch.depths))
        return Losses(masks, EXPERT_WEIGHT * sum(self.penalties) / len(ADAPTED_BLOCKS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["none", "hmde", "dtc", "sppc"])
    parser.add_argument("seed", type=int)
    parser.add_argument("out", type=Path)
    for flag in ("--train", "--val"):
        parser.add_argument(flag, nargs="+", required=True)
    given = parser.parse_args()
    torch.manual_seed(given.seed)
    model = WithPart(given.part)
    model.load_pretrained()
    recipe = Recipe(given.train, given.val, STEPS, learning_rate=1.2e-3, composites=0.3, seed=given.seed)
    with joined() as processes:
        Trainer(model, recipe, given.out, processes).run(0, lambda *_: None)

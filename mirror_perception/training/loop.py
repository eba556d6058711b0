"""The training loop."""

import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mirror_perception.detection.detector import Detector
from mirror_perception.engines.torch_engine import TorchEngine
from mirror_perception.evaluation.datasets import read_dataset
from mirror_perception.evaluation.scoring import score
from mirror_perception.models.streaming import Batch, StreamingModel
from mirror_perception.training.checkpoint import FILE_NAME, save_checkpoint
from mirror_perception.training.samples import Draw, Examples

WARM_UP_SHARE = 0.04
MEMORY_EVERY = 5  # steps; a clip costs two more backbone passes than a still
SAVE_EVERY_S = 120


@dataclass(frozen=True)
class Recipe:
    datasets: list[str]
    validation: list[str]
    steps: int
    batch_size: int
    learning_rate: float
    composites: float
    validate_every: int
    seed: int


class Trainer:
    def __init__(self, model: StreamingModel, recipe: Recipe, folder: Path) -> None:
        self.recipe, self.folder = recipe, folder
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.model = model.to(self.device)
        self.validation = {path: read_dataset(Path(path)) for path in recipe.validation}
        datasets = [read_dataset(Path(path)) for path in recipe.datasets]
        self.examples = Examples(datasets, model.frame_size, recipe.composites)
        self.difficulty = torch.tensor(np.where(self.examples.has_mirror, 1.0, 0.15))
        self.optimizer = _optimizer(model)
        self.step = 0

    def restore(self, run: dict[str, Any]) -> None:
        self.step, self.difficulty = run["step"], run["difficulty"]
        self.optimizer.load_state_dict(run["optimizer"])

    def run(self, workers: int, on_step: Callable[[int, float], None]) -> None:
        loader = torch.utils.data.DataLoader(
            self.examples, batch_size=None, sampler=self._draws(), num_workers=workers
        )
        losses, saved_at = [], time.monotonic()
        for draw, batch in loader:
            losses.append(self._learn(draw, batch.to(self.device)))
            on_step(self.step, losses[-1])
            reporting = self.step % self.recipe.validate_every == 0 or self.step == self.recipe.steps
            if reporting or time.monotonic() - saved_at > SAVE_EVERY_S:
                self._save()
                saved_at = time.monotonic()
            if reporting:
                self._report(float(np.mean(losses)))
                losses.clear()

    def _draws(self) -> Iterator[Draw]:
        for step in range(self.step, self.recipe.steps):
            rng = np.random.default_rng((self.recipe.seed, step))
            chosen = self.examples.choose(rng, self.recipe.batch_size, self.difficulty.numpy())
            yield Draw((self.recipe.seed, step, 1), chosen, step % MEMORY_EVERY == 0)

    def _learn(self, draw: Draw, batch: Batch) -> float:
        progress = (self.step + 0.5) / self.recipe.steps
        schedule = min(progress / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * progress)) / 2
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.learning_rate * schedule * group["factor"]
        self.model.train()
        mixed = self.device.type == "cuda" and torch.cuda.is_bf16_supported()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=mixed):
            losses = self.model.losses(batch)
        self.optimizer.zero_grad()
        losses.mean().backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        # A crop that lost its mirror, or a pasted one, says nothing about the frame itself.
        typical = (batch.masks[:, 0] > 0).flatten(1).any(1).cpu().numpy() == self.examples.has_mirror[
            draw.examples
        ]
        for example, loss in zip(
            np.array(draw.examples)[typical], losses.detach().cpu()[typical], strict=True
        ):
            self.difficulty[example] = (self.difficulty[example] + loss) / 2
        self.step += 1
        return losses.mean().item()

    def _save(self) -> None:
        run = {
            "recipe": asdict(self.recipe),
            "step": self.step,
            "difficulty": self.difficulty,
            "optimizer": self.optimizer.state_dict(),
        }
        save_checkpoint(self.folder / FILE_NAME, self.model, run)

    def _report(self, loss: float) -> None:
        detector = Detector(TorchEngine(self.model))
        scores = {path: score(detector, clips) for path, clips in self.validation.items()}
        with (self.folder / "log.jsonl").open("a") as log:
            print(json.dumps({"step": self.step, "loss": loss, "validation": scores}), file=log)


def _optimizer(model: StreamingModel) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for name, parameter in model.named_parameters():
        factor = model.learning_rate_factor(name)
        parameter.requires_grad_(factor > 0)
        if factor:
            groups.setdefault((factor, 0.05 if parameter.ndim > 1 else 0.0), []).append(parameter)
    return torch.optim.AdamW(
        [
            {"params": parameters, "factor": factor, "weight_decay": decay}
            for (factor, decay), parameters in groups.items()
        ],
        fused=True,
    )

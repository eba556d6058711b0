"""The training loop."""

import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mirror_perception.detection.detector import Detector
from mirror_perception.engines.torch_engine import TorchEngine
from mirror_perception.errors import BackendError, InputError
from mirror_perception.evaluation.datasets import Clip, read_dataset, read_unlabelled
from mirror_perception.evaluation.scoring import score
from mirror_perception.models.streaming import Batch, StreamingModel
from mirror_perception.training.checkpoint import FILE_NAME, save_checkpoint
from mirror_perception.training.depth_labels import with_estimated_depth
from mirror_perception.training.processes import Processes
from mirror_perception.training.recipe import Recipe
from mirror_perception.training.samples import Draw, Examples
from mirror_perception.training.shots import MIRROR_FREE, Shots
from mirror_perception.training.sources import load_trained
from mirror_perception.training.teaching import Teacher

SAVE_EVERY_S = 120
DEPTH_FOLDER = "estimated_depth"


class Trainer:
    def __init__(self, model: StreamingModel, recipe: Recipe, folder: Path, processes: Processes) -> None:
        if recipe.batch_size % processes.count:
            raise InputError(
                f"a batch of {recipe.batch_size} does not split over {processes.count} processes"
            )
        self.recipe, self.folder, self.processes, self.device = recipe, folder, processes, processes.device
        self.model = model.to(self.device)
        self.validation = {path: read_dataset(Path(path)) for path in recipe.validation}
        for frame in (f for clips in self.validation.values() for clip in clips for f in clip if f.mask):
            frame.read()
        self.teacher = None
        if recipe.teacher:
            self.teacher = Teacher(load_trained(recipe.teacher).to(self.device), model.frame_size)
        datasets = [self._with_depth(read_dataset(Path(path))) for path in recipe.datasets]
        datasets += [read_unlabelled(Path(path)) for path in recipe.unlabelled]
        shots = Shots(datasets, recipe.supervision, model.learns_depth, with_unlabelled=bool(self.teacher))
        size = self.teacher.model.frame_size if self.teacher else model.frame_size
        self.examples = Examples(shots, size, recipe.composites, recipe.mirror_share, recipe.unlabelled_share)
        self.steps = math.ceil(recipe.epochs * len(shots.kinds) / recipe.batch_size) or recipe.steps
        self.difficulty = torch.tensor(np.where(shots.kinds == MIRROR_FREE, 0.15, 1.0))
        self.optimizer = _optimizer(model, recipe)
        self.step = 0

    def restore(self, run: dict[str, Any]) -> None:
        if len(run["difficulty"]) != len(self.difficulty):
            raise InputError(
                f"the data sets have changed since {self.folder} was started; choose another --out"
            )
        self.step, self.difficulty = run["step"], run["difficulty"]
        self.optimizer.load_state_dict(run["optimizer"])

    def run(self, workers: int, on_step: Callable[[int, float], None]) -> None:
        loader = torch.utils.data.DataLoader(
            self.examples,
            batch_size=None,
            sampler=self._draws(),
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,  # any other copies the kept frames
            pin_memory=self.device.type == "cuda",
        )
        losses, saved_at = [], time.monotonic()
        for draw, batch in loader:
            losses.append(self._learn(draw, batch.to(self.device)))
            on_step(self.step, losses[-1])
            if self.processes.rank:
                continue
            reporting = self.step % self.recipe.validate_every == 0 or self.step == self.steps
            if reporting or time.monotonic() - saved_at > SAVE_EVERY_S:
                self._save()
                saved_at = time.monotonic()
            if reporting:
                self._report(float(np.mean(losses)))
                losses.clear()

    def _with_depth(self, clips: list[Clip]) -> list[Clip]:
        if not self.recipe.depth_model:
            return clips
        if not self.model.learns_depth:
            raise InputError(f"{self.model.name} does not learn from depth; leave out --depth-model")
        return with_estimated_depth(clips, self.recipe.depth_model, self.folder / DEPTH_FOLDER, self.device)

    def _draws(self) -> Iterator[Draw]:
        recipe, rank = self.recipe, self.processes.rank
        for step in range(self.step, self.steps):
            rng = np.random.default_rng((recipe.seed, step, rank))
            difficulty = self.difficulty.numpy() if recipe.mining else None
            chosen = self.examples.choose(rng, recipe.batch_size // self.processes.count, difficulty)
            yield Draw(
                (recipe.seed, step, rank, 1), chosen, step * self.model.clip_share % 1 < self.model.clip_share
            )

    def _learn(self, draw: Draw, batch: Batch) -> float:
        progress = (self.step + 0.5) / self.steps
        schedule = min(progress / self.recipe.warm_up_share, 1) * (1 + math.cos(math.pi * progress)) / 2
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.learning_rate * schedule * group["factor"]
        shows_mirror = (batch.masks[:, 0] > 0).flatten(1).any(1)
        self.model.train()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=_has_bf16(self.device)):
            losses = self.model.losses(self.teacher.teach(batch) if self.teacher else batch)
        self.optimizer.zero_grad()
        losses.total.backward()
        self.processes.average_gradients(self.model)
        if not torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0).isfinite():
            raise BackendError(f"training diverged at step {self.step}; lower --learning-rate")
        self.optimizer.step()
        # A crop that lost its mirror, or a pasted one, says nothing about the frame itself.
        typical = shows_mirror.cpu() == torch.from_numpy(self.examples.has_mirror[draw.examples])
        seen = torch.tensor(draw.examples)[typical]
        self.difficulty[seen] = (self.difficulty[seen] + losses.masks.detach().cpu()[typical]) / 2
        self.step += 1
        return losses.total.item()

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


def _has_bf16(device: torch.device) -> bool:
    """In hardware: emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _optimizer(model: StreamingModel, recipe: Recipe) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for name, parameter in model.named_parameters():
        factor = model.learning_rate_factor(name, recipe.backbone_rate)
        parameter.requires_grad_(factor > 0)
        if factor:
            decay = recipe.weight_decay if parameter.ndim > 1 else 0.0
            groups.setdefault((factor, decay), []).append(parameter)
    return (torch.optim.AdamW if recipe.decoupled_decay else torch.optim.Adam)(
        [
            {"params": parameters, "factor": factor, "weight_decay": decay}
            for (factor, decay), parameters in groups.items()
        ],
        fused=True,
    )

"""Draws training batches: which frames, seen how."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from mirror_perception.evaluation.datasets import Clip
from mirror_perception.files import read_rgb
from mirror_perception.models.streaming import Batch
from mirror_perception.training.augmentation import Viewpoint, degrade, recolour
from mirror_perception.training.compositing import paste_mirror, paste_picture, picture_face
from mirror_perception.training.transplanting import transplant, whole_mirror

MIRROR_SHARE = 0.5
TRANSPLANT_SHARE = 0.65
UNLABELLED = -1.0


@dataclass(frozen=True)
class Draw:
    seed: tuple[int, ...]
    examples: list[int]
    with_memory: bool


class Examples(torch.utils.data.Dataset):
    """The labelled frames of several data sets. Reading each one first finds faults before training."""

    def __init__(self, datasets: list[list[Clip]], size: tuple[int, int], composites: float) -> None:
        self.size, self.composites = size, composites
        self.keyframes = [
            (clip, index)
            for clips in datasets
            for clip in clips
            for index, frame in enumerate(clip)
            if frame.mask
        ]
        self.has_mirror = np.array([clip[index].read()[1].any() for clip, index in self.keyframes])
        # A frame from a data set with few of its kind counts for a little more.
        sources = [n for n, clips in enumerate(datasets) for clip in clips for f in clip if f.mask]
        kinds = 2 * np.array(sources) + self.has_mirror
        self.rarity = np.bincount(kinds)[kinds] ** -0.25

    def choose(self, rng: Generator, count: int, difficulty: NDArray) -> list[int]:
        """Half show a mirror. Both halves favour the frames that the model gets wrong."""
        weights = self.rarity * (0.2 + np.minimum(difficulty / np.where(self.has_mirror, 1.5, 0.4), 1))
        for group, share in ((self.has_mirror, MIRROR_SHARE), (~self.has_mirror, 1 - MIRROR_SHARE)):
            weights[group] *= share / max(weights[group].sum(), 1e-9)
        return rng.choice(len(weights), count, p=weights / weights.sum()).tolist()

    def typical_frames(self, count: int) -> Iterator[torch.Tensor]:
        rng = np.random.default_rng(0)
        for example in self.choose(rng, count, np.zeros(len(self.keyframes))):
            yield torch.from_numpy(self._sample(example, False, rng)[0][0])

    def __getitem__(self, draw: Draw) -> tuple[Draw, Batch]:
        rng = np.random.default_rng(draw.seed)
        samples = [self._sample(example, draw.with_memory, rng) for example in draw.examples]
        frames, masks = (torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True))
        return draw, Batch(frames, masks)

    def _sample(self, example: int, with_memory: bool, rng: Generator) -> tuple[NDArray, NDArray]:
        clip, index = self.keyframes[example]
        shots = [clip[index].read()]
        if len(clip) == 1 and not self.has_mirror[example] and rng.random() < self.composites:
            shots = [self._composite(*shots[0], rng)]
        viewpoints = [Viewpoint.random(rng)]
        if with_memory:
            # A still becomes a clip by moving the window; the older view is often the wider one.
            viewpoints += [
                viewpoints[0].moved(rng, rng.choice([0.005, 0.03, 0.1])),
                viewpoints[0].moved(rng, 0.15, zoom_out=rng.uniform(0.9, 2)),
            ]
            # Neighbours in a sparse clip are far apart, so the frame itself often plays "previous".
            for offset in (rng.choice([-1, 0, 0, 1]), rng.integers(-12, 13)):
                other = int(np.clip(index + offset, 0, len(clip) - 1))
                shots.append(shots[0] if other == index else _read(clip, other))
        pairs = list(zip(viewpoints, shots, strict=True))
        frames = recolour(np.stack([view.look(rgb, self.size) for view, (rgb, _) in pairs]), rng)
        masks = [view.look(mask.astype(np.float32), self.size) for view, (_, mask) in pairs]
        return np.stack([degrade(frame, rng) for frame in frames]), np.stack(masks)

    def _composite(self, rgb: NDArray, mask: NDArray, rng: Generator) -> tuple[NDArray, NDArray]:
        def any_frame(among: NDArray) -> tuple[NDArray, NDArray]:
            clip, index = self.keyframes[rng.choice(np.flatnonzero(among))]
            return clip[index].read()

        other = any_frame(~self.has_mirror)[0]
        if self.has_mirror.any() and rng.random() < TRANSPLANT_SHARE:
            donors = (whole_mirror(*any_frame(self.has_mirror), rng) for _ in range(4))
            if donor := next(filter(None, donors), None):
                if rng.random() < 0.3:  # first a patch with the same cut edge and no mirror in it
                    rgb, mask = transplant(rgb, mask, donor.showing(other, rng), rng)
                if rng.random() < 0.45:
                    donor = donor.framing(picture_face(rgb, other, rng))
                return transplant(rgb, mask, donor, rng)
        return (paste_mirror if rng.random() < 0.5 else paste_picture)(rgb, mask, other, rng)


def _read(clip: Clip, index: int) -> tuple[NDArray, NDArray]:
    if clip[index].mask:
        return clip[index].read()
    rgb = read_rgb(clip[index].image)
    return rgb, np.full(rgb.shape[:2], UNLABELLED)

"""Draws training batches: which frames, seen how."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from mirror_perception.models.streaming import Batch
from mirror_perception.training.augmentation import Viewpoint, degrade, recolour, shake
from mirror_perception.training.compositing import paste_mirror, paste_picture, picture_face
from mirror_perception.training.shots import MIRROR, MIRROR_FREE, Shot, Shots
from mirror_perception.training.transplanting import transplant, whole_mirror

HARD_LOSSES = np.array([0.4, 1.5, 1.5])
TRANSPLANT_SHARE = 0.65
SHAKEN_SHARE = 0.3


@dataclass(frozen=True)
class Draw:
    seed: tuple[int, ...]
    examples: list[int]
    with_memory: bool


class Examples(torch.utils.data.Dataset):
    def __init__(
        self,
        shots: Shots,
        size: tuple[int, int],
        composites: float,
        mirror_share: float = 0.5,
        unlabelled_share: float = 0.0,
    ) -> None:
        self.shots, self.size, self.composites = shots, size, composites
        labelled = (1 - unlabelled_share) * np.array([1 - mirror_share, mirror_share])
        self.shares = np.append(labelled, unlabelled_share)  # by kind
        self.has_mirror = shots.kinds == MIRROR
        # A frame from a data set with few of its kind counts for a little more.
        groups = len(self.shares) * shots.sources + shots.kinds
        self.rarity = np.bincount(groups)[groups] ** -0.25

    def choose(self, rng: Generator, count: int, difficulty: NDArray | None) -> list[int]:
        """Each kind gets its share, and favours its hard frames. With no difficulty, all count alike."""
        kinds = self.shots.kinds
        if difficulty is None:
            return rng.integers(len(kinds), size=count).tolist()
        weights = self.rarity * (0.2 + np.minimum(difficulty / HARD_LOSSES[kinds], 1))
        weights *= self.shares[kinds] / np.bincount(kinds, weights)[kinds]
        return rng.choice(len(weights), count, p=weights / weights.sum()).tolist()

    def typical_frames(self, count: int) -> Iterator[torch.Tensor]:
        rng = np.random.default_rng(0)
        for example in self.choose(rng, count, np.zeros(len(self.rarity))):
            yield torch.from_numpy(self._sample(example, False, rng)[0][0])

    def __getitem__(self, draw: Draw) -> tuple[Draw, Batch]:
        rng = np.random.default_rng(draw.seed)
        samples = [self._sample(example, draw.with_memory, rng) for example in draw.examples]
        frames, masks, depths = zip(*samples, strict=True)
        batch = Batch(torch.from_numpy(np.stack(frames)), torch.from_numpy(np.stack(masks)))
        if all(depth is None for depth in depths):
            return draw, batch
        known = [np.zeros(self.size, np.float32) if depth is None else depth for depth in depths]
        return draw, batch._replace(depths=torch.from_numpy(np.stack(known)[:, None]))

    def _sample(
        self, example: int, with_memory: bool, rng: Generator
    ) -> tuple[NDArray, NDArray, NDArray | None]:
        clip, index = self.shots.places[example]
        shot = self.shots.read(clip[index])
        if (
            len(clip) == 1
            and shot.is_whole
            and not self.has_mirror[example]
            and rng.random() < self.composites
        ):
            shot = Shot(*self._composite(shot.rgb, rng))
        view = Viewpoint.random(rng)
        pairs = [(view, shot)]
        if with_memory:
            # A still becomes a clip by moving the window; the older view is often the wider one.
            views = (
                view.moved(rng, float(rng.choice([0.005, 0.03, 0.1]))),
                view.moved(rng, 0.15, rng.uniform(0.9, 2)),
            )
            # Neighbours in a sparse clip are far apart, so the frame itself often plays "previous".
            previous = np.clip(index + rng.choice([-1, -1, 0, 1]), 0, len(clip) - 1)
            for moved, other in zip(views, (previous, rng.integers(len(clip))), strict=True):
                pairs.append((moved, shot if other == index else self.shots.read(clip[other])))
        frames = recolour([view.look(seen.rgb, self.size) for view, seen in pairs], rng)
        if with_memory and rng.random() < SHAKEN_SHARE:
            frames[0] = shake(frames[0], rng)  # a reason to trust the earlier frames
        masks = [self._labels(view, seen) for view, seen in pairs]
        depth = None if shot.depth_m is None else np.nan_to_num(view.look(shot.depth_m, self.size))
        return np.stack([degrade(frame, rng) for frame in frames]), np.stack(masks), depth

    def _labels(self, view: Viewpoint, shot: Shot) -> NDArray:
        if shot.labels is None:
            return np.full(self.size, -1, np.float32)
        mirror = view.look((shot.labels > 0).astype(np.float32), self.size)
        if shot.is_whole:
            return mirror
        known = view.look((shot.labels >= 0).astype(np.float32), self.size)
        return np.where(known > 0.1, np.minimum(mirror / np.maximum(known, 0.1), 1), np.float32(-1))

    def _composite(self, rgb: NDArray, rng: Generator) -> tuple[NDArray, NDArray]:
        def any_shot(kind: int) -> Shot:
            clip, index = self.shots.places[rng.choice(np.flatnonzero(self.shots.kinds == kind))]
            return self.shots.read(clip[index])

        other, mask = any_shot(MIRROR_FREE).rgb, np.zeros(rgb.shape[:2], bool)
        if self.has_mirror.any() and rng.random() < TRANSPLANT_SHARE:
            candidates = (any_shot(MIRROR) for _ in range(4))
            donors = (
                whole_mirror(shot.rgb, np.asarray(shot.labels), rng) for shot in candidates if shot.is_whole
            )
            if donor := next(filter(None, donors), None):
                if rng.random() < 0.3:  # first a patch with the same cut edge and no mirror in it
                    rgb, mask = transplant(rgb, mask, donor.showing(other, rng), rng)
                if rng.random() < 0.45:
                    donor = donor.framing(picture_face(rgb, other, rng))
                return transplant(rgb, mask, donor, rng)
        return (paste_mirror if rng.random() < 0.5 else paste_picture)(rgb, mask, other, rng)

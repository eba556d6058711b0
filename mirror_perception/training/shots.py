"""The frames that a run trains on. Reading each one first finds faults before training."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.evaluation.datasets import Clip, Frame
from mirror_perception.files import read_depth_m, read_rgb
from mirror_perception.training.recipe import Supervision
from mirror_perception.training.weak_labels import thin

MIRROR_FREE, MIRROR, UNLABELLED = range(3)
KEPT_BYTES = 4 << 30


class Shot(NamedTuple):
    rgb: NDArray
    labels: NDArray | None  # a boolean mask, or int8 strokes with -1 where unlabelled
    depth_m: NDArray | None = None

    @property
    def is_whole(self) -> bool:
        return self.labels is not None and self.labels.dtype == bool


class Shots:
    def __init__(
        self,
        datasets: list[list[Clip]],
        supervision: Supervision = "masks",
        with_depth: bool = False,
        with_unlabelled: bool = False,
    ) -> None:
        self._supervision, self._with_depth = supervision, with_depth
        self._kept: dict[Frame, Shot] = {}  # forked loaders share these pages
        found = [
            (source, (clip, index))
            for source, clips in enumerate(datasets)
            for clip in clips
            for index, frame in enumerate(clip)
            if frame.mask or with_unlabelled
        ]
        self.sources = np.array([source for source, _ in found])
        self.places = [place for _, place in found]
        self._room = KEPT_BYTES
        with ThreadPoolExecutor() as pool:
            self.kinds = np.array(list(pool.map(self._survey, (clip[index] for clip, index in self.places))))

    def read(self, frame: Frame) -> Shot:
        if frame in self._kept:
            return self._kept[frame]
        if frame.mask is None:
            return Shot(read_rgb(frame.image), None)
        rgb, labels = frame.read(strokes=True)
        if self._supervision != "masks" and labels.dtype == bool:
            # The same marks every time, or a long run would come to see the whole mask.
            labels = thin(labels, self._supervision, np.random.default_rng(list(frame.image.name.encode())))
        if not (self._with_depth and frame.depth):
            return Shot(rgb, labels)
        depth_m = cv2.resize(read_depth_m(frame.depth), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        return Shot(rgb, labels, depth_m)

    def _survey(self, frame: Frame) -> int:
        shot = self.read(frame)
        self._room -= sum(part.nbytes for part in shot if part is not None)
        if self._room > 0:
            self._kept[frame] = shot
        if shot.labels is None:
            return UNLABELLED
        return MIRROR if (shot.labels > 0).any() else MIRROR_FREE

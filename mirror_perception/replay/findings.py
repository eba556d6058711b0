"""What a replay notices for its report, in bounded memory."""

import heapq
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.detection.overlay import overlay
from mirror_perception.errors import InputError
from mirror_perception.evaluation.metrics import Scores, iou
from mirror_perception.geometry.mirror_map import Mirror, State
from mirror_perception.geometry.observation import Observation, suspected_cells
from mirror_perception.geometry.silhouette import silhouettes
from mirror_perception.geometry.wall import Wall
from mirror_perception.pipeline import Pipeline
from mirror_perception.relay.health import Problem

TIMELINE_POINTS = 600
WORST_FRAMES = 6
MAX_PORTRAITS = 60
MAX_WITHDRAWN = 20
PORTRAIT_EVERY_S = 0.5
THUMBNAIL_WIDTH = 360
MIN_GAP_S = 0.5


@dataclass(order=True)
class Snap:
    rank: float
    at_s: float
    rgb: NDArray = field(compare=False)
    caption: str = field(compare=False, default="")


@dataclass
class Sighted:
    """A mirror as it last stood."""

    mirror: Mirror
    wall: Wall
    stands: bool = True
    portrait: Snap | None = None


@dataclass
class Incident:
    message: str
    first_s: float
    last_s: float


class Findings:
    def __init__(self, pipeline: Pipeline, scoring: bool) -> None:
        self._pipeline = pipeline
        self.scores = Scores() if scoring else None
        self.frames = self.frames_with_mirror = 0
        self.timeline: list[tuple[float, float]] = []  # seconds, the most of the frame marked
        self.worst: list[Snap] = []
        self.mirrors: dict[tuple[int, int], Sighted] = {}  # by resets so far, and id
        self.refuted: set[tuple[int, int]] = set()
        self.incidents: dict[str, Incident] = {}
        self._stride = 1
        self._last: tuple[float, NDArray] | None = None
        self._usual_gap_s: float | None = None
        self._portrayed_s = -np.inf

    def add_problems(self, problems: dict[str, Problem], now_s: float) -> None:
        for key, problem in problems.items():
            self.incidents.setdefault(key, Incident(problem.message, now_s, now_s)).last_s = now_s

    def add_mirrors(self, resets: int) -> None:
        known = self._pipeline.mirrors
        self.refuted |= {(resets, mirror.id) for mirror in known.all_mirrors if mirror.state is State.REFUTED}
        for earlier in self.mirrors.values():
            earlier.stands = False
        for mirror, wall in zip(known.snapshot.mirrors, known.snapshot.walls, strict=True):
            earlier_portrait = (
                self.mirrors[key].portrait if (key := (resets, mirror.id)) in self.mirrors else None
            )
            self.mirrors[key] = Sighted(mirror, wall, True, earlier_portrait)
        for key in [key for key, item in self.mirrors.items() if not item.stands][:-MAX_WITHDRAWN]:
            del self.mirrors[key]

    def add_frame(self, seen: Observation, truth: NDArray | None, now_s: float) -> None:
        marked = seen.detection.probability > seen.detection.threshold
        self._extend_timeline(now_s, float(marked.mean()))
        small = cv2.resize(marked.view(np.uint8), (64, 48), interpolation=cv2.INTER_NEAREST)
        if self.scores:
            self._score(self.scores, seen, truth, now_s)
        elif self._last and (change := float(np.mean(small != self._last[1]))):
            self._rank(seen, change, now_s, f"{change:.0%} of the mask changed")
        if self._last:
            self._check_gap(now_s - self._last[0], now_s)
        self._last = now_s, small
        if now_s - self._portrayed_s >= PORTRAIT_EVERY_S:
            self._portray(seen, now_s)

    def _extend_timeline(self, now_s: float, share: float) -> None:
        if self.frames % self._stride == 0:
            self.timeline.append((now_s, 0.0))
        self.timeline[-1] = self.timeline[-1][0], max(self.timeline[-1][1], share)
        self.frames += 1
        self.frames_with_mirror += share > 0.01
        if self.frames == TIMELINE_POINTS * self._stride:
            pairs = zip(self.timeline[::2], self.timeline[1::2], strict=True)
            self.timeline = [(first[0], max(first[1], second[1])) for first, second in pairs]
            self._stride *= 2

    def _score(self, scores: Scores, seen: Observation, truth: NDArray | None, now_s: float) -> None:
        if truth is not None and truth.shape != seen.detection.size:
            raise InputError(
                f"the true mask at {now_s:.1f} s is {truth.shape[1]}x{truth.shape[0]}, unlike its frame"
            )
        scores.add(seen.detection, truth)
        if truth is not None and (wrong := float(np.mean((seen.detection.mask > 0) != truth))):
            caption = f"{wrong:.1%} of pixels wrong, IoU {iou(seen.detection.mask > 0, truth):.2f}"
            self._rank(seen, wrong, now_s, caption)

    def _rank(self, seen: Observation, badness: float, now_s: float, caption: str) -> None:
        if len(self.worst) < WORST_FRAMES or badness > self.worst[0].rank:
            heapq.heappush(self.worst, Snap(badness, now_s, _thumbnail(seen), caption))
            if len(self.worst) > WORST_FRAMES:
                heapq.heappop(self.worst)

    def _check_gap(self, gap_s: float, now_s: float) -> None:
        usual_s = self._usual_gap_s or gap_s
        if gap_s > max(MIN_GAP_S, 3 * usual_s):
            message = f"gaps between colour frames, the first of {gap_s:.1f} s"
            self.incidents.setdefault("gaps", Incident(message, now_s - gap_s, now_s)).last_s = now_s
        else:
            self._usual_gap_s = 0.9 * usual_s + 0.1 * gap_s

    def _portray(self, seen: Observation, now_s: float) -> None:
        """Keep the view in which each mirror fills nearest to a quarter of the frame."""
        self._portrayed_s = now_s
        grid = seen.camera.coarse()
        standing = {item.wall: item for item in self.mirrors.values() if item.stands}
        has_room = sum(item.portrait is not None for item in self.mirrors.values()) < MAX_PORTRAITS
        marked = suspected_cells(seen.detection, grid)
        for wall, window, cover in silhouettes(list(standing), grid, seen.world_from_camera):
            share = np.count_nonzero(cover & marked[window]) / marked.size
            rank, item = -abs(share - 0.25), standing[wall]
            if share and (rank > item.portrait.rank if item.portrait else has_room):
                item.portrait = Snap(rank, now_s, _thumbnail(seen))


def _thumbnail(seen: Observation) -> NDArray:
    height, width = seen.detection.size
    scale = THUMBNAIL_WIDTH / max(width, height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return overlay(
        cv2.resize(seen.colour.pixels, size),
        cv2.resize(seen.detection.mask, size, interpolation=cv2.INTER_NEAREST),
    )

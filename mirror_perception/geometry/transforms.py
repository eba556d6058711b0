"""Rigid transforms as 4x4 matrices, and the tree that /tf describes."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

HISTORY_S = 10.0
MAX_SAMPLES = 4000
MAX_FRAMES = 1000
MAX_SETTLED = 256
IDENTITY = np.eye(4)

Pose = tuple[float, ...]  # x, y, z, then the quaternion's x, y, z, w


def move(transform: NDArray, points: NDArray) -> NDArray:
    if points.ndim == 3:  # an image of points, where OpenCV is several times faster
        return cv2.transform(points, transform[:3])
    return turn(transform, points) + transform[:3, 3].astype(points.dtype)


def turn(transform: NDArray, directions: NDArray) -> NDArray:
    rotation = np.ascontiguousarray(transform[:3, :3].T, directions.dtype)
    return (directions.reshape(-1, 3) @ rotation).reshape(directions.shape)


def invert(transform: NDArray) -> NDArray:
    (a, b, c, x), (d, e, f, y), (g, h, i, z), _ = transform.tolist()
    # In plain floats: numpy's solver costs more, and hands the GIL to other threads.
    rows = [[p, q, r, -(p * x + q * y + r * z)] for p, q, r in ((a, d, g), (b, e, h), (c, f, i))]
    return np.array([*rows, [0, 0, 0, 1]])


def separation(first: NDArray, second: NDArray) -> tuple[float, float]:
    """In metres and radians."""
    cosine = (float(np.vdot(first[:3, :3], second[:3, :3])) - 1) / 2
    return math.dist(first[:3, 3], second[:3, 3]), math.acos(max(-1.0, min(1.0, cosine)))


def to_matrix(pose: Sequence[float]) -> NDArray:
    norm = math.hypot(*pose[3:])
    x, y, z, w = (part / norm for part in pose[3:])
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), pose[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), pose[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), pose[2]],
            [0, 0, 0, 1],
        ]
    )


@dataclass
class Link:
    parent: str
    static: bool
    samples: list[tuple[float, Pose]] = field(default_factory=list)

    def at(self, stamp_s: float) -> tuple[NDArray, float]:
        """The transform, and how far the stamp lies outside what is known."""
        samples = self.samples  # once: another thread may swap in a trimmed list
        index = bisect.bisect_left(samples, (stamp_s,))
        around = samples[max(index - 1, 0) : index + 1]
        (start_s, start), (end_s, end) = around[0], around[-1]
        if start_s == end_s:
            return to_matrix(end), 0.0 if self.static else abs(stamp_s - end_s)
        if sum(a * b for a, b in zip(start[3:], end[3:], strict=True)) < 0:
            end = (*end[:3], *(-part for part in end[3:]))
        share = (stamp_s - start_s) / (end_s - start_s)
        return to_matrix([a + share * (b - a) for a, b in zip(start, end, strict=True)]), 0.0


class TransformTree:
    """One thread may add while others look up."""

    def __init__(self) -> None:
        self._links: dict[str, Link] = {}
        # Lookups that newer transforms cannot change. Each frame asks for the same few many times.
        self._settled: dict[tuple[str, str, float], tuple[NDArray, float]] = {}

    def add(self, parent: str, child: str, stamp_s: float, pose: Pose, static: bool = False) -> None:
        link = self._links.get(child)
        if link is None and len(self._links) >= MAX_FRAMES:
            return
        if static or link is None or link.static or link.parent != parent:
            self._links[child] = Link(parent, static, [(stamp_s, pose)])
            self._settled = {}
            return
        bisect.insort(link.samples, (stamp_s, pose))
        if stamp_s < link.samples[-1][0]:
            self._settled = {}
        if link.samples[-1][0] - link.samples[0][0] > HISTORY_S or len(link.samples) > MAX_SAMPLES:
            link.samples = link.samples[max(1, len(link.samples) // 10) :]

    def newest(self, child: str) -> tuple[float, Pose] | None:
        link = self._links.get(child)
        return link.samples[-1] if link else None

    def latest_stamp_s(self, target: str, source: str) -> float | None:
        """The last time that every moving link between two frames has reached."""
        links = self._links
        above_target, above_source = (set(self._ancestry(links, frame)) for frame in (target, source))
        between = above_target ^ above_source if above_target & above_source else ()
        moving = [links[frame] for frame in between if frame in links and not links[frame].static]
        return min((link.samples[-1][0] for link in moving), default=None)

    def carries(self, ancestor: str, frame: str) -> bool:
        return ancestor in self._ancestry(self._links, frame)

    def forget_motion(self) -> None:
        self._links = {child: link for child, link in self._links.items() if link.static}
        self._settled = {}

    def lookup(self, target: str, source: str, stamp_s: float) -> tuple[NDArray, float] | None:
        """target_from_source, and by how many seconds the stalest link misses the stamp."""
        if len(self._settled) > MAX_SETTLED:
            self._settled = {}
        settled, key = self._settled, (target, source, stamp_s)
        found = settled.get(key) or self._chain(*key)
        if found and not found[1]:
            settled[key] = found
        return found

    def _chain(self, target: str, source: str, stamp_s: float) -> tuple[NDArray, float] | None:
        links = self._links
        paths = [self._ancestry(links, frame) for frame in (target, source)]
        common = next((frame for frame in paths[1] if frame in paths[0]), None)
        if common is None:
            return None
        lag_s, common_from = 0.0, []
        for path in paths:
            transform = IDENTITY
            for frame in path[: path.index(common)]:
                step, missed_s = links[frame].at(stamp_s)
                transform = step if transform is IDENTITY else step @ transform
                lag_s = max(lag_s, missed_s)
            common_from.append(transform)
        return (common_from[1] if target == common else invert(common_from[0]) @ common_from[1]), lag_s

    @staticmethod
    def _ancestry(links: dict[str, Link], frame: str) -> list[str]:
        path = [frame]
        while (link := links.get(path[-1])) and link.parent not in path:
            path.append(link.parent)
        return path

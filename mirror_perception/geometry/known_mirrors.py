"""The mirror map as other threads use it: a snapshot to read, and edits under one lock."""

import math
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mirror_perception.errors import InputError
from mirror_perception.geometry.candidates import Candidate
from mirror_perception.geometry.mirror_map import Mirror, State
from mirror_perception.geometry.mirrors_file import Entry, load_mirrors, save_mirrors
from mirror_perception.geometry.poses import Poses
from mirror_perception.geometry.sightings import DepthView, ScanView
from mirror_perception.geometry.tracker import SUSPECT_S, MirrorTracker
from mirror_perception.geometry.transforms import IDENTITY, invert
from mirror_perception.geometry.wall import Wall


@dataclass(frozen=True)
class Snapshot:
    """The standing mirrors and their walls, in the odometry frame."""

    mirrors: list[Mirror] = field(default_factory=list)
    walls: list[Wall] = field(default_factory=list)
    odom_from_map: NDArray | None = None
    suspects: list[Wall] = field(default_factory=list)  # just marked, but too little seen to stand
    stamp_s: float = -math.inf  # of the last update

    def suspects_at(self, stamp_s: float) -> list[Wall]:
        """They lapse, since a dead camera could never clear them."""
        return self.suspects if stamp_s - self.stamp_s < SUSPECT_S else []

    def by_state(self) -> tuple[list[NDArray], list[NDArray]]:
        """The corners of the confirmed walls, and of the tentative ones."""
        pairs = list(zip(self.mirrors, self.walls, strict=True))
        confirmed, tentative = (
            [wall.corners_m for mirror, wall in pairs if mirror.state is state]
            for state in (State.CONFIRMED, State.TENTATIVE)
        )
        return confirmed, tentative

    def confirmed(self) -> list[tuple[Mirror, Wall]]:
        """With walls in the map frame, where there is one."""
        target = IDENTITY if self.odom_from_map is None else invert(self.odom_from_map)
        pairs = zip(self.mirrors, self.walls, strict=True)
        return [(mirror, wall.moved(target)) for mirror, wall in pairs if mirror.state is State.CONFIRMED]


class KnownMirrors:
    def __init__(self, poses: Poses, file: Path | None) -> None:
        self.snapshot = Snapshot()
        self._poses, self._file = poses, file
        self._stored = load_mirrors(file, poses.map_frame) if file else []
        self.unplaced = self._stored  # until TF says where the map is
        self._lock = threading.Lock()
        self._tracker = MirrorTracker()
        self._odom_from_map: NDArray | None = None

    @property
    def all_mirrors(self) -> list[Mirror]:
        """Refuted ones included."""
        return list(self._tracker.map.mirrors)

    def update(
        self, view: DepthView, suspected: NDArray, scan: ScanView | None, stamp_s: float
    ) -> list[Candidate]:
        with self._lock:
            self._follow_map_frame()
            candidates = self._tracker.update(view, suspected, scan, stamp_s)
            self._publish()
        return candidates

    def refresh(self) -> None:
        """Keeps walls in place while no frames come. It never waits: an update does the same."""
        if self._lock.acquire(blocking=False):
            try:
                if self._follow_map_frame():
                    self._publish()
            finally:
                self._lock.release()

    def forget(self, keep_learned_entries: bool = True) -> None:
        """Back to what the file held, or only to the walls that an operator put in it."""
        with self._lock:
            self._stored = [entry for entry in self._stored if keep_learned_entries or not entry.learned]
            self._tracker, self._odom_from_map = MirrorTracker(), None
            self.unplaced = self._stored
            self._follow_map_frame()
            self._publish()

    def entries(self) -> tuple[str, list[Entry]]:
        """The frame and contents for a file. Tentative walls are never saved."""
        snapshot = self.snapshot
        frame = self._poses.odom_frame if snapshot.odom_from_map is None else self._poses.map_frame
        return frame, [
            Entry.describe(wall, mirror.name, not mirror.fixed) for mirror, wall in snapshot.confirmed()
        ]

    def save(self) -> str:
        """Write the confirmed mirrors to the file that was loaded; returns what was done."""
        if self._file is None:
            raise InputError("there is nowhere to save: set the mirrors_file parameter")
        frame, entries = self.entries()
        if frame != self._poses.map_frame:
            raise InputError(f"no TF from {self._poses.map_frame}, and a file in {frame} would not load")
        # Read again, so that an operator's edits since the start are not lost.
        edited = [entry for entry in load_mirrors(self._file, frame) if not entry.learned]
        self._stored = edited + [entry for entry in entries if entry.learned]
        save_mirrors(self._file, frame, self._stored)
        return f"saved {len(self._stored)} mirrors to {self._file}"

    def _follow_map_frame(self) -> bool:
        before, now = self._odom_from_map, self._poses.odom_from_map()
        if now is None or (before is not None and np.abs(now - before).max() < 1e-4):
            return False
        if before is not None:
            self._tracker.map.relocalise(now @ invert(before))
        for entry in self.unplaced:
            self._tracker.map.load(entry.wall().moved(now), not entry.learned, entry.name)
        self._odom_from_map, self.unplaced = now, []
        return True

    def _publish(self) -> None:
        standing = [replace(mirror) for mirror in self._tracker.map.mirrors if mirror.stands]
        floor_m = self._poses.floor_m()
        walls, suspects = (
            [mirror.wall(floor_m) for mirror in mirrors] for mirrors in (standing, self._tracker.suspects())
        )
        self.snapshot = Snapshot(standing, walls, self._odom_from_map, suspects, self._tracker.verified_s)

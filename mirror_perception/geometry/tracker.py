"""Keeps the mirror map and the local memory up to date as the robot drives."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.candidates import Candidate, examine
from mirror_perception.geometry.memory import LocalMemory
from mirror_perception.geometry.mirror_map import Mirror, MirrorMap, State
from mirror_perception.geometry.plane_fit import grow
from mirror_perception.geometry.reflection import Surroundings, Verdict, verify
from mirror_perception.geometry.regions import Outline
from mirror_perception.geometry.sightings import DepthView, ScanView, Sighting
from mirror_perception.geometry.transforms import turn
from mirror_perception.geometry.wall import Wall, inverse_depth_terms

DEPTH_VIEWS, SCAN_VIEWS = 10, 3
VERIFY_EVERY_S = 0.09  # consecutive frames share their mistakes, so more checks add no evidence
SUSPECT_S = 2.0
SAME_PLANE_M = 0.05
RECHECK_WITHIN_M = 5.0
NEARBY_WALLS = 6
HIDDEN_WITHIN = 0.75  # of a known mirror's depth: a surround so near belongs to something before it
MAX_MAPPED_SIGMA_M = 0.25
MIN_MAPPED_SIDE_M = 0.1


class MirrorTracker:
    def __init__(self) -> None:
        self.map = MirrorMap()
        self._depth_memory, self._scan_memory = LocalMemory(DEPTH_VIEWS), LocalMemory(SCAN_VIEWS)
        self._position_m: NDArray | None = None
        self.verified_s = -np.inf
        self._verified: list[Candidate] = []
        self._checked_s: dict[int, float] = {}

    def update(
        self, view: DepthView, suspected: NDArray, scan: ScanView | None, stamp_s: float
    ) -> list[Candidate]:
        """Returns the frame's candidates, with the map's word where it knows better."""
        self._advance(view.origin_m, stamp_s)
        if 0 <= stamp_s - self.verified_s < VERIFY_EVERY_S:
            return [self._informed(found, view) for found in examine(view, suspected, None, self._verified)]
        self.verified_s = stamp_s
        around = self._surroundings([view, scan] if scan else [view])
        candidates = self._verified = examine(view, suspected, around)
        seen = [self._record(found, view, around, stamp_s) for found in candidates]
        candidates = [self._informed(found, view) for found in candidates]
        self._recheck(around, stamp_s, seen)
        self._remember(view, scan, candidates, stamp_s)
        return candidates

    def suspects(self) -> list[Mirror]:
        """Those that lack only viewpoints, so that the robot cannot drive far while one hides anything."""
        recent = (mirror for mirror in self.map.mirrors if self.verified_s - mirror.seen_s < SUSPECT_S)
        return [mirror for mirror in recent if mirror.evidence >= 0 and not mirror.stands]

    def _advance(self, position_m: NDArray, stamp_s: float) -> None:
        if self._position_m is not None:
            self.map.driven_m += float(np.linalg.norm(position_m - self._position_m))
        self._position_m = position_m
        self.map.expire(position_m, stamp_s)

    def _nearby(self, position_m: NDArray) -> list[Mirror]:
        standing = [mirror for mirror in self.map.mirrors if mirror.stands]
        centres = np.reshape([mirror.glass.centre_m for mirror in standing], (-1, 3))
        distances_m = np.linalg.norm(centres - position_m, axis=1) - [
            mirror.glass.width_m / 2 for mirror in standing
        ]
        return [
            standing[i] for i in np.argsort(distances_m)[:NEARBY_WALLS] if distances_m[i] < RECHECK_WITHIN_M
        ]

    def _surroundings(self, now: list[Sighting]) -> Surroundings:
        walls = [mirror.glass for mirror in self._nearby(now[0].origin_m) if mirror.state is State.CONFIRMED]
        return Surroundings(now, self._depth_memory.sightings + self._scan_memory.sightings, walls)

    def _record(
        self, candidate: Candidate, view: DepthView, around: Surroundings, stamp_s: float
    ) -> Mirror | None:
        outline, verdict = candidate.outline, candidate.verdict
        if outline is None or not _mappable(outline.wall):
            return None
        if not verdict.in_favour and outline.wall.is_edge_on(view.origin_m):
            return None
        matches = self.map.match(outline.wall)
        if self._overruling(candidate, view, matches):
            return None
        if verdict is Verdict.OPEN and matches and matches[0].state is State.CONFIRMED:
            verdict = verify(outline.wall, outline.lower_edge_seen, around, trusted=True)[0]
        elif verdict is Verdict.OPEN and matches and _misfitted(outline.wall, matches[0], around):
            return None
        mirror = self.map.observe(outline, verdict, view.world_from_sensor, stamp_s)
        mirror.framed |= candidate.framed
        return mirror

    def _informed(self, candidate: Candidate, view: DepthView) -> Candidate:
        matches = self.map.match(candidate.outline.wall) if candidate.outline else []
        if known := self._overruling(candidate, view, matches):
            return replace(candidate.unchecked(), outline=Outline(known.glass, np.zeros((2, 2), bool)))
        state = matches[0].state if matches else None
        if state is State.CONFIRMED:
            return replace(candidate, verdict=Verdict.REFLECTS)
        sure = state is State.REFUTED and matches[0].framed
        return replace(candidate, refuted=sure and not candidate.verdict.in_favour)

    def _overruling(self, candidate: Candidate, view: DepthView, matches: list[Mirror]) -> Mirror | None:
        """A confirmed mirror whose glass holds most of a region that was fitted elsewhere, or not at all.

        Close up there is no surround, and a picture or a door in the glass poses as a plane.
        """
        others = [mirror for mirror in self._nearby(view.origin_m) if mirror.state is State.CONFIRMED]
        if candidate.verdict.in_favour or not others or set(others) & set(matches):
            return None
        rays = view.camera.rays[candidate.region]
        rays = rays[:: 1 + len(rays) // 50]
        far_m = view.origin_m + 20 * turn(view.world_from_sensor, rays)
        for mirror in others:
            if mirror.glass.hides(view.origin_m, far_m).mean() > 0.7:
                inverse_depth = np.median(rays @ inverse_depth_terms(mirror.glass, view.world_from_sensor))
                if not 0 < candidate.surround_m * inverse_depth < HIDDEN_WITHIN:
                    return mirror
        return None

    def _recheck(self, around: Surroundings, stamp_s: float, seen: list[Mirror | None]) -> None:
        """One wall a frame that the network did not mark: a lift door may have opened."""
        origin_m = around.now[0].origin_m
        due = {
            mirror: self._checked_s.get(mirror.id, -np.inf)
            for mirror in self._nearby(origin_m)
            if mirror not in seen and not mirror.fixed and mirror.glass.height_above(origin_m) > 0
        }
        self._checked_s = {mirror.id: checked_s for mirror, checked_s in due.items()}
        mirror = min(due, key=due.__getitem__, default=None)
        if mirror:
            self._checked_s[mirror.id] = stamp_s
            trusted = mirror.state is State.CONFIRMED
            verdict, _ = verify(self.map.placed(mirror), mirror.lower_edge_seen, around, trusted)
            mirror.vote(verdict, origin_m, stamp_s)

    def _remember(
        self, view: DepthView, scan: ScanView | None, candidates: list[Candidate], stamp_s: float
    ) -> None:
        """Without the rays that may have met a mirror."""
        walls = [found.outline.wall for found in candidates if found.outline and not found.rejected]
        walls += [mirror.glass for mirror in self._nearby(view.origin_m)]
        if self._depth_memory.wants(view.world_from_sensor, stamp_s):
            hidden = _hidden(view, walls).reshape(view.depth_m.shape)
            for found in candidates:
                if not found.rejected:
                    hidden |= found.completed
            depth_m = np.where(grow(hidden, 1), np.float32(np.nan), view.depth_m)
            self._depth_memory.add(replace(view, depth_m=depth_m), stamp_s, self.map.driven_m)
        if scan and self._scan_memory.wants(scan.world_from_sensor, stamp_s):
            ranges_m = np.where(_hidden(scan, walls), np.nan, scan.scan.ranges_m)
            real = ScanView(replace(scan.scan, ranges_m=ranges_m), scan.world_from_sensor)
            self._scan_memory.add(real, stamp_s, self.map.driven_m)


def _hidden(sighting: Sighting, walls: list[Wall]) -> NDArray:
    hidden = np.zeros(len(sighting.points_m), bool)
    for wall in walls:
        hidden |= wall.hides(sighting.origin_m, sighting.points_m)
    return hidden


def _misfitted(contradicted: Wall, known: Mirror, around: Surroundings) -> bool:
    """Whether the map has another plane for the same glass, and that one is not contradicted."""
    if known.evidence < 0 or np.abs(known.glass.height_above(contradicted.corners_m)).max() < SAME_PLANE_M:
        return False
    return verify(known.glass, known.lower_edge_seen, around)[0] is not Verdict.OPEN


def _mappable(wall: Wall) -> bool:
    return wall.offset_sigma_m < MAX_MAPPED_SIGMA_M and min(wall.width_m, wall.height_m) > MIN_MAPPED_SIDE_M

"""The mirrors that the robot knows, in the odometry frame."""

import enum
import itertools
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.reflection import Verdict
from mirror_perception.geometry.regions import Outline
from mirror_perception.geometry.transforms import separation
from mirror_perception.geometry.wall import Wall

MAX_MIRRORS = 256
VIEWPOINTS_FOR_A_WALL = 3
VIEWPOINT_STEP_M, VIEWPOINT_STEP_RAD = 0.05, 0.05
ROBOT_VOTE_STEP_M = 0.22
CONFIRM_AT, REFUTE_AT = 3, -2
EVIDENCE_RANGE = (-4, 5)
LASTING_S = (0.18, 0.6)  # between two contradictions, for the second to count double
MIN_OVERLAP = 0.25
EXPIRY_S = 30.0
TOO_CLOSE_TO_SEE_M = 1.0
DRIFT_PER_M = 0.03
MAX_DRIFT_M = 1.0
ODOMETRY_TRUSTED_M = 2.0
RELOCALISED_M = 0.3


class State(enum.Enum):
    TENTATIVE = "tentative"
    CONFIRMED = "confirmed"
    REFUTED = "refuted"


@dataclass(eq=False)
class Mirror:
    id: int
    glass: Wall
    state: State = State.TENTATIVE
    lower_edge_seen: bool = True
    loaded: bool = False  # from a file, so that it outlasts a reset
    fixed: bool = False  # an operator's word, which no measurement overrules
    framed: bool = False  # whether its plane has been seen to run all round it
    name: str = ""
    evidence: int = 0
    viewpoints: int = 0
    last_viewpoint: NDArray | None = None
    seen_s: float = 0.0
    voted_s: float = -np.inf
    last_verdict: Verdict = Verdict.UNKNOWN
    driven_m: float = -np.inf  # the odometer when it was last located
    saw_robot_from_m: float = np.inf
    votes: dict[str, int] = field(default_factory=dict)

    @property
    def stands(self) -> bool:
        seen_enough = self.state is State.TENTATIVE and self.viewpoints >= VIEWPOINTS_FOR_A_WALL
        return self.state is State.CONFIRMED or (seen_enough and self.evidence >= 0)

    def wall(self, floor_m: float) -> Wall:
        return self.glass if self.lower_edge_seen else self.glass.reaching(floor_m)

    def vote(self, verdict: Verdict, position_m: NDArray, stamp_s: float) -> None:
        # Depth on the plane of a confirmed mirror still means that something solid is there.
        harmless = verdict is Verdict.FLAT and self.state is State.CONFIRMED
        if self.fixed or harmless or verdict is Verdict.UNKNOWN or stamp_s == self.voted_s:
            return
        if verdict is Verdict.SHOWS_ROBOT:
            # Only a reflection keeps pace with the robot as it comes closer.
            distance_m = float(self.glass.height_above(position_m))
            if (
                abs(distance_m - self.saw_robot_from_m) < ROBOT_VOTE_STEP_M
                and self.state is not State.CONFIRMED
            ):
                return
            self.saw_robot_from_m = distance_m
        # So that a slow camera, or a check shared among walls, takes no longer to see a lift door open.
        lasting = LASTING_S[0] < stamp_s - self.voted_s < LASTING_S[1]
        again = lasting and verdict is self.last_verdict is Verdict.OPEN
        change = 1 if verdict.in_favour else -2 if again else -1
        self.voted_s, self.last_verdict = stamp_s, verdict
        self.votes[verdict.value] = self.votes.get(verdict.value, 0) + 1
        self.evidence = int(np.clip(self.evidence + change, *EVIDENCE_RANGE))
        if verdict.in_favour and self.state is State.REFUTED:
            # A true mirror contradicts a plane that was fitted badly from afar.
            self.state, self.evidence = State.TENTATIVE, 0
        elif self.evidence >= CONFIRM_AT:
            self.state = State.CONFIRMED
        elif self.evidence <= REFUTE_AT:
            self.state = State.REFUTED


class MirrorMap:
    def __init__(self) -> None:
        self.mirrors: list[Mirror] = []
        self.driven_m = 0.0
        self._ids = itertools.count()

    def load(self, glass: Wall, fixed: bool, name: str) -> None:
        state, evidence = State.CONFIRMED, EVIDENCE_RANGE[1]
        self.mirrors.append(
            Mirror(next(self._ids), glass, state, loaded=True, fixed=fixed, name=name, evidence=evidence)
        )

    def drift_m(self, mirror: Mirror) -> float:
        """How far off the mirror may be by now. A loaded one is as good as the robot's localisation."""
        since_m = self.driven_m - mirror.driven_m
        return min(DRIFT_PER_M * since_m, MAX_DRIFT_M) if np.isfinite(since_m) else 0.1

    def placed(self, mirror: Mirror) -> Wall:
        """The glass, with drift counted in its uncertainty."""
        glass, drift_m = mirror.glass, self.drift_m(mirror)
        return replace(
            glass,
            offset_sigma_m=float(np.hypot(glass.offset_sigma_m, drift_m)),
            angle_sigma_rad=float(np.hypot(glass.angle_sigma_rad, drift_m / 4)),
        )

    def match(self, seen: Wall) -> list[Mirror]:
        """The known mirrors that a sighting overlaps, best first."""
        found = []
        for mirror in self.mirrors:
            if mirror.glass.normal @ seen.normal < 0.9:
                continue
            offset = np.abs(mirror.glass.to_local(seen.centre_m))
            halves_m = np.array([mirror.glass.half_size_m, seen.half_size_m])
            # No allowance for drift along the wall: there, a neighbour or a doorway would match too.
            overlaps = halves_m.sum(axis=0) - offset[:2] > 2 * MIN_OVERLAP * halves_m.min(axis=0)
            reach_m = 0.15 + 2 * (seen.offset_sigma_m + mirror.glass.offset_sigma_m)
            if overlaps.all() and offset[2] < reach_m + 1.5 * self.drift_m(mirror):
                found.append((offset[0] + offset[2], mirror.id, mirror))
        return [mirror for *_, mirror in sorted(found)]

    def observe(self, outline: Outline, verdict: Verdict, viewpoint: NDArray, stamp_s: float) -> Mirror:
        matches = self.match(outline.wall)
        if not matches:
            mirror = Mirror(next(self._ids), outline.wall, lower_edge_seen=outline.lower_edge_seen)
            mirror.driven_m = self.driven_m
            self.mirrors.append(mirror)
        else:
            mirror = matches[0]
            # A sighting that geometry rejects must not drag a good wall along.
            if not mirror.fixed and (verdict.in_favour or mirror.state is not State.CONFIRMED):
                self._merge(mirror, outline)
                if verdict.in_favour or (verdict is not Verdict.OPEN and mirror.state is not State.REFUTED):
                    self._absorb(mirror, matches[1:])
        if mirror.last_viewpoint is None or _is_new(mirror.last_viewpoint, viewpoint):
            mirror.viewpoints, mirror.last_viewpoint = mirror.viewpoints + 1, viewpoint
        mirror.seen_s = stamp_s
        mirror.vote(verdict, viewpoint[:3, 3], stamp_s)
        return mirror

    def expire(self, position_m: NDArray, stamp_s: float) -> None:
        def keep(mirror: Mirror) -> bool:
            lasting = mirror.loaded or mirror.state is State.CONFIRMED or stamp_s - mirror.seen_s < EXPIRY_S
            return lasting or mirror.glass.distance_m(position_m) < TOO_CLOSE_TO_SEE_M

        self.mirrors = list(filter(keep, self.mirrors))
        learned = [mirror for mirror in self.mirrors if not mirror.loaded]
        if len(learned) > MAX_MIRRORS:
            learned.sort(key=lambda mirror: (mirror.state is State.CONFIRMED, mirror.seen_s))
            self.mirrors = [mirror for mirror in self.mirrors if mirror not in learned[:-MAX_MIRRORS]]

    def relocalise(self, correction: NDArray) -> None:
        """Follow a change of map -> odom, as far as drift can explain it."""
        for mirror in self.mirrors:
            moved = mirror.glass.moved(correction)
            shift_m = float(np.linalg.norm(moved.centre_m - mirror.glass.centre_m))
            if not np.isfinite(mirror.driven_m):  # known only from the file, so it belongs to the map
                mirror.glass = moved
                if shift_m > RELOCALISED_M:  # what contradicted it was seen from the wrong place
                    mirror.state, mirror.evidence = State.CONFIRMED, EVIDENCE_RANGE[1]
            elif self.driven_m - mirror.driven_m > ODOMETRY_TRUSTED_M and shift_m < 0.1 + 3 * self.drift_m(
                mirror
            ):
                mirror.glass = moved

    def _merge(self, mirror: Mirror, outline: Outline) -> None:
        known, seen = self.placed(mirror), outline.wall
        offset_gain = _gain(known.offset_sigma_m, seen.offset_sigma_m)
        angle_gain = _gain(known.angle_sigma_rad, seen.angle_sigma_rad)
        normal = known.normal + angle_gain * (seen.normal - known.normal)
        pivot_m = seen.centre_m - (1 - offset_gain) * known.height_above(seen.centre_m) * known.normal
        plane = Wall(
            pivot_m,
            normal / np.linalg.norm(normal),
            0,
            0,
            max(known.offset_sigma_m * (1 - offset_gain) ** 0.5, 0.01),
            max(known.angle_sigma_rad * (1 - angle_gain) ** 0.5, 0.007),
        )
        old, new = _bounds(plane, known), _bounds(plane, seen)
        sides = outline.edges_seen[:, 0]
        if sides.any():  # drift slides a mirror along its wall as well
            limit_m = min(2 * self.drift_m(mirror), known.width_m, MAX_DRIFT_M / 2)
            old[:, 0] += np.clip((new - old)[sides, 0].mean(), -limit_m, limit_m)
        # Masks miss more often than they overshoot, so edges move out fast and in slowly.
        outward = (new - old) * [[-1], [1]] > 0
        rate = np.where(outward, 0.5, np.where(outline.edges_seen, 0.1, 0))
        mirror.glass = plane.spanning(*(old + rate * (new - old)))
        if abs(new[0, 1] - old[0, 1]) < 0.1 or outward[0, 1]:
            near_same = not outward[0, 1] or new[0, 1] > old[0, 1] - 0.1
            mirror.lower_edge_seen = outline.lower_edge_seen or (near_same and mirror.lower_edge_seen)
        mirror.driven_m = self.driven_m

    def _absorb(self, mirror: Mirror, others: list[Mirror]) -> None:
        """One sighting that spans two entries shows them to be one mirror."""
        for other in others:
            if other.fixed or (other.state is State.CONFIRMED and mirror.state is not State.CONFIRMED):
                continue
            if other.state is State.CONFIRMED and self.drift_m(other) < 0.15:
                both = np.vstack([_bounds(mirror.glass, wall) for wall in (mirror.glass, other.glass)])
                mirror.glass = mirror.glass.spanning(both.min(axis=0), both.max(axis=0))
            mirror.loaded, mirror.name = mirror.loaded or other.loaded, mirror.name or other.name
            self.mirrors.remove(other)


def _gain(known_sigma: float, seen_sigma: float) -> float:
    return known_sigma**2 / (known_sigma**2 + seen_sigma**2)


def _bounds(plane: Wall, wall: Wall) -> NDArray:
    """[[left, bottom], [right, top]] of a wall, in another's plane."""
    return plane.to_local(wall.centre_m)[:2] + np.array([[-1], [1]]) * wall.half_size_m


def _is_new(last: NDArray, viewpoint: NDArray) -> bool:
    metres, radians = separation(last, viewpoint)
    return metres > VIEWPOINT_STEP_M or radians > VIEWPOINT_STEP_RAD

"""One drive: sense, update the costmap, plan, move."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mirror_perception.detection.detector import Detector
from mirror_perception.geometry.camera import Camera
from mirror_perception.messages.fields import Fields
from mirror_perception.simulation.closed_loop.costmap import (
    FREE,
    LETHAL,
    RESOLUTION_M,
    Source,
    centres_m,
    inflate,
)
from mirror_perception.simulation.closed_loop.course import BODY_RADIUS_M, Course
from mirror_perception.simulation.closed_loop.driving import Wheels, plan
from mirror_perception.simulation.closed_loop.navigator import Filter, Navigator
from mirror_perception.simulation.recording import TRUE_MASK, Sensors
from mirror_perception.simulation.robot import Robot

STEP_S, STEPS_A_FRAME = 0.125, 2
START_S, BOOT_S, TIME_LIMIT_S, PATIENCE_S = 1000.0, 1.0, 25.0, 1.5
GOAL_TOLERANCE_M = 0.25
WAITING_SPOT_M, LIFT_LIMIT_S = 1.5, 6.0
ON_A_MIRROR_M = 0.3
ROBOT = Robot(Camera.from_field_of_view(224, 168, 70))


@dataclass(frozen=True)
class Rig:
    detector: Detector
    mirror_sources: list[Source]
    samples: int
    frame_s: float | None = None


class Episode:
    def __init__(
        self,
        rig: Rig,
        course: Course,
        mode: Filter,
        log: Callable[[int, str, Fields], None] = lambda *_: None,
    ) -> None:
        rng = np.random.default_rng(course.seed)
        self.course, self._log = course, log
        self.navigator = Navigator(rig.detector, ROBOT, rig.mirror_sources, mode, rig.frame_s)
        self.wheels = Wheels(course.start, rng)
        # Without a filter nobody looks at colour, so one light path a pixel will do.
        self._sensors = Sensors(course.room, ROBOT, rng, 1 if mode == "none" else rig.samples)
        self.track_m: list[NDArray] = []
        self.false_walls: set[int] = set()
        self._send(round(START_S * 1e9), "/tf_static", ROBOT.static_transforms(0))
        while self.elapsed_s < BOOT_S:  # the node is up before navigation is
            self.step(None)
        self.navigator.reset_costmap()

    @property
    def elapsed_s(self) -> float:
        return len(self.track_m) * STEP_S

    @property
    def phantom_m2(self) -> float:
        return float(((self.grid == FREE) & self.course.beyond_walls).sum() * RESOLUTION_M**2)

    def drive(self, goal_m: NDArray) -> str:
        """Ends as arrived, stopped, hit_mirror, hit_other or timed_out."""
        blocked_s = 0.0
        while self.elapsed_s < TIME_LIMIT_S:
            blocked_s = 0.0 if self.step(goal_m) else blocked_s + STEP_S
            position_m = np.array(self.wheels.place[:2])
            if self.course.nearest(position_m)[0] < BODY_RADIUS_M:
                at_glass = self.course.nearest(position_m, self.course.mirrors)[0] < BODY_RADIUS_M + 0.05
                return "hit_mirror" if at_glass else "hit_other"
            if np.hypot(*(position_m - goal_m)) < GOAL_TOLERANCE_M:
                return "arrived"
            if blocked_s >= PATIENCE_S:
                return "stopped"
        return "timed_out"

    def wait_for_lift(self) -> float | None:
        """Seconds from the door's opening until its cells are gone; None if it had no wall."""
        door_m = self.course.room.main_feature_m[:2]

        def marked() -> bool:
            offsets_m = centres_m(np.argwhere(self.grid.T == LETHAL)) - door_m
            return bool((np.abs(offsets_m) < 0.25).all(axis=1).any())

        towards = np.subtract(self.course.start[:2], door_m)
        self.drive(door_m + (WAITING_SPOT_M - GOAL_TOLERANCE_M) * towards / np.hypot(*towards))
        for _ in range(round(1 / STEP_S)):
            self.step(None)
        if not marked():
            return None
        self._sensors.room, opened_s = Course(self.course.seed, "open_lift").room, self.elapsed_s
        while marked() and self.elapsed_s - opened_s < LIFT_LIMIT_S:
            self.step(None)
        return self.elapsed_s - opened_s

    def step(self, goal_m: NDArray | None) -> bool:
        """Returns whether there was a path."""
        self.navigator.now_s = START_S + self.elapsed_s
        stamp_ns, wheels = round(self.navigator.now_s * 1e9), self.wheels
        for reading in self._sensors.motion(stamp_ns, wheels.place, wheels.odometry):
            self._send(stamp_ns, *reading)
        if len(self.track_m) % STEPS_A_FRAME == 0:
            for reading in self._sensors.pictures(stamp_ns, wheels.place):
                self._send(stamp_ns, *reading)
        self.grid = self.navigator.update()
        for mirror in self.navigator.relay.pipeline.mirrors.snapshot.mirrors:
            if self.course.nearest(mirror.glass.centre_m, self.course.mirrors)[0] > ON_A_MIRROR_M:
                self.false_walls.add(mirror.id)
        self.track_m.append(np.array(wheels.odometry[:2]))
        path_m = None if goal_m is None else plan(inflate(self.grid), self.track_m[-1], goal_m)
        wheels.follow(path_m, STEP_S)
        return path_m is not None

    def _send(self, stamp_ns: int, topic: str, fields: Fields) -> None:
        self._log(stamp_ns, topic, fields)
        if topic != TRUE_MASK:
            self.navigator.receive(topic, fields)

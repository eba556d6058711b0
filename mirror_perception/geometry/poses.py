"""Where the sensors are, as far as TF says."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.camera import BODY_FROM_OPTICAL
from mirror_perception.geometry.frames import Header
from mirror_perception.geometry.transforms import (
    IDENTITY,
    Pose,
    TransformTree,
    invert,
    separation,
    to_matrix,
)

MAX_LAG_S = 0.5
JUMP_M, JUMP_RAD = 0.5, 0.8
MAX_SPEED_M_S, MAX_TURN_RAD_S = 5.0, 6.0


@dataclass
class Poses:
    odom_frame: str
    map_frame: str
    base_frame: str

    def __post_init__(self) -> None:
        self.tree = TransformTree()

    def is_jump(self, child: str, stamp_s: float, pose: Pose) -> bool:
        """Whether a new odometry transform is further from the last than a robot can drive."""
        last = self.tree.newest(child)
        if last is None or stamp_s < last[0]:
            return False
        elapsed_s = min(stamp_s - last[0], MAX_LAG_S)  # a long silence may hide a restart
        if math.dist(last[1], pose) < 0.1:
            return False
        metres, radians = separation(to_matrix(last[1]), to_matrix(pose))
        return metres > JUMP_M + MAX_SPEED_M_S * elapsed_s or radians > JUMP_RAD + MAX_TURN_RAD_S * elapsed_s

    def lags(self, header: Header, by_s: float = 0.0) -> bool:
        """Whether odometry is running but has not reached this stamp yet."""
        latest_s = self.tree.latest_stamp_s(self.odom_frame, header.frame)
        return latest_s is not None and by_s < header.stamp_s - latest_s < MAX_LAG_S

    def between(self, target: str, header: Header) -> NDArray | None:
        found = self.tree.lookup(target, header.frame, header.stamp_s)
        return found[0] if found and found[1] < MAX_LAG_S else None

    def odom_from(self, header: Header) -> NDArray | None:
        return self.between(self.odom_frame, header)

    def odom_from_camera(self, header: Header) -> NDArray | None:
        pose = self.odom_from(header)
        return None if pose is None else pose @ _frame_from_optical(header, pose)

    def level_from_camera(self, header: Header) -> NDArray | None:
        """The camera on the robot's base, for when there is no odometry."""
        pose = self.between(self.base_frame, header)
        return None if pose is None else pose @ _frame_from_optical(header, pose)

    def camera_from(self, camera: Header, sensor: Header, optical: bool) -> NDArray | None:
        """From a sensor at its stamp to a camera at its own; without odometry, as if parked."""
        for camera_pose, target in (
            (self.odom_from_camera, self.odom_frame),
            (self.level_from_camera, self.base_frame),
        ):
            target_from_camera = camera_pose(camera)
            target_from_sensor = camera_pose(sensor) if optical else self.between(target, sensor)
            if target_from_camera is not None and target_from_sensor is not None:
                return invert(target_from_camera) @ target_from_sensor
        return self.between(camera.frame, sensor)

    def odom_from_map(self) -> NDArray | None:
        """The latest, however old: localisers publish it seldom, and date it ahead."""
        found = self.tree.lookup(self.odom_frame, self.map_frame, math.inf)
        return None if found is None else found[0]

    def floor_m(self) -> float:
        found = self.tree.lookup(self.odom_frame, self.base_frame, math.inf)
        return 0.0 if found is None else float(found[0][2, 3])


def _frame_from_optical(header: Header, level_from_frame: NDArray) -> NDArray:
    """Gazebo stamps images with a body frame. Such a frame gives itself away: its z points up."""
    is_body = "optical" not in header.frame and level_from_frame[2, 2] > np.sqrt(0.5)
    return BODY_FROM_OPTICAL if is_body else IDENTITY

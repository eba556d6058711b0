"""A repeatable scene to time: a robot that faces a floor-length mirror."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.camera import Camera
from mirror_perception.geometry.frames import Header, Scan
from mirror_perception.geometry.wall import Wall
from mirror_perception.messages import writing
from mirror_perception.messages.fields import Fields
from mirror_perception.simulation.drives import past_mirror_and_doorway
from mirror_perception.simulation.materials import paint
from mirror_perception.simulation.rendering import render
from mirror_perception.simulation.robot import (
    CAMERA_FRAME,
    LIDAR_FRAME,
    Place,
    Robot,
    calibration,
    laser_scan,
    placement,
)
from mirror_perception.simulation.sensors import look, spoil, sweep, to_millimetres

FIELD_OF_VIEW_DEG = 75


@dataclass(frozen=True)
class Workload:
    robot: Robot
    place: Place
    rgb: NDArray
    depth_camera: Camera
    depth_mm: NDArray
    scan: Scan

    def readings(self, stamp_ns: int, everything: bool) -> dict[str, Fields]:
        header = Header(stamp_ns, CAMERA_FRAME)
        others = {
            "/tf": placement(stamp_ns, self.place),
            "scan": laser_scan(replace(self.scan, header=Header(stamp_ns, LIDAR_FRAME))),
            "camera_info": calibration(header, self.robot.camera),
            "depth_camera_info": calibration(header, self.depth_camera),
            "depth": writing.image(header, self.depth_mm, "16UC1"),
        }
        return (others if everything else {}) | {"image": writing.image(header, self.rgb, "rgb8")}


def workload(width: int, height: int, depth_size: tuple[int, int] = (848, 480)) -> Workload:
    """As on a RealSense, depth has its own size and sees wider than colour."""
    rng = np.random.default_rng(0)
    room, (place, _) = past_mirror_and_doorway(2)
    place = (2.4, *place[1:])
    robot = Robot(Camera.from_field_of_view(width, height, FIELD_OF_VIEW_DEG), 0.8)
    depth_camera, pose = Camera.from_field_of_view(*depth_size, 87), robot.camera_pose(place)
    small = render(room, robot.camera.resized(320, 320 * height // width), pose, paint(rng), samples=4)
    depth_mm = to_millimetres(spoil(look(room.boxes, depth_camera, pose)[0], rng))
    scan = sweep(room.boxes, robot.lidar_pose(place), Header(0, LIDAR_FRAME), rng)
    return Workload(robot, place, cv2.resize(small.rgb, (width, height)), depth_camera, depth_mm, scan)


def scattered_walls(count: int, around: Place) -> list[Wall]:
    """Door-sized mirrors 2 to 10 m away, all round the robot and facing it."""
    angles = around[2] + 2.4 * np.arange(count)
    outward = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])
    centres_m = np.array([*around[:2], 1.0]) + outward * np.linspace(2, 10, count)[:, None]
    return [Wall(centre_m, -normal, 1.0, 1.9) for centre_m, normal in zip(centres_m, outward, strict=True)]

"""What a simulated robot's sensors publish, and a drive of it as a bag with true masks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from mirror_perception.geometry.frames import Header
from mirror_perception.messages import writing
from mirror_perception.messages.fields import Fields
from mirror_perception.relay.topics import IMAGE, INPUTS
from mirror_perception.replay.bag_writer import BagWriter
from mirror_perception.simulation import materials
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
from mirror_perception.simulation.rooms import Room, robot_boxes
from mirror_perception.simulation.sensors import spoil, sweep, to_millimetres

PERIOD_NS = 250_000_000
TRUE_MASK = "true_mask"

Reading = tuple[str, Fields]  # one of the node's inputs, or TRUE_MASK


@dataclass
class Sensors:
    room: Room
    robot: Robot
    rng: Generator
    samples: int

    def __post_init__(self) -> None:
        self._shell = materials.paint(self.rng)

    def motion(self, stamp_ns: int, place: Place, odometry: Place) -> Iterator[Reading]:
        yield "/tf", placement(stamp_ns, odometry)
        body = robot_boxes(self.robot.camera_pose(place)[:3, 3], place[2], self._shell)
        scan = sweep(
            self.room.boxes + body, self.robot.lidar_pose(place), Header(stamp_ns, LIDAR_FRAME), self.rng
        )
        yield "scan", laser_scan(scan)

    def pictures(self, stamp_ns: int, place: Place) -> Iterator[Reading]:
        header = Header(stamp_ns, CAMERA_FRAME)
        view = render(self.room, self.robot.camera, self.robot.camera_pose(place), self._shell, self.samples)
        yield "camera_info", calibration(header, self.robot.camera)
        yield (
            "depth",
            writing.image(header, to_millimetres(spoil(view.depth_m, self.rng, holes=0.02)), "16UC1"),
        )
        yield "image", writing.image(header, view.rgb, "rgb8")
        yield TRUE_MASK, writing.image(header, view.mask.astype(np.uint8) * 255, "mono8")


def write_reading(bag: BagWriter, stamp_ns: int, topic: str, fields: Fields) -> None:
    bag.write("/" + topic.lstrip("/"), INPUTS.get(topic, IMAGE), stamp_ns, fields)


def record(
    folder: Path, room: Room, robot: Robot, places: Iterable[Place], start_ns: int, samples: int
) -> None:
    sensors = Sensors(room, robot, np.random.default_rng(0), samples)
    with BagWriter(folder) as bag:
        write_reading(bag, start_ns, "/tf_static", robot.static_transforms(start_ns))
        for index, place in enumerate(places):
            stamp_ns = start_ns + index * PERIOD_NS
            for reading in (*sensors.motion(stamp_ns, place, place), *sensors.pictures(stamp_ns, place)):
                write_reading(bag, stamp_ns, *reading)

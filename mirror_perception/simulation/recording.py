"""Writes a simulated drive as a bag, with true masks."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mirror_perception.geometry.frames import Header
from mirror_perception.messages import writing
from mirror_perception.relay.topics import CAMERA_INFO, IMAGE, LASER_SCAN, TF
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
from mirror_perception.simulation.rooms import Room
from mirror_perception.simulation.sensors import spoil, sweep, to_millimetres

PERIOD_NS = 250_000_000


def record(
    folder: Path, room: Room, robot: Robot, places: Iterable[Place], start_ns: int, samples: int
) -> None:
    rng = np.random.default_rng(0)
    shell = materials.paint(rng)
    with BagWriter(folder) as bag:
        bag.write("/tf_static", TF, start_ns, robot.static_transforms(start_ns))
        for index, place in enumerate(places):
            stamp_ns = start_ns + index * PERIOD_NS
            header = Header(stamp_ns, CAMERA_FRAME)
            view = render(room, robot.camera, robot.camera_pose(place), shell, samples)
            scan = sweep(room.boxes, robot.lidar_pose(place), Header(stamp_ns, LIDAR_FRAME), rng)
            depth_mm = to_millimetres(spoil(view.depth_m, rng, holes=0.02))
            for topic, type_name, fields in (
                ("/tf", TF, placement(stamp_ns, place)),
                ("/scan", LASER_SCAN, laser_scan(scan)),
                ("/camera_info", CAMERA_INFO, calibration(header, robot.camera)),
                ("/depth", IMAGE, writing.image(header, depth_mm, "16UC1")),
                ("/image", IMAGE, writing.image(header, view.rgb, "rgb8")),
                ("/true_mask", IMAGE, writing.image(header, view.mask.astype(np.uint8) * 255, "mono8")),
            ):
                bag.write(topic, type_name, stamp_ns, fields)

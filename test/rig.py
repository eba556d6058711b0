"""Drives a simulated robot through the relay, with real ROS messages and masks given by the test."""

from collections import defaultdict

import numpy as np

from mirror_perception.detection.detector import Detection
from mirror_perception.geometry.camera import Camera
from mirror_perception.geometry.frames import Header
from mirror_perception.messages import writing
from mirror_perception.messages.depth import decode_depth
from mirror_perception.pipeline import Pipeline
from mirror_perception.relay.health import Health
from mirror_perception.relay.relay import Relay
from mirror_perception.relay.topics import INPUTS, OUTPUTS
from mirror_perception.ros.conversion import to_message
from mirror_perception.settings import Settings
from mirror_perception.simulation import robot as simulated
from mirror_perception.simulation.boxes import Box, Material
from mirror_perception.simulation.rooms import robot_boxes
from mirror_perception.simulation.sensors import look, spoil, sweep, to_millimetres

PAINT = Material(np.full(3, 0.5))
SILVER = Material(np.full(3, 0.9), mirror=True)
CAMERA = Camera.from_field_of_view(160, 120, 70)
WEST = np.pi


def box(low, high, material=PAINT):
    return Box(np.add(low, high) / 2, np.subtract(high, low).astype(float), material)


def pane(left, right, bottom, top, x=0.0, material=SILVER):
    return box((x - 0.001, left, bottom), (x + 0.001, right, top), material)


def furnished_room(opening=None):
    """5 m by 5 m. The wall at x = 0 is left for the test, or has an opening between two values of y."""
    spans = [(-2.5, opening[0]), (opening[1], 2.5)] if opening else [(-2.5, 2.5)]
    return [
        box((-9, -9, -0.1), (9, 9, 0)),
        box((-9, -9, 2.5), (9, 9, 2.6)),
        box((5, -2.5, 0), (5.1, 2.5, 2.5)),
        box((0, -2.6, 0), (5, -2.5, 2.5)),
        box((0, 2.5, 0), (5, 2.6, 2.5)),
        box((4.5, 0.3, 0), (5, 1.5, 0.9)),
        box((1.5, -2.5, 0), (2.3, -2.0, 1.8)),
        box((0.9, 1.9, 0), (1.5, 2.5, 1.2)),
        box((-0.1, -2.5, 2.05), (0, 2.5, 2.5)),
        *(box((-0.1, left, 0), (0, right, 2.5)) for left, right in spans),
    ]


def straight(start, end, yaw=WEST, step_m=0.05):
    count = max(2, round(np.hypot(*np.subtract(end, start)) / step_m) + 1)
    return [(x, y, yaw) for x, y in np.linspace(start, end, count)]


class Recorder:
    def __init__(self, unread=()):
        self.messages, self.unread = defaultdict(list), set(unread)

    def wanted(self, topic):
        return topic not in self.unread

    def publish(self, topic, fields):
        self.messages[topic].append(to_message(OUTPUTS[topic], fields))


class Rig:
    """`marked` is the scene whose mirrors the stand-in for the network marks; by default the true one."""

    def __init__(self, scene, marked=None, lidar=True, tf=True, camera=CAMERA, height_m=0.6, **settings):
        self.scene, self.marked, self.lidar, self.tf = scene, marked, lidar, tf
        self.robot = simulated.Robot(camera, height_m)
        self.rng = np.random.default_rng(0)
        self.now_s, self.frame = 1000.0, simulated.CAMERA_FRAME
        self.silent = self.holes_in_mirrors = False
        self.edit_mask = lambda mask: mask
        self.odometry = lambda place: place
        self.sink = Recorder()
        self.relay = Relay(
            Pipeline(Settings(**settings)), self._detect, self.sink, Health(lambda: self.now_s)
        )
        if tf:
            self.send("/tf_static", self.robot.static_transforms(0))

    @property
    def walls(self):
        return self.relay.pipeline.mirrors.snapshot.walls

    @property
    def confirmed(self):
        return [wall for _, wall in self.relay.pipeline.mirrors.snapshot.confirmed()]

    @property
    def stamp_ns(self):
        return round(self.now_s * 1e9)

    def send(self, topic, fields):
        message = to_message(INPUTS[topic], fields)
        self.relay.receive(topic, message)
        return message

    def last(self, topic):
        return self.sink.messages[topic][-1]

    def last_depth(self, topic):
        return decode_depth(self.last(topic))

    def last_points(self, topic):
        return np.frombuffer(self.last(topic).data, "<f4").reshape(-1, 3)

    def drive(self, places, period_s=0.1):
        for place in places:
            self.step(place, period_s)
        return self

    def step(self, place, period_s=0.1):
        self.now_s += period_s
        camera, pose = self.robot.camera, self.robot.camera_pose(place)
        body = robot_boxes(pose[:3, 3], place[2], PAINT)
        exact_m, self.truth = look(self.scene + body, camera, pose)
        marked = self.truth if self.marked is None else look(self.marked, camera, pose)[1]
        self.mask = self.edit_mask(marked) & (not self.silent)
        self.depth_mm = to_millimetres(spoil(exact_m, self.rng))
        if self.holes_in_mirrors:
            self.depth_mm[self.truth] = 0
        if self.tf:
            self.send("/tf", simulated.placement(self.stamp_ns, self.odometry(place)))
        if self.lidar:
            self.scan = sweep(
                self.scene,
                self.robot.lidar_pose(place),
                Header(self.stamp_ns, simulated.LIDAR_FRAME),
                self.rng,
            )
            self.send("scan", simulated.laser_scan(self.scan))
        self.send_frame(np.full((*camera.shape, 3), 128, np.uint8), self.depth_mm)

    def send_frame(self, rgb, depth, encoding="16UC1"):
        header = Header(self.stamp_ns, self.frame)
        self.send("camera_info", simulated.calibration(header, self.robot.camera))
        self.send("depth", writing.image(header, depth, encoding))
        self.seen = self.relay.process_image(self.send("image", writing.image(header, rgb, "rgb8")))
        self.relay.corrected.release()
        self.relay.publish_walls()
        assert not self.relay.health.counts["faults"]

    def _detect(self, colour):
        return Detection(self.mask.astype(np.float32), colour.pixels.shape[:2], 0.5)

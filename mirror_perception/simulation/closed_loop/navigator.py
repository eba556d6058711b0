"""Feeds a costmap from the sensors: directly, with reflections dropped, or through the whole pipeline."""

import math
import time
from collections import deque
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mirror_perception.detection.detector import Detector
from mirror_perception.files import to_metres
from mirror_perception.geometry.transforms import move
from mirror_perception.messages.depth import decode_depth
from mirror_perception.messages.fields import Fields, read_header
from mirror_perception.messages.sensors import read_scan
from mirror_perception.pipeline import Pipeline
from mirror_perception.relay.health import Health
from mirror_perception.relay.relay import Relay
from mirror_perception.relay.stream_detector import StreamDetector
from mirror_perception.relay.topics import INPUTS, OUTPUTS
from mirror_perception.replay.bag_writer import build
from mirror_perception.settings import Settings
from mirror_perception.simulation.closed_loop.costmap import ObstacleLayer, Source
from mirror_perception.simulation.robot import Robot

Filter = Literal["none", "invalidation", "full"]

TOPICS = {
    "none": ("scan", "depth"),
    "invalidation": ("mirror/scan", "mirror/depth_filtered"),
    "full": ("mirror/scan", "mirror/depth_filtered"),
}
DEPTH_STRIDE = 4


class Navigator:
    """Also the relay's sink. On its simulated clock, a frame takes `frame_s`, or as long as it really did."""

    def __init__(
        self,
        detector: Detector,
        robot: Robot,
        mirror_sources: list[Source],
        mode: Filter,
        frame_s: float | None,
    ) -> None:
        detector.reset()
        self.now_s, self.mode, self._robot = 0.0, mode, robot
        self.relay = Relay(Pipeline(Settings()), StreamDetector(detector), self, Health(lambda: self.now_s))
        scan, depth = TOPICS[mode]
        self._sources = {
            "scan": [Source(scan, clearing=True, max_obstacle_height=2.0)],
            "depth": [Source(depth, clearing=True, min_obstacle_height=0.15, max_obstacle_height=0.8)],
            "mirror": mirror_sources if mode == "full" else [],
        }
        self.reset_costmap()
        self._topics = {source.topic.lstrip("/") for sources in self._sources.values() for source in sources}
        self._latest: dict[str, Any] = {}
        self._images: deque[Any] = deque(maxlen=1)
        self._raw_ranges_m = np.empty(0)
        self._frame_s, self._latency_s = frame_s, frame_s or 0.0

    def reset_costmap(self) -> None:
        self.layers = {name: ObstacleLayer() for name in self._sources}

    def wanted(self, topic: str) -> bool:
        return topic in self._topics

    def publish(self, topic: str, fields: Fields) -> None:
        self._latest[topic] = build(OUTPUTS[topic], fields)

    def receive(self, topic: str, fields: Fields) -> None:
        message = self._latest[topic] = build(INPUTS[topic], fields)
        if topic == "scan":
            self._raw_ranges_m = message.ranges
        if topic == "image" and self.mode != "none" and not self._images:
            self._images.append(message)
        self.relay.receive(topic, message)

    def update(self) -> NDArray:
        """Returns the combined grid."""
        if self._images and self.now_s > read_header(self._images[0]).stamp_s + self._latency_s:
            start_s = time.perf_counter()
            self.relay.process_image(self._images.pop())
            self._latency_s = self._frame_s or time.perf_counter() - start_s
        self.relay.corrected.release()
        self.relay.publish_walls()
        for name, sources in self._sources.items():
            fresh = [(source, self._latest.pop(source.topic.lstrip("/"), None)) for source in sources]
            self.layers[name].update(self._observe(source, message) for source, message in fresh if message)
        return np.maximum.reduce([layer.grid for layer in self.layers.values()])

    def _observe(self, source: Source, message: Any) -> tuple[Source, NDArray, NDArray]:
        if hasattr(message, "ranges"):
            scan = read_scan(message)
            dropped = (scan.ranges_m != self._raw_ranges_m) & (self.mode == "invalidation")
            dropped |= scan.ranges_m < scan.min_range_m
            points_m = (
                scan.directions
                * np.where(dropped | np.isinf(scan.ranges_m), math.nan, scan.ranges_m)[:, None]
            )
        elif hasattr(message, "encoding"):
            points_m = self._robot.camera.rays * to_metres(decode_depth(message))[..., None]
            points_m = points_m[::DEPTH_STRIDE, ::DEPTH_STRIDE].reshape(-1, 3)
        else:
            points_m = np.frombuffer(message.data, "<f4").reshape(-1, 3)
        pose = self.relay.pipeline.poses.odom_from(read_header(message))
        assert pose is not None
        return source, pose[:3, 3], move(pose, points_m.astype(float))

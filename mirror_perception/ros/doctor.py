"""Watches a live system through the node's own subscriptions and checks, and publishes nothing."""

import time
from collections import defaultdict
from typing import Any

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import ReliabilityPolicy

from mirror_perception.messages.fields import Fields
from mirror_perception.pipeline import Pipeline, load_detector
from mirror_perception.relay.diagnosis import check_clock, find_problems
from mirror_perception.relay.health import Health
from mirror_perception.relay.relay import Relay
from mirror_perception.relay.stream_detector import StreamDetector
from mirror_perception.relay.topics import COMPRESSED_IMAGE, IMAGE
from mirror_perception.ros.subscriptions import Subscriptions
from mirror_perception.settings import Settings

CHECK_PERIOD_S = 0.5
MAX_LOST_SHARE = 0.2
# By the start of a problem's key.
FIXES = {
    "no_image": "Start the driver, check ROS_DOMAIN_ID, or name the topic with --camera or --image.",
    "no_depth_tf": "Let the camera driver publish its static transforms.",
    "no_depth": "Enable the driver's depth stream, or name it with --depth.",
    "unusable_": "Calibrate the camera at this resolution, or name its CameraInfo topic.",
    "unregistered": "Name both CameraInfo topics, or use the driver's aligned depth.",
    "malformed": "Set the driver to an encoding that docs/reference.md lists.",
    "no_tf_": "Publish odometry and the sensor's mounting on TF, or set odom_frame.",
    "skew": "Enable the driver's frame synchronisation.",
    "dark": "Turn on the lights, or check the lens and the exposure.",
    "lost": "Make the driver publish reliably, or give its DDS a 64 MB shared-memory segment.",
    "no_clock": "Play the bag with --clock, or drop --use-sim-time.",
    "no_map": "Start localisation, or set map_frame.",
}


class NoSink:
    def wanted(self, topic: str) -> bool:
        return False

    def publish(self, topic: str, fields: Fields) -> None:
        pass


def examine(settings: Settings, topics: dict[str, str], sim_time: bool, duration_s: float) -> dict[str, Any]:
    detector = load_detector(settings)
    relay = Relay(Pipeline(settings), StreamDetector(detector), NoSink(), Health(time.monotonic))
    remappings = [word for role, topic in topics.items() for word in ("-r", f"{role}:={topic}")]
    rclpy.init(args=["doctor", "--ros-args", *remappings])
    try:
        node = Node("mirror_doctor", parameter_overrides=[Parameter("use_sim_time", value=sim_time)])
        stamps_s = _watch(node, relay, duration_s)
        check_clock(relay, node.get_clock().now().nanoseconds)
        found = {key: problem.message for key, problem in find_problems(relay).items()}
        if "no_image" in found:
            kinds = {IMAGE, COMPRESSED_IMAGE}
            offered = [
                name
                for name, types in node.get_topic_names_and_types()
                if kinds & {*types} and node.count_publishers(name)
            ]
            found["no_image"] += f" ({node.resolve_topic_name('image')})"
            found["no_image"] += f"; images are offered on: {', '.join(offered) or 'no topic'}"
        for role in ("image", "depth"):
            if (lost := _lost_share(stamps_s[role])) > MAX_LOST_SHARE:
                offers = node.get_publishers_info_by_topic(node.resolve_topic_name(role))
                best_effort = any(
                    offer.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers
                )
                found[f"lost_{role}"] = (
                    f"{lost:.0%} of {role} frames are lost" + best_effort * ", and their QoS is best-effort"
                )
    finally:
        rclpy.try_shutdown()
    return {
        "backend": detector.engine.description,
        **{f"{role}_hz": round(relay.health.rate_hz(role), 1) for role in ("image", "depth", "scan")},
        "problems": [
            {
                "problem": message,
                "fix": next((fix for start, fix in FIXES.items() if key.startswith(start)), ""),
            }
            for key, message in found.items()
        ],
    }


def _watch(node: Node, relay: Relay, duration_s: float) -> dict[str, list[float]]:
    stamps_s: dict[str, list[float]] = defaultdict(list)
    newest: list[Any] = []

    def receive(role: str, message: Any) -> None:
        relay.receive(role, message)
        if role in relay.latest:
            stamps_s[role].append(relay.latest[role].stamp_s)
        if role == "image":
            newest[:] = [message]

    def check() -> None:
        subscriptions.follow_publishers()
        subscriptions.collect()
        relay.pipeline.mirrors.refresh()
        if newest:
            relay.process_image(newest.pop())

    subscriptions = Subscriptions(node, receive)
    end_s = time.monotonic() + duration_s
    while (start_s := time.monotonic()) < end_s:
        check()
        while (left_s := start_s + CHECK_PERIOD_S - time.monotonic()) > 0:
            rclpy.spin_once(node, timeout_sec=left_s)
    check()  # a camera found late has had no frame examined yet
    return stamps_s


def _lost_share(stamps_s: list[float]) -> float:
    """The shorter steps between stamps give the camera's true period."""
    steps_s = np.diff(stamps_s)
    steps_s = steps_s[steps_s > 0]
    return float(1 - np.percentile(steps_s, 20) / steps_s.mean()) if len(steps_s) > 4 else 0.0

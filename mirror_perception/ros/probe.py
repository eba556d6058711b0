"""Starts the node in a process of its own and talks to it over DDS, on this computer only."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from mirror_perception.errors import MirrorPerceptionError
from mirror_perception.relay.topics import INPUTS, LATCHED, OUTPUTS
from mirror_perception.ros.conversion import message_class

NODE_COMMAND = (sys.executable, "-m", "mirror_perception", "node")
PATIENCE_S = 90.0


class Probe(ExitStack):
    """For the demo, the benchmark and tests."""

    def __init__(self, domain_id: int | None = None) -> None:
        super().__init__()
        # Never the default domain 0, where a real robot may be listening.
        self.domain_id = domain_id or 20 + os.getpid() % 80
        os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(self.domain_id))
        if os.environ.get("ROS_DISTRO") == "humble":
            os.environ["ROS_LOCALHOST_ONLY"] = "1"
        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        self.callback(context.try_shutdown)
        self.node = rclpy.create_node("mirror_probe", context=context)
        self.callback(self.node.destroy_node)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self.received: dict[str, list[Any]] = defaultdict(list)
        self.publishers: dict[str, Any] = {}
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, *ros_arguments: str, command: Iterable[str] = NODE_COMMAND, **popen: Any) -> None:
        self.process = subprocess.Popen([*command, "--ros-args", *ros_arguments], **popen)
        self.callback(self._stop, self.process)

    def listen(self, topic: str, callback: Callable[[Any], None] | None = None, raw: bool = False) -> Any:
        qos = _qos(topic)
        return self.node.create_subscription(
            message_class(OUTPUTS[topic]), topic, callback or self.received[topic].append, qos, raw=raw
        )

    def connect(self, inputs: Iterable[str], qos: QoSProfile | None = None) -> None:
        """Advertise inputs, and wait until the node and this side have found each other."""
        added = {
            topic: self.node.create_publisher(message_class(INPUTS[topic]), topic, qos or _qos(topic))
            for topic in inputs
        }
        self.publishers |= added
        self.wait(
            lambda: all(publisher.get_subscription_count() for publisher in added.values()),
            "its subscriptions",
        )
        self.spin(0.7)  # a match shows on one side a moment before the other

    def wait(self, condition: Callable[[], Any], what: str, timeout_s: float = PATIENCE_S) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            if self.process and self.process.poll() is not None:
                raise MirrorPerceptionError(f"the node exited with {self.process.returncode} before {what}")
            if time.monotonic() > deadline_s:
                raise MirrorPerceptionError(f"timed out waiting on the node for {what}")
            self.executor.spin_once(0.02)

    def spin(self, duration_s: float) -> None:
        deadline_s = time.monotonic() + duration_s
        while (left_s := deadline_s - time.monotonic()) > 0:
            self.executor.spin_once(left_s)

    @staticmethod
    def _stop(process: "subprocess.Popen[bytes]") -> None:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(5)
        finally:
            process.kill()


def _qos(topic: str) -> QoSProfile:
    return QoSProfile(
        depth=20,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if topic in LATCHED else DurabilityPolicy.VOLATILE,
    )

"""All that runs while the node is active: subscriptions, the worker, timers and services."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

from mirror_perception.errors import InputError
from mirror_perception.geometry.frames import Header
from mirror_perception.relay import wall_outputs
from mirror_perception.relay.diagnosis import check_clock, diagnostics, find_problems
from mirror_perception.relay.health import Level
from mirror_perception.relay.relay import Relay
from mirror_perception.ros.publishers import Publishers
from mirror_perception.ros.subscriptions import Subscriptions
from mirror_perception.ros.worker import InOrderWorker, NewestFrameWorker
from mirror_perception.settings import Settings

DEADLINE_POLL_S = 0.01
DISCOVERY_PERIOD_S = 0.25
DIAGNOSTICS_PERIOD_S = 0.5
LOG_REPEAT_S = 30.0


class Activity:
    def __init__(
        self, node: Node, relay: Relay, publishers: Publishers, settings: Callable[[], Settings], backend: str
    ) -> None:
        self._node, self._relay, self._publishers, self._backend = node, relay, publishers, backend
        self._idle = False
        self._logged_s: dict[str, float] = {}
        relay.health.started_s = relay.health.clock()
        self._mask_ready = node.create_guard_condition(self._release)
        self.worker = NewestFrameWorker(self._process, lambda: settings().max_rate_hz)
        self._depth_worker = InOrderWorker()
        relay.corrected.run_depth_job = self._depth_worker.submit
        self._subscriptions = Subscriptions(node, self._receive)
        self._subscriptions.follow_publishers()
        # Steady time, so that diagnostics go on when /clock does not.
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._timers = [
            node.create_timer(period_s, callback, clock=clock)
            for period_s, callback in (
                (DEADLINE_POLL_S, self._release),
                (wall_outputs.PERIOD_S, self._publish_walls),
                (DISCOVERY_PERIOD_S, self._subscriptions.follow_publishers),
                (DIAGNOSTICS_PERIOD_S, self._diagnose),
            )
        ]
        self._services = [
            node.create_service(Trigger, "mirror/clear", self._clear),
            node.create_service(Trigger, "mirror/save", self._save),
        ]

    def close(self) -> None:
        self._subscriptions.close()
        self.worker.stop()
        self._depth_worker.stop()
        for timer in self._timers:
            self._node.destroy_timer(timer)
        for service in self._services:
            self._node.destroy_service(service)
        self._node.destroy_guard_condition(self._mask_ready)

    def _receive(self, role: str, message: Any) -> None:
        self._relay.receive(role, message)
        if role == "image":
            # With odometry, the mirror map is a reader too.
            header = self._relay.latest.get("image")
            mapping = header and self._relay.pipeline.poses.odom_from(header) is not None
            self._idle = not (self._publishers.any_result_wanted() or mapping)
            if not self._idle and self.worker.offer(message):
                self._relay.health.mark("dropped")
        self._watch_deadlines()

    def _process(self, message: Any, arrived_s: float) -> None:
        if self._relay.process_image(message):
            self._relay.health.record_ms("age", 1000 * (time.monotonic() - arrived_s))
        if self._relay.corrected.next_deadline_s is not None:
            self._mask_ready.trigger()

    def _publish_walls(self) -> None:
        self._subscriptions.collect()
        self._relay.publish_walls()

    def _release(self) -> None:
        self._subscriptions.collect()
        self._relay.corrected.release()
        self._watch_deadlines()

    def _watch_deadlines(self) -> None:
        timer = self._timers[0]
        if self._relay.corrected.next_deadline_s is None:
            timer.cancel()
        elif timer.is_canceled():
            timer.reset()

    def _diagnose(self) -> None:
        node, health = self._node, self._relay.health
        now = Header(node.get_clock().now().nanoseconds, "")
        check_clock(self._relay, now.stamp_ns)
        for package in self._subscriptions.unavailable:
            health.report(package, f"{package} is not installed")
        problems = find_problems(self._relay, self._idle)
        for key, problem in problems.items():
            if key != "starting" and problem.at_s - self._logged_s.get(key, -LOG_REPEAT_S) >= LOG_REPEAT_S:
                self._logged_s[key] = problem.at_s
                if problem.level is Level.ERROR:
                    node.get_logger().error(problem.message)
                else:
                    node.get_logger().warning(problem.message)
        if self._publishers.wanted("/diagnostics"):
            extra = {
                "backend": self._backend,
                "activity": "idle: no output has a subscriber" if self._idle else "detecting",
                "image_topic": self._subscriptions.topic("image"),
                **{f"{stage}_ms": f"{value:.1f}" for stage, value in health.recent_ms().items()},
            }
            name = f"{node.get_namespace()}/{node.get_name()}".lstrip("/")
            self._publishers.publish("/diagnostics", diagnostics(self._relay, now, name, problems, extra))

    def _clear(self, _: Any, response: Any) -> Any:
        self._relay.pipeline.mirrors.forget(keep_learned_entries=False)
        response.success, response.message = True, "forgot every learned mirror"
        return response

    def _save(self, _: Any, response: Any) -> Any:
        try:
            response.success, response.message = True, self._relay.pipeline.mirrors.save()
        except (InputError, OSError) as error:
            response.success, response.message = False, str(error)
        return response

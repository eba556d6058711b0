"""Holds depth frames and scans briefly for a transform or a mask, then publishes them corrected."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

from mirror_perception.geometry.frames import DepthFrame, Header, Scan
from mirror_perception.messages import writing
from mirror_perception.pipeline import Pipeline
from mirror_perception.relay.health import Health
from mirror_perception.relay.pairing import FRESH_S, Recent, nearest
from mirror_perception.relay.topics import Sink
from mirror_perception.relay.waiting import Job, WaitingLine

MASK_WAIT_S = 0.15
TRANSFORM_WAIT_S = 0.04
SCAN, FILLED, FILTERED = "mirror/scan", "mirror/depth_filled", "mirror/depth_filtered"


class CorrectedOutputs:
    def __init__(self, pipeline: Pipeline, recent: Recent, sink: Sink, health: Health) -> None:
        self._pipeline, self._recent, self._sink, self._health = pipeline, recent, sink, health
        self._lines = {topic: WaitingLine() for topic in (SCAN, FILLED, FILTERED)}
        self.last_scan: tuple[Scan, NDArray] | None = None  # with its corrected ranges
        # The node gives depth a thread of its own, so that no scan queues behind it.
        self.run_depth_job: Callable[[Callable[[], None]], None] = lambda job: job()

    @property
    def next_deadline_s(self) -> float | None:
        return min((line.jobs[0].deadline_s for line in self._lines.values() if line.jobs), default=None)

    def add_depth(self, depth: DepthFrame, encoding: str) -> None:
        def send(topic: str) -> None:
            self.run_depth_job(partial(self._send_depth, depth, encoding, topic))

        has_pose = partial(self._has_pose, depth.header)
        self._hold(FILLED, TRANSFORM_WAIT_S, has_pose, send)
        self._hold(FILTERED, MASK_WAIT_S, lambda: self._recent.has_mask(depth.header) and has_pose(), send)

    def add_scan(self, scan: Scan, message: Any) -> None:
        send = partial(self._send_scan, scan, message)
        self._hold(SCAN, TRANSFORM_WAIT_S, partial(self._has_pose, scan.header), send)

    def release(self) -> None:
        """Send on what has waited long enough. Call it after each image, and at `next_deadline_s`."""
        for topic, line in self._lines.items():
            if line.jobs:
                with self._health.guard(topic):
                    line.release(self._health.clock())

    def _hold(
        self, topic: str, wait_s: float, ready: Callable[[], bool], send: Callable[[str], None]
    ) -> None:
        if self._sink.wanted(topic):
            self._lines[topic].jobs.append(Job(self._health.clock() + wait_s, ready, partial(send, topic)))

    def _has_pose(self, header: Header) -> bool:
        return not self._pipeline.poses.lags(header)

    def _send_depth(self, depth: DepthFrame, encoding: str, topic: str) -> None:
        with self._health.guard(topic):
            seen = self._recent.mask_for(depth)
            if topic == FILTERED and seen is None:
                self._health.report("unmasked_depth", "depth went out with no mask near its stamp")
            self._recent.count_late(depth.header)
            with self._health.timed("depth"):
                correction = self._pipeline.correct_depth(depth, seen)
                pixels = correction.filtered() if topic == FILTERED else correction.filled()
            self._sink.publish(topic, writing.image(depth.header, pixels, encoding))

    def _send_scan(self, scan: Scan, message: Any, topic: str) -> None:
        self._recent.count_late(scan.header)
        with self._health.timed("scan"):
            ranges_m = self._pipeline.correct_scan(
                scan, nearest(self._recent.observations, scan.header, FRESH_S)
            )
        self.last_scan = scan, ranges_m
        self._sink.publish(topic, writing.scan(message, ranges_m))

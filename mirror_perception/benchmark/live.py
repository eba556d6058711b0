"""Timings of the real node over DDS. The senders share its cores."""

import multiprocessing
import struct
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from mirror_perception.benchmark.measures import resident_mb, spread_ms
from mirror_perception.benchmark.workload import Workload
from mirror_perception.messages.fields import Fields
from mirror_perception.relay.topics import INPUTS, OUTPUTS
from mirror_perception.ros.conversion import to_bytes, to_message
from mirror_perception.ros.probe import Probe

RATES_HZ = {"/tf": 200, "scan": 40, "camera_info": 30, "depth_camera_info": 30, "depth": 30, "image": 30}
BASE_INPUTS, BASE_OUTPUT = ("/tf", "scan"), "mirror/scan"
MEASURED = ("mirror_mask", "mirror/depth_filtered", "mirror/depth_filled", BASE_OUTPUT)
NAVIGATION = ("mirror_mask", "mirror/obstacles", "mirror/clearing", "mirror/heartbeat", BASE_OUTPUT)
LEAD_S, WARM_UP_S = 4.0, 2.0
STAMP = struct.Struct("<iI")


class Sender:
    """Publishes fixed messages at their rates under fresh stamps, and notes how old the answers are."""

    def __init__(self, probe: Probe, inputs: dict[str, Fields], outputs: Iterable[str]) -> None:
        self._probe = probe
        self.ages_ms: dict[str, list[float]] = defaultdict(list)
        for topic in outputs:
            probe.listen(topic, partial(self._note, topic) if topic in MEASURED else lambda _: None, raw=True)
        probe.connect(inputs)
        self._packets = {
            topic: bytearray(to_bytes(INPUTS[topic], fields)) for topic, fields in inputs.items()
        }

    def measure(self, start_s: float, duration_s: float) -> dict[str, Any]:
        self.send_until(start_s)
        self.ages_ms.clear()
        self.send_until(start_s + duration_s)
        return {
            topic: {"hz": round(len(ages) / duration_s, 1), **spread_ms(ages)}
            for topic, ages in self.ages_ms.items()
        }

    def send_until(self, end_s: float) -> None:
        due_s = dict.fromkeys(self._packets, time.monotonic())
        while (now_s := time.monotonic()) < end_s:
            stamp = divmod(time.time_ns(), 10**9)
            for topic, packet in self._packets.items():
                if due_s[topic] <= now_s:
                    due_s[topic] = max(due_s[topic] + 1 / RATES_HZ[topic], now_s - 0.1)
                    # After the CDR preamble, and in a TFMessage after the count.
                    STAMP.pack_into(packet, 8 if topic == "/tf" else 4, *stamp)
                    self._probe.publishers[topic].publish(bytes(packet))
            self._probe.executor.spin_once(max(0.0, min(due_s.values()) - time.monotonic()))

    def _note(self, topic: str, data: bytes) -> None:
        seconds, nanoseconds = STAMP.unpack_from(data, 4)
        self.ages_ms[topic].append((time.time_ns() - seconds * 10**9 - nanoseconds) / 1e6)


def run(
    scene: Workload, ros_arguments: list[str], outputs: Iterable[str], duration_s: float
) -> dict[str, Any]:
    """If scans are read, every input is sent; otherwise only colour."""
    everything = BASE_OUTPUT in outputs
    inputs = scene.readings(0, everything)
    base_inputs = {topic: inputs.pop(topic) for topic in BASE_INPUTS if everything}
    # As on a robot, the lidar and odometry have a process of their own, which no image holds up.
    with Probe() as probe, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        probe.start("--log-level", "fatal", *ros_arguments)
        camera = Sender(
            probe, inputs, (topic for topic in OUTPUTS if topic in outputs and topic != BASE_OUTPUT)
        )
        probe.connect(["/tf_static"])
        probe.publishers["/tf_static"].publish(
            to_message(INPUTS["/tf_static"], scene.robot.static_transforms(0))
        )
        start_s = time.monotonic() + WARM_UP_S + LEAD_S * everything
        base = (
            pool.submit(_run_base, probe.domain_id, base_inputs, start_s, duration_s) if everything else None
        )
        figures = camera.measure(start_s, duration_s) | (base.result() if base else {})
        assert probe.process
        return dict(sorted(figures.items())) | {"peak_resident_mb": resident_mb(probe.process.pid)}


def _run_base(domain_id: int, inputs: dict[str, Fields], start_s: float, duration_s: float) -> dict[str, Any]:
    with Probe(domain_id) as probe:
        return Sender(probe, inputs, [BASE_OUTPUT]).measure(start_s, duration_s)

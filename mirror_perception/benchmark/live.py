"""Timings of the real node over DDS. The sender shares its cores."""

import re
import struct
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.serialization import serialize_message

from mirror_perception.benchmark.offline import spread_ms
from mirror_perception.benchmark.workload import Workload
from mirror_perception.geometry.frames import Header
from mirror_perception.messages import writing
from mirror_perception.relay.topics import INPUTS, OUTPUTS
from mirror_perception.ros.conversion import to_message
from mirror_perception.ros.probe import Probe
from mirror_perception.simulation.robot import CAMERA_FRAME, calibration, laser_scan, placement

RATES_HZ = {"/tf": 200, "scan": 40, "camera_info": 30, "depth_camera_info": 30, "depth": 30, "image": 30}
MEASURED = ("mirror_mask", "mirror/depth_filtered", "mirror/depth_filled", "mirror/scan")
WARM_UP_S = 2.0
STAMP = struct.Struct("<iI")


def run(scene: Workload, ros_arguments: list[str], everything: bool, duration_s: float) -> dict[str, Any]:
    """With `everything`, all inputs are sent and all outputs read; otherwise only colour and its mask."""
    header = Header(0, CAMERA_FRAME)
    inputs = {"image": writing.image(header, scene.rgb, "rgb8")}
    if everything:
        inputs |= {
            "/tf": placement(0, scene.place),
            "scan": laser_scan(scene.scan),
            "camera_info": calibration(header, scene.robot.camera),
            "depth_camera_info": calibration(header, scene.depth_camera),
            "depth": writing.image(header, scene.depth_mm, "16UC1"),
        }
    ages_ms: dict[str, list[float]] = defaultdict(list)

    def note(topic: str, data: bytes) -> None:
        seconds, nanoseconds = STAMP.unpack_from(data, 4)
        ages_ms[topic].append((time.time_ns() - seconds * 10**9 - nanoseconds) / 1e6)

    with Probe() as probe:
        for topic in OUTPUTS if everything else MEASURED[:1]:
            probe.listen(topic, partial(note, topic) if topic in MEASURED else lambda _: None, raw=True)
        probe.start("--log-level", "error", *ros_arguments)
        probe.connect([*inputs, "/tf_static"])
        probe.publishers["/tf_static"].publish(
            to_message(INPUTS["/tf_static"], scene.robot.static_transforms(0))
        )
        packets = {
            topic: bytearray(serialize_message(to_message(INPUTS[topic], fields)))
            for topic, fields in inputs.items()
        }
        _stream(probe, packets, WARM_UP_S)
        ages_ms.clear()
        _stream(probe, packets, duration_s)
        assert probe.process
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{probe.process.pid}/status").read_text())[0]
    rates = {
        topic: {"hz": round(len(ages) / duration_s, 1), **spread_ms(ages)}
        for topic, ages in sorted(ages_ms.items())
    }
    return rates | {"peak_resident_mb": round(int(peak_kb) / 1024)}


def _stream(probe: Probe, packets: dict[str, bytearray], duration_s: float) -> None:
    start_s = time.monotonic()
    due_s = dict.fromkeys(packets, start_s)
    while (now_s := time.monotonic()) < start_s + duration_s:
        stamp = divmod(time.time_ns(), 10**9)
        for topic in RATES_HZ:
            if due_s.get(topic, float("inf")) <= now_s:
                due_s[topic] = max(due_s[topic] + 1 / RATES_HZ[topic], now_s - 0.1)
                # After the CDR preamble, and in a TFMessage after the count.
                STAMP.pack_into(packets[topic], 8 if topic == "/tf" else 4, *stamp)
                probe.publishers[topic].publish(bytes(packets[topic]))
        probe.executor.spin_once(max(0.0, min(due_s.values()) - time.monotonic()))

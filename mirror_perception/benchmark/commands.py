"""Timings of `segment` and `replay`, each in a process of its own."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from mirror_perception.benchmark.measures import resident_mb, spread_ms
from mirror_perception.benchmark.workload import Workload
from mirror_perception.errors import MirrorPerceptionError
from mirror_perception.files import write_image
from mirror_perception.replay.bag_writer import BagWriter
from mirror_perception.simulation.recording import write_reading

FRAME_NS = 33_333_333


def segment(scene: Workload, flags: list[str], frames: int) -> dict[str, Any]:
    """From JPEG to PNG. Each mask's file says when it was done."""
    with tempfile.TemporaryDirectory() as scratch:
        images, masks = Path(scratch, "images"), Path(scratch, "masks")
        for index in range(frames + 1):
            write_image(images / f"{index}.jpg", scene.rgb)
        start_s = time.time()
        _, peak_mb = _run("segment", images, "--out", masks, *flags)
        done_s = sorted(path.stat().st_mtime for path in masks.iterdir())
    first = {"first_mask_s": round(done_s[0] - start_s, 2), "peak_resident_mb": peak_mb}
    return spread_ms(list(1000 * np.diff(done_s))) | first


def replay(scene: Workload, flags: list[str], frames: int, everything: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        with BagWriter(Path(scratch, "bag")) as bag:
            write_reading(bag, FRAME_NS, "/tf_static", scene.robot.static_transforms(0))
            for stamp_ns in range(FRAME_NS, (frames + 1) * FRAME_NS, FRAME_NS):
                for reading in scene.readings(stamp_ns, everything).items():
                    write_reading(bag, stamp_ns, *reading)
        printed, peak_mb = _run(
            "replay", Path(scratch, "bag"), "--out", Path(scratch, "out"), "--json", *flags
        )
    return {"mean": round(1000 / json.loads(printed)["frames_per_second"], 2), "peak_resident_mb": peak_mb}


def _run(*arguments: object) -> tuple[str, int]:
    """What a command printed, and its peak memory in MB."""
    command = [sys.executable, "-m", "mirror_perception", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        process, peak_mb = subprocess.Popen(command, stdout=output, stderr=log), 0
        # Polled, since the kernel's own count for a child starts at its parent's size.
        while process.poll() is None:
            peak_mb = max(peak_mb, resident_mb(process.pid))
            time.sleep(0.1)
        for file in (output, log):
            file.seek(0)
        if process.wait():
            raise MirrorPerceptionError(f"{arguments[0]} failed: {log.read().splitlines()[-1]}")
        return output.read(), peak_mb

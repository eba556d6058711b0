"""Runs the node at 30 Hz through camera restarts and malformed frames.

python tools/soak.py MINUTES [-p NAME:=VALUE ...]
"""

import json
import sys
import time

from mirror_perception.benchmark.live import NAVIGATION, Sender
from mirror_perception.benchmark.measures import resident_mb
from mirror_perception.benchmark.workload import workload
from mirror_perception.relay.topics import IMAGE, TF
from mirror_perception.ros.conversion import to_message
from mirror_perception.ros.probe import Probe

SETTLED_S, ROUND_S, ROUNDS_A_RESTART = 120, 5, 12
MAX_GROWTH = 1.05
FAULTS = ({"height": 60000, "width": 60000}, {"encoding": "nonsense"}, {"height": 0}, {"step": 10**6})


def soak(duration_s: float, ros_arguments: list[str]) -> dict[str, float]:
    scene = workload(640, 480)
    inputs = scene.readings(0, everything=True)
    start_s, rounds, stalls, masks, memory_mb = time.monotonic(), 0, 0, 0, []
    with Probe() as probe:
        probe.start("--log-level", "fatal", *ros_arguments)
        sender = Sender(probe, inputs, NAVIGATION)
        probe.connect(["/tf_static"])
        probe.publishers["/tf_static"].publish(to_message(TF, scene.robot.static_transforms(0)))
        while (now_s := time.monotonic()) < start_s + duration_s:
            rounds += 1
            if rounds % ROUNDS_A_RESTART == 0:
                for topic in ("image", "depth"):
                    probe.node.destroy_publisher(probe.publishers.pop(topic))
                probe.spin(1.5)
                probe.connect(["image", "depth"])
            for topic in ("image", "depth"):
                probe.publishers[topic].publish(
                    to_message(IMAGE, inputs[topic] | FAULTS[rounds % len(FAULTS)])
                )
            probe.spin(0.1)
            sender.ages_ms.clear()
            sender.send_until(time.monotonic() + ROUND_S)
            probe.wait(lambda: probe.process and probe.process.poll() is None, "the end of the soak")
            stalls += not (sender.ages_ms["mirror_mask"] and sender.ages_ms["mirror/scan"])
            masks += len(sender.ages_ms["mirror_mask"])
            if probe.process and now_s > start_s + SETTLED_S:
                memory_mb.append(resident_mb(probe.process.pid, peak=False))
    return {
        "masks": masks,
        "restarts": rounds // ROUNDS_A_RESTART,
        "malformed": 2 * rounds,
        "stalls": stalls,
        "settled_mb": memory_mb[0],
        "halfway_mb": memory_mb[len(memory_mb) // 2],
        "most_mb": max(memory_mb),
        "last_mb": memory_mb[-1],
    }


if __name__ == "__main__":
    result = soak(max(60 * float(sys.argv[1]), SETTLED_S + 3 * ROUND_S), sys.argv[2:])
    print(json.dumps(result))
    sys.exit(result["stalls"] > 0 or result["most_mb"] > MAX_GROWTH * result["settled_mb"])

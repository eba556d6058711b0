"""Plays a bag through the real node and draws what came out."""

from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.files import to_metres
from mirror_perception.messages.colour import decode_colour
from mirror_perception.messages.depth import decode_depth
from mirror_perception.messages.fields import read_header
from mirror_perception.replay.bag_reader import Bag
from mirror_perception.replay.discovery import choose_topics
from mirror_perception.ros.probe import Probe

SHOWN = ("mirror_mask/overlay", "mirror/depth_filtered", "mirror/depth_filled")
FARTHEST_M = 8.0


def play(probe: Probe, path: Path, outputs: tuple[str, ...]) -> dict[str, list[Any]]:
    """Frame by frame, so that none is dropped. Returns the outputs, and the depth that went in."""

    def answered(frames: int) -> bool:
        return all(len(probe.received[topic]) >= frames for topic in outputs)

    with Bag(path) as bag:
        roles = {topic: role for role, topic in choose_topics(bag, {}, []).items()}
        for topic in outputs:
            probe.listen(topic)
        probe.connect(roles.values())
        frames = 0
        for record in bag.records(roles):
            role = roles[record.topic]
            probe.publishers[role].publish(bytes(record.data))
            probe.spin(0.01)
            if role == "depth":
                probe.received[role].append(bag.decode(record))
            elif role == "image":
                frames += 1
                probe.wait(partial(answered, frames), "a frame's results")
    return probe.received


def picture(received: dict[str, list[Any]], index: int) -> NDArray:
    overlay, filtered, filled = (received[topic][index] for topic in SHOWN)
    assert read_header(overlay) == read_header(filled)
    panels = {
        "mirror_mask": decode_colour(overlay).copy(),
        "depth in: a phantom room": _coloured(received["depth"][index]),
        "depth_filtered": _coloured(filtered),
        "depth_filled: a wall": _coloured(filled),
    }
    for title, panel in panels.items():
        panel[:26] //= 3
        cv2.putText(panel, title, (8, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    return np.hstack(list(panels.values()))


def _coloured(depth: Any) -> NDArray:
    depth_m = to_metres(decode_depth(depth))
    levels = (255 * np.clip(1 - np.nan_to_num(depth_m) / FARTHEST_M, 0.05, 1)).astype(np.uint8)
    return cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)[..., ::-1] * np.isfinite(depth_m)[..., None]

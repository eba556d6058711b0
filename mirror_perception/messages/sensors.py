"""CameraInfo, LaserScan and TFMessage to plain values."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mirror_perception.errors import InputError
from mirror_perception.geometry.camera import Camera
from mirror_perception.geometry.frames import Scan
from mirror_perception.geometry.transforms import Pose
from mirror_perception.messages.fields import read_header

MAX_BEAMS = 20_000


def read_camera(info: Any) -> Camera:
    """The camera of the published image, after the region of interest and binning."""
    whole, roi = Camera.calibrated(info.width, info.height, info.k, info.d, info.distortion_model), info.roi
    width, height = roi.width or whole.width, roi.height or whole.height
    camera = replace(
        whole, width=width, height=height, cx=whole.cx - roi.x_offset, cy=whole.cy - roi.y_offset
    )
    if max(info.binning_x, info.binning_y) <= 1:
        return camera
    return camera.resized(width // max(info.binning_x, 1), height // max(info.binning_y, 1))


def read_scan(message: Any) -> Scan:
    ranges_m = np.asarray(message.ranges, np.float32)
    if not 0 < len(ranges_m) <= MAX_BEAMS:
        raise InputError(f"a scan of {len(ranges_m)} beams is empty or over {MAX_BEAMS}")
    if not (math.isfinite(message.angle_min) and 1e-6 < abs(message.angle_increment) < 7):
        raise InputError("the scan's angles are not finite, or its increment is 0")
    limits = message.range_min, message.range_max
    return Scan(read_header(message), ranges_m, message.angle_min, message.angle_increment, *limits)


def read_transforms(message: Any) -> Iterator[tuple[str, str, float, Pose]]:
    """Parent, child, stamp and pose of each."""
    for stamped in message.transforms:
        shift, turn = stamped.transform.translation, stamped.transform.rotation
        pose = (shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w)
        header = read_header(stamped)
        if math.isfinite(sum(pose)) and 0.9 < math.hypot(*pose[3:]) < 1.1:
            yield header.frame, stamped.child_frame_id.lstrip("/"), header.stamp_s, pose

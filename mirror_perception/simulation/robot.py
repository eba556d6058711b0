"""A simulated robot's sensors and TF, as message fields."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.camera import Camera
from mirror_perception.geometry.frames import Header, Scan
from mirror_perception.messages import writing
from mirror_perception.messages.fields import Fields, header_fields
from mirror_perception.simulation.boxes import yaw_pose
from mirror_perception.simulation.sensors import camera_pose

CAMERA_FRAME, LIDAR_FRAME = "camera_optical_frame", "laser"
LIDAR_HEIGHT_M = 0.3
OPTICAL_QUATERNION = (-0.5, 0.5, -0.5, 0.5)

Place = tuple[float, float, float]  # x and y in metres, yaw in radians


@dataclass(frozen=True)
class Robot:
    """A level camera and a lidar, both above the origin of base_link."""

    camera: Camera
    camera_height_m: float = 0.6

    def camera_pose(self, place: Place) -> NDArray:
        return camera_pose(np.array([*place[:2], self.camera_height_m]), place[2])

    def lidar_pose(self, place: Place) -> NDArray:
        return yaw_pose(np.array([*place[:2], LIDAR_HEIGHT_M]), place[2])

    def static_transforms(self, stamp_ns: int) -> Fields:
        header = Header(stamp_ns, "base_link")
        return {
            "transforms": [
                transform(header, CAMERA_FRAME, (0, 0, self.camera_height_m), OPTICAL_QUATERNION),
                transform(header, LIDAR_FRAME, (0, 0, LIDAR_HEIGHT_M), (0, 0, 0, 1)),
            ]
        }


def transform(
    header: Header, child: str, position_m: tuple[float, ...], quaternion: tuple[float, ...]
) -> Fields:
    rotation = dict(zip("xyzw", map(float, quaternion), strict=True))
    return {
        "header": header_fields(header),
        "child_frame_id": child,
        "transform": {"translation": writing.xyz(position_m), "rotation": rotation},
    }


def placement(stamp_ns: int, place: Place, parent: str = "odom", child: str = "base_link") -> Fields:
    x, y, yaw = place
    return {
        "transforms": [
            transform(Header(stamp_ns, parent), child, (x, y, 0), (0, 0, np.sin(yaw / 2), np.cos(yaw / 2)))
        ]
    }


def calibration(header: Header, camera: Camera) -> Fields:
    return {
        **writing.camera_info(header, camera.shape, None),
        "distortion_model": "equidistant" if camera.fisheye else "plumb_bob",
        "d": writing.packed(np.array(camera.distortion, float), "d"),
        "k": camera.matrix.ravel(),
        "r": np.eye(3).ravel(),
        "p": np.column_stack([camera.matrix, np.zeros(3)]).ravel(),
    }


def laser_scan(scan: Scan) -> Fields:
    return {
        "header": header_fields(scan.header),
        "angle_min": scan.first_angle_rad,
        "angle_max": scan.first_angle_rad + scan.angle_step_rad * (len(scan.ranges_m) - 1),
        "angle_increment": scan.angle_step_rad,
        "range_min": scan.min_range_m,
        "range_max": scan.max_range_m,
        "ranges": writing.packed(scan.ranges_m, "f"),
    }

"""Our results as message fields."""

import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.frames import Header
from mirror_perception.geometry.keepout import Keepout
from mirror_perception.messages.fields import Fields, header_fields, read_header

FLOAT32 = 7
TRIANGLE_LIST, DELETE_ALL = 11, 3
CONFIRMED_COLOUR = {"r": 0.0, "g": 0.8, "b": 1.0, "a": 0.6}
TENTATIVE_COLOUR = {"r": 1.0, "g": 0.7, "b": 0.0, "a": 0.5}
NO_ROTATION = {"x": 0.0, "y": 0.0, "z": 0.0, "w": 1.0}


def packed(values: Any, code: str = "B") -> "array.array[Any]":
    """rclpy takes an array.array as it is, but checks any other sequence item by item."""
    result = array.array(code)
    result.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return result


def image(header: Header, pixels: NDArray, encoding: str) -> Fields:
    return {
        "header": header_fields(header),
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": encoding,
        "step": pixels[0].nbytes,
        "data": packed(pixels),
    }


def camera_info(header: Header, shape: tuple[int, int], info: Any | None) -> Fields:
    """`info` under a new header; with none, an uncalibrated one, whose K is zeros."""
    if info is None:
        return {"header": header_fields(header), "height": shape[0], "width": shape[1]}
    return {
        "header": header_fields(header),
        **_copied(info, "height width distortion_model binning_x binning_y"),
        **{name: np.array(getattr(info, name), float) for name in "krp"},
        "d": packed(np.array(info.d, float), "d"),
        "roi": _copied(info.roi, "x_offset y_offset height width do_rectify"),
    }


def scan(original: Any, ranges_m: NDArray) -> Fields:
    return {
        "header": header_fields(read_header(original)),
        **_copied(
            original, "angle_min angle_max angle_increment time_increment scan_time range_min range_max"
        ),
        "ranges": packed(ranges_m, "f"),
        "intensities": packed(np.asarray(original.intensities, np.float32), "f"),
    }


def cloud(header: Header, points_m: NDArray) -> Fields:
    return {
        "header": header_fields(header),
        "height": 1,
        "width": len(points_m),
        "fields": [
            {"name": name, "offset": 4 * axis, "datatype": FLOAT32, "count": 1}
            for axis, name in enumerate("xyz")
        ],
        "point_step": 12,
        "row_step": 12 * len(points_m),
        "data": packed(points_m.astype("<f4")),
        "is_dense": True,
    }


def occupancy_grid(header: Header, keepout: Keepout) -> Fields:
    origin = {"position": xyz((*keepout.origin_m, 0)), "orientation": NO_ROTATION}
    height, width = keepout.cells.shape
    return {
        "header": header_fields(header),
        "info": {"resolution": keepout.resolution_m, "width": width, "height": height, "origin": origin},
        "data": packed(keepout.cells, "b"),
    }


def markers(header: Header, confirmed: list[NDArray], tentative: list[NDArray]) -> Fields:
    """From each wall's four corners."""
    shown = [{"header": header_fields(header), "action": DELETE_ALL}]
    for name, walls, colour in (
        ("confirmed", confirmed, CONFIRMED_COLOUR),
        ("tentative", tentative, TENTATIVE_COLOUR),
    ):
        if walls:
            shown.append(
                {
                    "header": header_fields(header),
                    "ns": name,
                    "type": TRIANGLE_LIST,
                    "pose": {"orientation": NO_ROTATION},
                    "scale": xyz((1, 1, 1)),
                    "color": colour,
                    "points": [xyz(corner) for corners in walls for corner in corners[[0, 1, 2, 0, 2, 3]]],
                }
            )
    return {"markers": shown}


def transforms(original: Any) -> Fields:
    return {
        "transforms": [
            {
                "header": header_fields(read_header(stamped)),
                "child_frame_id": stamped.child_frame_id,
                "transform": {
                    "translation": _copied(stamped.transform.translation, "x y z"),
                    "rotation": _copied(stamped.transform.rotation, "x y z w"),
                },
            }
            for stamped in original.transforms
        ]
    }


def xyz(values: Any) -> Fields:
    return dict(zip("xyz", map(float, values), strict=True))


def _copied(message: Any, names: str) -> Fields:
    return {name: getattr(message, name) for name in names.split()}

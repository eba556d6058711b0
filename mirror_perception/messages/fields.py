"""Pieces that all messages share.

A message is read by attribute, so rclpy and rosbags objects both serve. One is written as a
nested dict, which `ros` and `replay` turn into their own classes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mirror_perception.errors import InputError
from mirror_perception.geometry.frames import Header

Fields = dict[str, Any]

MAX_PIXELS = 4096 * 4096


def read_header(message: Any) -> Header:
    stamp = message.header.stamp
    return Header(int(stamp.sec) * 10**9 + int(stamp.nanosec), message.header.frame_id)


def header_fields(header: Header) -> Fields:
    sec, nanosec = divmod(header.stamp_ns, 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": header.frame_id}


def require_size(width: int, height: int) -> None:
    if not (width > 0 and height > 0 and width * height <= MAX_PIXELS and max(width, height) < 2**15 - 1):
        raise InputError(f"a size of {width}x{height} is empty or over {MAX_PIXELS // 2**20} megapixels")


def read_pixels(message: Any, dtype: str, channels: int, rows: int | None = None) -> NDArray:
    """rows, width, channels in this machine's byte order; a view of the message where possible."""
    require_size(message.width, message.height)
    stored = np.dtype(dtype).newbyteorder(">" if message.is_bigendian else "<")
    rows, row_bytes = rows or message.height, message.width * channels * stored.itemsize
    data = np.frombuffer(message.data, np.uint8)
    if message.step < row_bytes or len(data) < rows * message.step:
        raise InputError(
            f"{len(data)} bytes with a step of {message.step} are too few for "
            f"{message.width}x{message.height} {message.encoding}"
        )
    packed = np.ascontiguousarray(data[: rows * message.step].reshape(rows, -1)[:, :row_bytes])
    return packed.view(stored).astype(dtype, copy=False).reshape(rows, message.width, channels)

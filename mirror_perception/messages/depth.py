"""Depth Image and compressedDepth to uint16 millimetres or float32 metres."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mirror_perception.errors import InputError
from mirror_perception.messages.colour import decompress
from mirror_perception.messages.fields import read_pixels
from mirror_perception.messages.rvl import decode_rvl

DTYPES = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
COMPRESSION_HEADER = struct.Struct("<iff")


def depth_encoding(message: Any) -> str:
    encoding = message.format.partition(";")[0].strip() if hasattr(message, "format") else message.encoding
    if encoding.lower() not in DTYPES:
        raise InputError(f"unknown depth encoding {encoding[:40]!r}; expected 16UC1, mono16 or 32FC1")
    return str(encoding)


def decode_depth(message: Any) -> NDArray:
    dtype = DTYPES[depth_encoding(message).lower()]
    if not hasattr(message, "format"):
        return read_pixels(message, dtype, 1)[..., 0]
    data = np.frombuffer(message.data, np.uint8)
    # The plain `compressed` transport holds a 16-bit PNG with no header before it.
    has_header = "compressedDepth" in message.format
    if len(data) <= COMPRESSION_HEADER.size or not (has_header or dtype == "u2"):
        raise InputError(f"{message.format[:60]!r} with {len(data)} bytes is not compressedDepth")
    _, numerator, offset = COMPRESSION_HEADER.unpack_from(data.data)
    payload = data[COMPRESSION_HEADER.size * has_header :]
    values = decode_rvl(payload) if message.format.endswith("rvl") else decompress(payload)
    if values.dtype != np.uint16 or values.ndim != 2:
        raise InputError("compressedDepth holds no 16-bit, one-channel image")
    if dtype == "u2":
        return values
    with np.errstate(all="ignore"):
        return np.where(values, np.float32(numerator) / (values - np.float32(offset)), np.float32(np.nan))

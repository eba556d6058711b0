"""Run-length, variable-length depth coding (Wilson, 2017), as compressed_depth_image_transport writes it."""

import struct

import numpy as np
from numpy.typing import NDArray

from mirror_perception.errors import InputError
from mirror_perception.messages.fields import require_size

SIZE = struct.Struct("<II")
MAX_NIBBLES = 11  # of three bits each, for 32 bits
MAX_BYTES_PER_PIXEL = 4


def decode_rvl(data: NDArray) -> NDArray:
    if len(data) < SIZE.size + 4:
        raise InputError("the RVL data is cut short")
    width, height = SIZE.unpack_from(data.data)
    require_size(width, height)
    numbers = _numbers(data[SIZE.size :][: 16 + MAX_BYTES_PER_PIXEL * width * height])

    # Each run is a count of zeros, a count of values, then that many differences.
    lookup, is_difference = numbers.data, np.ones(len(numbers), bool)
    runs: list[int] = []
    position = pixels = 0
    while pixels < width * height and position + 2 <= len(numbers):
        zeros, values = lookup[position], lookup[position + 1]
        if not zeros + values:
            break
        is_difference[position] = is_difference[position + 1] = False
        runs += (zeros, values)
        position, pixels = position + 2 + values, pixels + zeros + values
    if pixels != width * height or position > len(numbers):
        raise InputError(f"the RVL data does not hold {width}x{height} pixels")
    zigzag = numbers[:position][is_difference[:position]]
    depth = np.zeros(pixels, np.uint16)
    depth[np.repeat(np.arange(len(runs)) % 2 == 1, runs)] = np.cumsum(
        ((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16), dtype=np.uint16
    )
    return depth.reshape(height, width)


def _numbers(data: NDArray) -> NDArray:
    """Little-endian words hold nibbles, high first; a nibble's top bit says that more follow."""
    in_order = data[: len(data) // 4 * 4].reshape(-1, 4)[:, ::-1].ravel()
    nibbles = np.column_stack([in_order >> 4, in_order & 15]).ravel()
    ends = np.flatnonzero(nibbles < 8).astype(np.int32)
    numbers = nibbles[ends].astype(np.uint32)
    longer = np.arange(len(ends), dtype=np.int32)
    for back in range(1, MAX_NIBBLES + 1):
        longer = longer[(ends[longer] >= back) & (nibbles[np.maximum(ends[longer] - back, 0)] >= 8)]
        numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - back] & 7
    if len(longer):
        raise InputError("the RVL data holds a number of over 32 bits")
    return numbers

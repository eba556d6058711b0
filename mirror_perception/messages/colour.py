"""Image and CompressedImage to RGB."""

import io
import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mirror_perception.errors import InputError
from mirror_perception.files import stretch_to_8_bits
from mirror_perception.messages.fields import read_pixels, require_size

# OpenCV names a Bayer pattern by its second row, so the letters differ from ROS's.
BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
LAYOUTS: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{f"bayer_{pattern}": (1, code) for pattern, code in BAYER.items()},
}
# Encoding: bits, channels, conversion.
ENCODINGS = {f"{name}{bits}": (bits, *layout) for name, layout in LAYOUTS.items() for bits in (8, 16)}
ENCODINGS |= {"8uc1": ENCODINGS["mono8"], "8uc3": ENCODINGS["bgr8"], "8uc4": ENCODINGS["bgra8"]}
ENCODINGS |= dict.fromkeys(("yuv422", "uyvy"), (8, 2, cv2.COLOR_YUV2RGB_UYVY))
ENCODINGS |= dict.fromkeys(("yuv422_yuy2", "yuyv"), (8, 2, cv2.COLOR_YUV2RGB_YUY2))
PLANAR = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
JPEG_SCAN, JPEG_END = b"\xff\xda", b"\xff\xd9"
PNG_SIGNATURE_BYTES, PNG_CHUNK, PNG_CRC_BYTES = 8, struct.Struct(">I4s"), 4


def decode_colour(message: Any) -> NDArray:
    try:
        return _compressed(message) if hasattr(message, "format") else _raw(message)
    except cv2.error as error:
        raise InputError(f"the image does not fit its encoding: {error.err}") from error


def _raw(message: Any) -> NDArray:
    encoding = message.encoding.lower()
    if encoding in PLANAR:
        if message.height % 2:
            raise InputError(f"{encoding} needs an even height, not {message.height}")
        return cv2.cvtColor(read_pixels(message, "u1", 1, message.height * 3 // 2), PLANAR[encoding])
    if encoding not in ENCODINGS:
        raise InputError(f"unknown colour encoding {message.encoding[:40]!r}")
    bits, channels, conversion = ENCODINGS[encoding]
    pixels = read_pixels(message, f"u{bits // 8}", channels)
    if channels == 2 and message.width % 2:
        raise InputError(f"{encoding} needs an even width, not {message.width}")
    rgb = pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    return rgb if bits == 8 else stretch_to_8_bits(rgb)


def _compressed(message: Any) -> NDArray:
    """The format reads "ORIGINAL; CODEC compressed STORED", or just the codec."""
    pixels = decompress(np.frombuffer(message.data, np.uint8))
    original, _, transport = message.format.lower().partition(";")
    if pixels.dtype != np.uint8:
        pixels = stretch_to_8_bits(pixels)
    if pixels.ndim == 2:
        return cv2.cvtColor(pixels, BAYER.get(original[6:10], cv2.COLOR_GRAY2RGB))
    if "compressed rgb" in transport:
        return np.ascontiguousarray(pixels[..., :3])
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def decompress(data: NDArray) -> NDArray:
    """JPEG or PNG, as stored. The size is checked first, since OpenCV would allocate it."""
    payload = data.tobytes()
    try:
        with Image.open(io.BytesIO(payload), formats=("JPEG", "PNG")) as image:
            require_size(*image.size)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError("the compressed image is not a JPEG or PNG of a usable size") from error
    length = _png_length(payload) if image.format == "PNG" else _jpeg_length(payload)
    pixels = cv2.imdecode(data[:length], cv2.IMREAD_UNCHANGED) if length else None
    if pixels is None:
        raise InputError("the compressed image is corrupt")
    return pixels


def _jpeg_length(payload: bytes) -> int:
    """0 if it is cut short, since OpenCV 4 would paint the rest grey."""
    return len(payload) if payload.rfind(JPEG_END) > payload.rfind(JPEG_SCAN) else 0


def _png_length(payload: bytes) -> int:
    """0 if a chunk overruns it. OpenCV 5 allocates whatever one claims, up to 4 GB, even after IEND."""
    end, kind = PNG_SIGNATURE_BYTES, b""
    while kind != b"IEND" and end + PNG_CHUNK.size <= len(payload):
        length, kind = PNG_CHUNK.unpack_from(payload, end)
        end += PNG_CHUNK.size + length + PNG_CRC_BYTES
    return end if kind == b"IEND" and end <= len(payload) else 0

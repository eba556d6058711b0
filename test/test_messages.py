import struct

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from mirror_perception.errors import InputError
from mirror_perception.messages.colour import decode_colour
from mirror_perception.messages.depth import decode_depth
from mirror_perception.messages.sensors import read_camera
from mirror_perception.messages.writing import packed

RGB = np.dstack(
    [*np.meshgrid(np.linspace(160, 230, 64), np.linspace(90, 130, 48)), np.full((48, 64), 30)]
).astype(np.uint8)
GREY = RGB[..., 0]


def raw(pixels, encoding, padding=0, big=False, **overrides):
    rows = np.ascontiguousarray(pixels.byteswap() if big else pixels).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    fields = {
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "step": rows.shape[1],
        "data": packed(rows),
    }
    return Image(encoding=encoding, is_bigendian=int(big), **(fields | overrides))


def compressed(format_, data):
    return CompressedImage(format=format_, data=packed(np.frombuffer(bytes(data), np.uint8)))


def mosaic(pattern):
    pixels = np.empty_like(GREY)
    for index, letter in enumerate(pattern):
        pixels[index // 2 :: 2, index % 2 :: 2] = RGB[index // 2 :: 2, index % 2 :: 2, "rgb".index(letter)]
    return pixels


def yuv_forms():
    planes = cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_I420)
    luma, (u, v) = planes[:48], planes[48:].reshape(2, 24, 32)
    chroma = np.dstack([u, v]).reshape(24, 64)
    tall = np.repeat(chroma, 2, axis=0)
    yield from (raw(np.dstack([tall, luma]), name) for name in ("yuv422", "uyvy"))
    yield from (raw(np.dstack([luma, tall]), name) for name in ("yuv422_yuy2", "yuyv"))
    yield raw(np.vstack([luma, chroma]), "nv12", height=48)


def encode_rvl(depth):
    """Slow and direct, from the format's description."""
    numbers, previous, values = [], 0, depth.ravel().tolist()
    while values:
        zeros = next((i for i, v in enumerate(values) if v), len(values))
        count = next((i for i, v in enumerate(values[zeros:]) if not v), len(values) - zeros)
        numbers += [zeros, count]
        for value in values[zeros : zeros + count]:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
        values = values[zeros + count :]
    digits = ""
    for number in numbers:
        *leading, last = (int(digit) for digit in f"{number:o}"[::-1])
        digits += "".join(f"{digit + 8:x}" for digit in leading) + f"{last:x}"
    words = [int(digits[i : i + 8].ljust(8, "0"), 16) for i in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", *depth.shape[::-1], *words)


@pytest.mark.parametrize(
    "message",
    [
        raw(RGB, "rgb8"),
        raw(RGB[..., ::-1], "bgr8"),
        raw(np.dstack([RGB, GREY]), "rgba8"),
        raw(np.dstack([RGB[..., ::-1], GREY]), "bgra8"),
        compressed("png", cv2.imencode(".png", RGB[..., ::-1])[1]),
    ],
)
def test_lossless_colour_forms_are_identical(message):
    assert np.array_equal(decode_colour(message), RGB)


@pytest.mark.parametrize(
    "message",
    [
        *(raw(mosaic(pattern), f"bayer_{pattern}8") for pattern in ("rggb", "bggr", "gbrg", "grbg")),
        *yuv_forms(),
        *(
            compressed(name, cv2.imencode(".jpg", RGB[..., ::-1])[1])
            for name in ("jpeg", "rgb8; jpeg compressed bgr8")
        ),
    ],
)
def test_lossy_colour_forms_have_the_right_colours(message):
    assert np.abs(decode_colour(message).astype(int) - RGB).mean() < 2


@pytest.mark.parametrize(
    "message",
    [
        raw(GREY, "mono8"),
        raw(GREY.astype(np.uint16) << 8, "mono16", big=True),
        raw(GREY.astype(np.uint16) << 4, "mono16"),
        compressed("yuv422_yuy2; jpeg compressed mono8", cv2.imencode(".jpg", GREY)[1]),
    ],
)
def test_grey_forms(message):
    assert np.abs(decode_colour(message).astype(int) - GREY[..., None]).max() <= 2


@given(st.integers(1, 641), st.integers(0, 7), st.booleans(), st.sampled_from(["16UC1", "mono16", "32FC1"]))
def test_padding_and_byte_order_change_nothing(width, padding, big, encoding):
    values = np.random.default_rng(width).integers(0, 9000, (5, width, 3))
    depth = values[..., 0].astype("f4" if encoding == "32FC1" else "u2")
    assert np.array_equal(decode_depth(raw(depth, encoding, padding, big)), depth)
    assert np.array_equal(decode_colour(raw(values.astype("u1"), "rgb8", padding)), values.astype("u1"))


@given(
    arrays(
        "u2", array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.just(0) | st.integers(0, 65535)
    )
)
def test_compressed_depth(values):
    for codec, payload in (("png", bytes(cv2.imencode(".png", values)[1])), ("rvl", encode_rvl(values))):
        data = struct.pack("<iff", 0, 10100.0, -1009.0) + payload
        assert np.array_equal(decode_depth(compressed(f"16UC1; compressedDepth {codec}", data)), values)
        metres = np.where(values, 10100 / (values + 1009.0), np.nan)
        np.testing.assert_allclose(
            decode_depth(compressed(f"32FC1; compressedDepth {codec}", data)), metres, rtol=1e-6
        )


def huge_jpeg():
    data = bytearray(cv2.imencode(".jpg", RGB)[1])
    start = data.index(b"\xff\xc0") + 5
    data[start : start + 4] = struct.pack(">HH", 60000, 60000)
    return data


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw(RGB, "rgb8", data=packed(RGB[:9])), "too few"),
        (raw(RGB, "rgb8", step=5), "too few"),
        (raw(RGB, "rgb8", width=0), "0x48"),
        (raw(RGB, "rgb8", width=60000, height=60000), "60000x60000"),
        (raw(RGB, "cmyk"), "cmyk"),
        (compressed("jpeg", b"\xff\xd8\xff garbage"), "JPEG"),
        (compressed("jpeg", cv2.imencode(".jpg", RGB)[1][:-150]), "corrupt"),
        (compressed("jpeg", huge_jpeg()), "size"),
    ],
)
def test_malformed_colour_is_named(message, cause):
    with pytest.raises(InputError, match=cause):
        decode_colour(message)


@given(st.binary(max_size=60), st.integers(0, 6), st.integers(0, 6))
def test_arbitrary_rvl_decodes_to_its_size_or_is_refused(noise, width, height):
    message = compressed("16UC1; compressedDepth rvl", bytes(12) + struct.pack("<II", width, height) + noise)
    try:
        assert decode_depth(message).shape == (height, width)
    except InputError as error:
        assert "RVL" in str(error) or "size" in str(error)


def test_camera_info_allows_for_its_region_and_binning():
    info = CameraInfo(
        width=640,
        height=480,
        k=[500.0, 0.0, 319.5, 0.0, 500.0, 239.5, 0.0, 0.0, 1.0],
        binning_x=2,
        binning_y=2,
    )
    info.roi.x_offset, info.roi.width, info.roi.height = 120, 400, 480
    camera = read_camera(info)
    assert (camera.shape, camera.fx, camera.cx) == ((240, 200), 250, 99.5)
    with pytest.raises(InputError, match="zeros"):
        read_camera(CameraInfo(width=640, height=480))

"""Fuzzes a parser with atheris: `python tools/fuzz.py image|depth|mirrors SECONDS`.

Any exception but InputError is a crash, as is a gigabyte or five seconds spent on one input.
"""

import contextlib
import resource
import struct
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import atheris
import cv2
import numpy as np

with atheris.instrument_imports(include=["mirror_perception", "yaml"]):
    from mirror_perception.errors import InputError
    from mirror_perception.geometry.mirrors_file import load_mirrors
    from mirror_perception.messages.colour import ENCODINGS, PLANAR, decode_colour
    from mirror_perception.messages.depth import DTYPES, decode_depth

RAW = struct.Struct("<BBHHH")  # encoding, byte order, height, width, step
COLOUR_FORMATS = ["jpeg", "png", "rgb8; png compressed rgb8", "bayer_rggb8; png compressed mono8"]
DEPTH_FORMATS = [
    f"{kind}; compressedDepth{codec}" for kind in ("16UC1", "32FC1") for codec in (" png", " rvl")
]


def message(data: bytes, formats: list[str], encodings: list[str]) -> SimpleNamespace:
    choice, order, height, width, step = RAW.unpack_from(data.ljust(RAW.size))
    if choice < len(formats):
        return SimpleNamespace(format=formats[choice], data=data[1:])
    layout = {"height": height, "width": width, "step": step, "is_bigendian": order}
    return SimpleNamespace(encoding=encodings[choice % len(encodings)], data=data[RAW.size :], **layout)


def image(data: bytes) -> None:
    rgb = decode_colour(message(data, COLOUR_FORMATS, [*ENCODINGS, *PLANAR]))
    assert rgb.dtype == np.uint8 and rgb.shape[2] == 3 and rgb.size


def depth(data: bytes) -> None:
    pixels = decode_depth(message(data, DEPTH_FORMATS, list(DTYPES)))
    assert pixels.dtype in (np.uint16, np.float32) and pixels.ndim == 2 and pixels.size


def mirrors(data: bytes) -> None:
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(data)
        assert all(
            np.isfinite(entry.wall().corners_m).all() for entry in load_mirrors(Path(file.name), "map")
        )


def seeds() -> list[bytes]:
    grey = np.arange(24, dtype=np.uint8).reshape(4, 6)
    pictures = [
        (".jpg", cv2.merge([grey] * 3)),
        (".png", cv2.merge([grey] * 4)),
        (".png", grey * np.uint16(99)),
    ]
    payloads = [cv2.imencode(*picture)[1].tobytes() for picture in pictures]
    payloads += [
        struct.pack("<iff", 0, 1e4, -9) + body
        for body in (payloads[-1], struct.pack("<III", 2, 1, 0x11400000))
    ]
    return [
        *(bytes([choice]) + payload for choice in range(4) for payload in payloads),
        *(RAW.pack(choice, 0, 4, 4, 32) + bytes(range(192)) for choice in range(4, 40)),
        b"version: 1\nframe: map\nmirrors:\n"
        b"- {name: a, start: [0, 1.5], end: [2, 1e1], top: 2, lean_deg: 3}\n",
        b"%YAML 1.1\n---\nversion: !!int 0x1\nframe: 'map'\nmirrors:\n"
        b"- &a\n  start: [0, 1]\n  end: [1, 1]\n- *a\n",
    ]


def main(parser: str, seconds: str) -> None:
    parse = {"image": image, "depth": depth, "mirrors": mirrors}[parser]

    def attempt(data: bytes) -> None:
        before_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        with contextlib.suppress(InputError):
            parse(data)
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kb < 1e6

    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(seeds()):
            Path(corpus, str(index)).write_bytes(seed)
        # No limit on the total: instrumented numpy code leaks about 10 MB a second.
        limits = f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=0"
        atheris.Setup([sys.argv[0], corpus, *limits], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

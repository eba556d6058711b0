"""Input past a stated limit is refused quickly, and without the memory that it claims."""

import os
import subprocess
import sys

SCRIPT = """
import resource, struct, sys, time, zlib
from pathlib import Path
from types import SimpleNamespace as Message
from mirror_perception.errors import InputError
from mirror_perception.files import read_rgb
from mirror_perception.geometry.mirrors_file import load_mirrors
from mirror_perception.messages.colour import decode_colour
from mirror_perception.messages.depth import decode_depth
from mirror_perception.messages.sensors import read_scan

def png(side):
    chunks = b"IHDR" + struct.pack(">IIBBBBB", side, side, 16, 6, 0, 0, 0), b"IDAT" + zlib.compress(bytes(99))
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\\x89PNG\\r\\n\\x1a\\n" + b"".join(framed)

def check(refused):
    start_s = time.process_time()
    try:
        refused()
    except InputError:
        print(time.process_time() - start_s < 1)

# Before the cap, under which OpenCV's own allocation would fail and pass for a refusal.
huge_chunk = struct.pack(">I4sI", 2**32 - 240, b"IEND", 0)
for before in (b"", struct.pack(">I4sI", 0, b"IEND", 0)):
    check(lambda: decode_colour(Message(format="png", data=png(4)[:33] + before + huge_chunk)))

folder = Path(sys.argv[1])
(folder / "huge.png").write_bytes(png(9000))
with (folder / "huge.yaml").open("wb") as file:
    file.truncate(2 << 30)
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
for refused in (
    lambda: decode_colour(Message(encoding="rgb8", height=60000, width=60000, step=180000, data=b"0")),
    lambda: decode_colour(Message(format="png", data=png(60000))),
    lambda: decode_depth(Message(format="16UC1; compressedDepth png", data=bytes(12) + png(9000))),
    lambda: decode_depth(Message(format="16UC1; compressedDepth rvl", data=bytes(12) + b"\\xff" * 16)),
    lambda: read_scan(Message(ranges=[0.0] * 20001)),
    lambda: read_rgb(folder / "huge.png"),
    lambda: load_mirrors(folder / "huge.yaml", "map"),
):
    check(refused)
"""


def test_each_limit_refuses_within_a_second_under_a_gigabyte(tmp_path):
    single = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path], capture_output=True, text=True, env=single
    )
    assert done.stdout.split() == ["True"] * 9, done.stderr

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from mirror_perception.geometry.camera import Camera
from mirror_perception.pipeline import load_detector
from mirror_perception.settings import Settings

ROOT = Path(__file__).parent.parent
OVER_DDS = ("test_node", "test_packaging")

os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(20 + os.getpid() % 80))
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))  # outlives the private cache
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """In parallel, a file stays on one worker, and so do all that use DDS, whose domains could clash."""
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        item.add_marker(pytest.mark.xdist_group("dds" if item.path.stem in OVER_DDS else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros_log"))


@pytest.fixture(scope="session")
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"needs the real data in {folder}")
    return folder


@pytest.fixture(scope="session")
def detector():
    return load_detector(Settings(backend="openvino"))


@pytest.fixture(scope="session")
def drive_bag(tmp_path_factory):
    """Eight rendered frames of the demo's mirror, with depth, scans, TF and true masks."""
    from mirror_perception.simulation.drives import past_mirror_and_doorway
    from mirror_perception.simulation.recording import record
    from mirror_perception.simulation.robot import Robot

    room, places = past_mirror_and_doorway(16)
    folder = tmp_path_factory.mktemp("bags") / "drive"
    record(
        folder,
        room,
        Robot(Camera.from_field_of_view(256, 192, 75), 0.8),
        places[:8],
        1700 * 10**15,
        samples=4,
    )
    return folder


@pytest.fixture(scope="session")
def views(drive_bag):
    """That bag's colour, depth and true masks, as arrays."""
    from mirror_perception.messages.colour import decode_colour
    from mirror_perception.messages.depth import decode_depth
    from mirror_perception.replay.bag_reader import Bag

    with Bag(drive_bag) as bag:
        colours, depths, masks = (
            [bag.decode(r) for r in bag.records([t])] for t in ("/image", "/depth", "/true_mask")
        )
    return [
        (decode_colour(colour), decode_depth(depth), decode_colour(mask)[..., 0] > 0)
        for colour, depth, mask in zip(colours, depths, masks, strict=True)
    ]


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, "-m", "mirror_perception", *map(str, arguments)], capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout if status == 0 else done.stderr.splitlines()[-1]

    return run

"""The package as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

from mirror_perception.evaluation.metrics import iou
from mirror_perception.files import read_mask, write_image
from mirror_perception.ros.probe import Probe

SOURCES = (
    "mirror_perception",
    "launch",
    "config",
    "resource",
    "scripts",
    "setup.py",
    "package.xml",
    "pyproject.toml",
    "LICENSE",
)


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "src" / "mirror_perception"
    copy.mkdir(parents=True)
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, copy / name)
    return copy


def test_colcon_builds_a_package_whose_node_starts(source, tmp_path):
    run(Path(sys.executable).with_name("colcon"), "build", cwd=tmp_path)
    prefix = tmp_path / "install" / "mirror_perception"
    for name in (
        "ament_index/resource_index/packages/mirror_perception",
        "mirror_perception/launch/detector.launch.py",
        "mirror_perception/config/cameras.yaml",
    ):
        assert (prefix / "share" / name).exists()
    assert list(prefix.rglob("weights/mirror_stream.onnx"))
    start = f'source install/setup.sh && exec {prefix}/lib/mirror_perception/mirror-perception node "$@"'
    with Probe() as probe:
        probe.start(command=["bash", "-c", start, "node"], cwd=tmp_path)
        probe.connect(["image"])


def test_a_wheel_runs_segment_without_torch_or_ros(source, tmp_path, views):
    clean = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")
    }
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    run(sys.executable, "-m", "venv", "--without-pip", venv := tmp_path / "venv")
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        venv / "bin/python",
        "install",
        "--no-compile",
        *tmp_path.glob("*.whl"),
    )
    assert not [*venv.glob("lib/*/site-packages/torch"), *venv.glob("lib/*/site-packages/rclpy")]
    write_image(tmp_path / "room.png", views[0][0])
    run(
        venv / "lib/mirror_perception/mirror-perception",
        "segment",
        "room.png",
        "--out",
        "out",
        cwd=tmp_path,
        env=clean,
    )
    assert iou(read_mask(tmp_path / "out/room.png"), views[0][2]) > 0.6

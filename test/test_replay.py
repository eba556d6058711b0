import hashlib
import json
import shutil
import signal
import subprocess
import sys
import time

import pytest
import yaml
from mcap.reader import make_reader
from rclpy.serialization import deserialize_message
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from mirror_perception.evaluation.datasets import read_dataset
from mirror_perception.evaluation.scoring import score
from mirror_perception.files import read_rgb
from mirror_perception.geometry.frames import Header
from mirror_perception.geometry.mirrors_file import load_mirrors
from mirror_perception.messages import writing
from mirror_perception.relay.topics import IMAGE, OUTPUTS
from mirror_perception.replay.bag_reader import Bag
from mirror_perception.replay.bag_writer import BagWriter
from mirror_perception.ros.conversion import message_class

GIVEN = ("--masks-from", "/true_mask")


def contents(path):
    with Bag(path) as bag:
        return list(bag.records(bag.types))


def summary(out):
    return json.loads((out / "summary.json").read_text())


def write_frames(folder, frames, topics=("/image",), period_s=0.1):
    with BagWriter(folder) as bag:
        for index, rgb in enumerate(frames):
            for topic in topics:
                stamp_ns = 10**9 + int(index * period_s * 1e9)
                bag.write(topic, IMAGE, stamp_ns, writing.image(Header(stamp_ns, topic), rgb, "rgb8"))
    return folder


def rewrite(source, folder, plugin=rosbag2.StoragePlugin.MCAP, compression=None, part=slice(None)):
    writer = rosbag2.Writer(folder, version=8, storage_plugin=plugin)
    if compression:
        writer.set_compression(compression, rosbag2.CompressionFormat.ZSTD)
    with writer:
        records, store = contents(source)[part], get_typestore(Stores.ROS2_HUMBLE)
        connections = {
            topic: writer.add_connection(topic, kind, typestore=store)
            for topic, kind in dict(r[:2] for r in records).items()
        }
        for record in records:
            writer.write(connections[record.topic], record.logged_ns, record.data)
    return next(path for path in folder.iterdir() if path.name != "metadata.yaml")


def humble_db3(source, folder):
    import sqlite3

    file = rewrite(source, folder, rosbag2.StoragePlugin.SQLITE3)
    with sqlite3.connect(file) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;")
    return file


def ros1(source, folder):
    folder.mkdir()
    subprocess.run(
        [
            sys.executable,
            "-m",
            "rosbags.convert",
            "--src",
            source,
            "--dst",
            folder / "one.bag",
            "--dst-typestore",
            "ros1_noetic",
        ],
        check=True,
    )
    return folder / "one.bag"


def split(source, folder):
    folder.mkdir()
    for number, part in ((2, slice(20)), (10, slice(20, None))):
        rewrite(source, folder.parent / f"part{number}", part=part).rename(folder / f"split_{number}.mcap")
    return folder


def zstd(mode):
    return lambda source, folder: rewrite(source, folder, compression=mode).parent


@pytest.fixture(scope="module")
def replayed(drive_bag, cli, tmp_path_factory):
    out = tmp_path_factory.mktemp("replay")
    cli(
        "replay",
        drive_bag,
        "--out",
        out,
        "--truth",
        "/true_mask",
        "--video",
        "--min-iou",
        0.6,
        "--min-mirrors",
        1,
    )
    return out


@pytest.fixture(scope="module")
def with_given_masks(drive_bag, cli, tmp_path_factory):
    cli("replay", drive_bag, "--out", out := tmp_path_factory.mktemp("given"), *GIVEN)
    return out


def test_the_results(replayed):
    result = summary(replayed)
    assert (result["frames"], result["confirmed_mirrors"], result["partial"], result["problems"]) == (
        8,
        1,
        False,
        [],
    )
    assert {"iou", "ber", "mae", "f_beta", "flicker"} <= result["scores"].keys()
    (entry,) = load_mirrors(replayed / "mirrors.yaml", "odom")
    keepout = yaml.safe_load((replayed / "keepout.yaml").read_text())
    column, row = ((entry.wall().centre_m[:2] - keepout["origin"][:2]) / keepout["resolution"]).astype(int)
    assert read_rgb(replayed / keepout["image"])[::-1][row, column, 0] == 0
    report = (replayed / "report.html").read_text()
    assert report.count("data:image/png") == 2 and "Mirror 1: confirmed" in report and "://" not in report
    assert (replayed / "overlay.mp4").stat().st_size > 1000


def test_mcap_and_rclpy_read_every_output(replayed):
    topics = set()
    with next((replayed / "bag").glob("*.mcap")).open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            decoded = deserialize_message(message.data, message_class(schema.name))
            topics.add(channel.topic)
            if channel.topic == "/mirror_mask":
                assert decoded.header.stamp.nanosec % 250_000_000 == 0 and len(decoded.data) == 256 * 192
    assert topics == {"/" + topic.lstrip("/") for topic in OUTPUTS} | {"/tf", "/tf_static"}


def test_two_replays_are_identical_and_leave_the_input_alone(replayed, drive_bag, cli, tmp_path):
    def digests():
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in drive_bag.iterdir()}

    before = digests()
    cli("replay", drive_bag, "--out", tmp_path)
    assert contents(tmp_path / "bag") == contents(replayed / "bag") and digests() == before


@pytest.mark.parametrize(
    "form",
    [
        rewrite,
        humble_db3,
        ros1,
        split,
        zstd(rosbag2.CompressionMode.FILE),
        zstd(rosbag2.CompressionMode.MESSAGE),
    ],
    ids=["lone mcap", "humble db3", "ros1", "split", "zstd file", "zstd message"],
)
def test_every_form_of_bag_gives_the_same_result(form, drive_bag, with_given_masks, cli, tmp_path):
    cli("replay", form(drive_bag, tmp_path / "in"), "--out", tmp_path / "out", *GIVEN)
    assert (tmp_path / "out/mirrors.yaml").read_text() == (with_given_masks / "mirrors.yaml").read_text()
    assert (summary(tmp_path / "out")["frames"], summary(tmp_path / "out")["confirmed_mirrors"]) == (8, 1)


@pytest.mark.parametrize("form", [rewrite, humble_db3, ros1])
def test_a_cut_bag_is_processed_and_marked_partial(form, drive_bag, cli, tmp_path):
    file = form(drive_bag, tmp_path / "in")
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * 0.7)])
    cli("replay", file.parent, "--out", tmp_path / "out", *GIVEN)
    assert summary(tmp_path / "out")["partial"] and 2 <= summary(tmp_path / "out")["frames"] < 8
    assert "Partial result" in (tmp_path / "out/report.html").read_text()


def test_two_cameras_are_listed_and_html_in_names_stays_text(views, cli, tmp_path):
    hostile = "/<script>alert(1)</script>"
    bag = write_frames(tmp_path / "<img src=x>", [views[0][0]], ("/front/image", hostile))
    message = cli("replay", bag, "--out", tmp_path / "out", status=1)
    assert (
        all(part in message for part in ("/front/image", hostile, "--image"))
        and not (tmp_path / "out").exists()
    )
    cli("replay", bag, "--out", tmp_path / "out", "--image", hostile)
    report = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in report and "<script" not in report and "<img src=x" not in report


def test_nothing_is_overwritten_unasked_and_limits_set_the_status(with_given_masks, drive_bag, cli, tmp_path):
    out = shutil.copytree(with_given_masks, tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    assert "--overwrite" in cli("replay", drive_bag, "--out", out, status=1)
    assert "change the input" in cli("replay", out / "bag", "--out", out, "--overwrite", status=1)
    assert "above the limit" in cli(
        "replay", drive_bag, "--out", out, "--overwrite", *GIVEN, "--max-mirrors", 0, status=1
    )
    assert (out / "notes.txt").read_text() == "mine"


def test_a_full_disk_leaves_a_result_marked_partial(drive_bag, tmp_path):
    command = [sys.executable, "-m", "mirror_perception", "replay", drive_bag, "--out", tmp_path, *GIVEN]
    done = subprocess.run(["prlimit", "--fsize=500000", *command], capture_output=True, text=True)
    assert done.returncode == 1 and "too large" in done.stderr and "Traceback" not in done.stderr
    assert summary(tmp_path)["partial"] and not (tmp_path / "report.html").exists()


def test_an_interrupted_run_leaves_a_readable_partial_result(views, tmp_path):
    bag, out = write_frames(tmp_path / "in", [views[0][0][::4, ::4]] * 600), tmp_path / "out"
    process = subprocess.Popen([sys.executable, "-m", "mirror_perception", "replay", bag, "--out", out])
    while not (out / "bag").exists() and process.poll() is None:
        time.sleep(0.05)
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130 and summary(out)["partial_reasons"] == ["the replay was interrupted"]
    assert (
        0
        < summary(out)["frames"]
        == sum(record.topic == "/mirror_mask" for record in contents(out / "bag"))
        < 600
    )


def test_realtime_drops_frames(views, cli, tmp_path):
    bag = write_frames(tmp_path / "in", [views[0][0]] * 40, period_s=0.005)
    result = json.loads(cli("replay", bag, "--out", tmp_path / "out", "--realtime", "--json"))
    assert result["frames"] <= 6 and result["frames"] + result["dropped"] == 40


@pytest.mark.parametrize(
    ("name", "flags", "depth"),
    [
        ("realsense/single_depth_color_640x480.bag", (), "/device_0/sensor_0/Depth_0/image/data"),
        ("rerun", (), None),
        ("spot/raw.bag", ("--image", "/spot/camera/frontleft/image"), "/spot/depth/frontleft/image"),
        ("spot/compressed.bag", ("--image", "/spot/camera/hand_color/image/compressed"), None),
    ],
)
def test_bags_from_other_software(name, flags, depth, data, cli, tmp_path):
    result = json.loads(cli("replay", data / "bags" / name, "--out", tmp_path, "--json", *flags))
    assert (result["frames"], result["malformed"], result["topics"].get("depth")) == (1, 0, depth)


@pytest.mark.parametrize("name", ["bathroom_0007", "bathroom_0013", "bathroom_0019"])
def test_a_real_clip_scores_as_under_evaluate(name, data, detector, cli, tmp_path):
    folder = data / "nyu_video/val" / name
    (clip,) = read_dataset(folder)
    bag = write_frames(tmp_path / "in", (read_rgb(frame.image) for frame in clip))
    result = json.loads(
        cli("replay", bag, "--out", tmp_path / "out", "--truth", folder / "SegmentationClassPNG", "--json")
    )
    assert result["scores"] == pytest.approx(score(detector, [clip]))

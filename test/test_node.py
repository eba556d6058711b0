"""The real node in a process of its own, over DDS."""

import array
import itertools
import os
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_srvs.srv import Trigger

from mirror_perception.evaluation.metrics import iou
from mirror_perception.files import read_mask, read_rgb
from mirror_perception.geometry.frames import Header
from mirror_perception.messages import writing
from mirror_perception.messages.colour import decode_colour
from mirror_perception.messages.depth import decode_depth
from mirror_perception.messages.fields import read_header
from mirror_perception.pipeline import load_detector
from mirror_perception.relay.topics import IMAGE, INPUTS
from mirror_perception.replay.bag_reader import Bag
from mirror_perception.ros.conversion import message_class, to_message
from mirror_perception.ros.demo import play
from mirror_perception.ros.probe import NODE_COMMAND, Probe
from mirror_perception.ros.subscriptions import Subscriptions
from mirror_perception.settings import Settings

DOMAINS = itertools.count(os.getpid())


@pytest.fixture
def probe():
    with Probe(20 + next(DOMAINS) % 80) as probe:
        yield probe


def image(pixels, encoding="rgb8", stamp_ns=None):
    return to_message(IMAGE, writing.image(Header(stamp_ns or time.time_ns(), "camera"), pixels, encoding))


def start(probe, *arguments, topics=("mirror_mask", "/diagnostics"), inputs=("image",), **options):
    probe.start(*arguments, **options)
    for topic in topics:
        probe.listen(topic)
    probe.connect(inputs)


def exchange(probe, message, topic="mirror_mask"):
    probe.received[topic].clear()
    probe.publishers["image"].publish(message)
    probe.wait(lambda: probe.received[topic], topic, 20)
    return probe.received[topic][0]


def status(probe, condition):
    def current():
        found = [
            (s, {v.key: v.value for v in s.values})
            for d in probe.received["/diagnostics"][-1:]
            for s in d.status
        ]
        return found and condition(*found[0]) and found[0]

    probe.wait(current, "diagnostics", 10)
    return current()


def call(probe, kind, name, **fields):
    client = probe.node.create_client(kind, name)
    probe.wait(client.service_is_ready, name)
    probe.spin(0.3)
    answer = client.call_async(kind.Request(**fields))
    probe.wait(answer.done, name)
    return answer.result()


def set_parameter(probe, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    return call(probe, SetParameters, "mirror_detector/set_parameters", parameters=parameters).results[0]


@pytest.fixture(params=["generated", "real"])
def clip(request, views):
    """Frames that end on one with a true mask."""
    if request.param == "generated":
        return views[:4]
    folder = request.getfixturevalue("data") / "nyu_video/val/bathroom_0013"
    truth = read_mask(folder / "SegmentationClassPNG/0095.png")
    return [
        (
            read_rgb(folder / f"JPEGImages/{n:04}.jpg"),
            cv2.imread(str(folder / f"depth/{n:04}.png"), cv2.IMREAD_UNCHANGED),
            truth,
        )
        for n in range(92, 96)
    ]


def test_frames_in_masks_and_invalidated_depth_out(probe, clip):
    topics = (
        "mirror_mask",
        "mirror_mask/camera_info",
        "mirror_mask/confidence",
        "mirror_mask/overlay",
        "mirror/depth_filtered",
    )
    start(probe, topics=topics, inputs=("image", "depth"))
    exchange(probe, image(clip[0][0]), topics[3])  # the first inference is slow
    probe.wait(lambda: all(probe.received[topic] for topic in topics[:4]), "its other answers")
    for rgb, depth, _ in clip:
        for topic in topics:
            probe.received[topic].clear()
        sent = image(rgb)
        probe.publishers["image"].publish(sent)
        probe.wait(lambda: all(probe.received[topic] for topic in topics[:4]), "a mask")
        probe.publishers["depth"].publish(image(depth, "16UC1", read_header(sent).stamp_ns))
        probe.wait(lambda: probe.received[topics[4]], "depth")
        for topic in topics:
            (result,) = probe.received[topic]
            assert result.header == sent.header
            assert (result.height, result.width) == (depth if topic == topics[4] else rgb).shape[:2]
        mask = decode_colour(probe.received["mirror_mask"][0])[..., 0]
        assert set(np.unique(mask)) <= {0, 255}
        marked = cv2.resize(mask, depth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
        filtered = decode_depth(probe.received[topics[4]][0])
        assert np.array_equal(filtered[~marked], depth[~marked])
        assert ((filtered == depth) | (filtered == 0)).all()
    truth = clip[-1][2]
    assert iou(mask > 0, truth) > 0.6
    reflection = (cv2.resize(truth.view(np.uint8), depth.shape[::-1]) > 0) & marked & (depth > 0)
    assert (filtered[reflection] == 0).mean() > 0.9


@pytest.mark.parametrize("model", ["vmd_net", "mirror_sam"])
def test_a_papers_model_runs_by_name_at_its_own_threshold(probe, views, model):
    pytest.importorskip("transformers")
    detector = load_detector(Settings(model=model))
    start(probe, "-p", f"model:={model}")
    mask = decode_colour(exchange(probe, image(views[0][0])))[..., 0]
    assert np.array_equal(mask, detector.detect(views[0][0]).mask)
    (threshold,) = call(probe, GetParameters, "mirror_detector/get_parameters", names=["threshold"]).values
    assert threshold.double_value == detector.engine.outlining.threshold


def test_a_malformed_frame_is_counted_and_the_next_one_works(probe, views):
    start(probe)
    short = image(views[0][0])
    short.data = array.array("B", bytes(10))
    probe.publishers["image"].publish(short)
    report, values = status(probe, lambda _, values: values["malformed"] == "1")
    assert "10 bytes" in report.message and values["backend"].startswith("openvino int8")
    assert exchange(probe, image(views[0][0])).width == 256


def test_cameras_of_any_reliability_or_transport_come_and_go(probe, views):
    rgb = views[0][0][::4, ::4]
    masks = []
    probe.node.create_subscription(Image, "/left/mirror_mask", masks.append, 5)
    jpeg = CompressedImage(format="jpeg", data=writing.packed(cv2.imencode(".jpg", rgb)[1]))
    cameras = (
        ("/cam", image(rgb), qos_profile_sensor_data),
        ("/cam", image(rgb), 5),
        ("/cam/compressed", jpeg, qos_profile_sensor_data),
    )
    for topic, message, qos in cameras:
        publisher = probe.node.create_publisher(type(message), topic, qos)
        timer = probe.node.create_timer(0.1, lambda p=publisher, m=message: p.publish(m))
        if not probe.process:
            probe.start("-r", "image:=/cam", "-r", "__ns:=/left")
        probe.wait(lambda: masks, f"masks from {topic}")
        probe.node.destroy_timer(timer)
        probe.node.destroy_publisher(publisher)
        probe.spin(0.7)
        masks.clear()


def test_the_newest_frame_wins(probe, views):
    start(probe, "-p", "max_rate_hz:=4")
    for _ in range(45):
        probe.publishers["image"].publish(last := image(views[0][0]))
        probe.spin(1 / 30)
    masks = probe.received["mirror_mask"]
    probe.wait(lambda: masks and masks[-1].header == last.header, "the last frame")
    assert len(masks) < 25
    status(probe, lambda _, values: int(values["dropped"]) > 10)


def test_a_backlog_of_scans_is_taken_whole_in_one_round(probe):
    publisher, stamps = probe.node.create_publisher(message_class(INPUTS["scan"]), "scan", 20), []
    Subscriptions(probe.node, lambda _, scan: stamps.append(scan.header.stamp.sec)).follow_publishers()
    probe.wait(publisher.get_subscription_count, "a match")
    for second in range(20):
        publisher.publish(to_message(INPUTS["scan"], {"header": {"stamp": {"sec": second}}}))
    time.sleep(0.5)
    probe.wait(lambda: stamps, "a scan")
    assert stamps == list(range(20))


def test_a_silent_clock_and_a_dead_camera_are_named(probe):
    start(probe, "-p", "use_sim_time:=true")
    report, _ = status(probe, lambda report, _: report.level == report.ERROR)
    assert "/clock" in report.message and "no frames" in report.message


def test_stamps_that_are_hours_off_are_named(probe, views):
    start(probe)
    sent = image(views[0][0], stamp_ns=time.time_ns() - 3 * 3600 * 10**9)
    assert exchange(probe, sent).header == sent.header
    status(probe, lambda report, _: "s off this node's clock" in report.message)


def test_parameters_and_lifecycle(probe, views):
    start(probe, "-p", "threshold:=1")
    frame = views[0][0]
    assert call(probe, GetState, "mirror_detector/get_state").current_state.label == "active"
    described = call(
        probe, DescribeParameters, "mirror_detector/describe_parameters", names=list(Settings.model_fields)
    )
    assert all(item.description for item in described.descriptors)
    assert not any(exchange(probe, image(frame)).data)
    assert not set_parameter(probe, "threshold", 1.5).successful
    assert "unconfigured" in set_parameter(probe, "threads", 1).reason
    assert set_parameter(probe, "threshold", 0.3).successful
    assert any(exchange(probe, image(frame)).data)
    assert "mirrors_file" in call(probe, Trigger, "mirror/save").message
    assert call(probe, Trigger, "mirror/clear").success

    def change(*transitions):
        for transition in transitions:
            assert call(
                probe, ChangeState, "mirror_detector/change_state", transition=Transition(id=transition)
            ).success

    change(Transition.TRANSITION_DEACTIVATE)
    probe.wait(lambda: not probe.publishers["image"].get_subscription_count(), "unsubscribing")
    change(Transition.TRANSITION_CLEANUP)
    assert set_parameter(probe, "threads", 1).successful
    change(Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE)
    probe.spin(1.0)
    assert any(exchange(probe, image(frame)).data)


@pytest.mark.parametrize(
    ("stop", "running"), [(signal.SIGINT, True), (signal.SIGTERM, True), (signal.SIGINT, False)]
)
def test_a_signal_exits_cleanly(probe, views, stop, running):
    if running:
        start(probe, stderr=subprocess.PIPE)
        probe.publishers["image"].publish(image(views[0][0]))
    else:
        probe.start(stderr=subprocess.PIPE, env=os.environ | {"XDG_CACHE_HOME": os.devnull})
        assert b"building the engine" in next(line for line in probe.process.stderr if b"building" in line)
    probe.process.send_signal(stop)
    errors = probe.process.communicate(timeout=10)[1]
    assert probe.process.returncode == 0 and b"Traceback" not in errors


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("treshold:=0.3", "did you mean 'threshold'"),
        ("backend:=tpu", "backend"),
        ("model:=nothing", "nothing"),
        ("mirrors_file:=/no/such.yaml", "does not exist"),
    ],
)
def test_a_bad_parameter_stops_the_node_with_one_line(cli, argument, cause):
    assert cause in cli("node", "--ros-args", "-p", argument, status=1)


def test_a_missing_dependency_names_the_interpreter_and_the_fix():
    hidden = "import sys; sys.modules['pydantic'] = None; from mirror_perception.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", hidden, NODE_COMMAND[-1]], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        f"error: pydantic is not installed; run `{sys.executable} -m pip install pydantic`"
    ]


def test_the_node_and_replay_give_the_same_masks_and_a_wall(probe, drive_bag, cli, tmp_path):
    cli("replay", drive_bag, "--out", tmp_path)
    probe.start()
    probe.listen("mirror/obstacles")
    live = play(probe, drive_bag, ("mirror_mask",))
    with Bag(tmp_path / "bag") as bag:
        replayed = [bytes(bag.decode(record).data) for record in bag.records(["/mirror_mask"])]
    assert [bytes(mask.data) for mask in live["mirror_mask"]] == replayed
    probe.wait(lambda: live["mirror/obstacles"][-1].width, "a wall", 5)


def test_doctor_names_each_fault_and_its_fix(probe, views):
    publisher = probe.node.create_publisher(Image, "/image_raw", qos_profile_sensor_data)
    probe.node.create_timer(0.1, lambda: publisher.publish(image(views[0][0][::8, ::8], "cmyk")))
    reports = []
    for flags in ((), ("--camera", "usb_cam")):
        doctor = subprocess.Popen(
            [*NODE_COMMAND[:-1], "doctor", "--seconds", "6", *flags], stdout=subprocess.PIPE, text=True
        )
        probe.wait(doctor.poll, "the doctor's failing status")
        reports.append(doctor.communicate()[0])
    assert "offered on: /image_raw" in reports[0] and "--camera" in reports[0]
    assert "unknown colour encoding 'cmyk'" in reports[1] and "no TF from odom" in reports[1]

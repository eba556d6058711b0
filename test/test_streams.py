"""Faults in the input streams, on the relay that the node and replay share."""

import weakref

import numpy as np
import pytest
from rig import CAMERA, WEST, Rig, furnished_room, pane, straight

from mirror_perception.geometry.camera import Camera
from mirror_perception.geometry.frames import Header
from mirror_perception.messages import writing
from mirror_perception.relay.diagnosis import find_problems
from mirror_perception.relay.health import Level
from mirror_perception.relay.topics import OUTPUTS
from mirror_perception.simulation import robot as simulated
from mirror_perception.simulation.sensors import camera_pose, look, to_millimetres

SCENE = [*furnished_room(), pane(-0.5, 0.5, 0.2, 1.6, 0.01)]
APPROACH = straight((2.2, 0.1), (1.6, 0.1), step_m=0.1)
HERE = APPROACH[-1]
GREY = np.full((*CAMERA.shape, 3), 128, np.uint8)


@pytest.fixture
def rig():
    rig = Rig(SCENE).drive(APPROACH)
    assert rig.confirmed
    return rig


def problems(rig):
    return find_problems(rig.relay)


def send_image(rig, rgb=GREY, frame=simulated.CAMERA_FRAME):
    return rig.relay.process_image(rig.send("image", writing.image(Header(rig.stamp_ns, frame), rgb, "rgb8")))


def send_depth(rig, depth, offset_s=0.0, frame=simulated.CAMERA_FRAME):
    rig.send("depth", writing.image(Header(rig.stamp_ns + int(offset_s * 1e9), frame), depth, "16UC1"))


def test_a_complete_set_up_has_no_problems(rig):
    assert not problems(rig.drive([HERE] * 2, 0.8))


def test_a_picture_is_freed_once_its_mask_is_out(rig):
    message = rig.send("image", writing.image(Header(rig.stamp_ns, simulated.CAMERA_FRAME), GREY, "rgb8"))
    pixels = weakref.ref(message.data)
    assert rig.relay.process_image(message)
    del message
    assert pixels() is None


def test_millimetres_and_metres_give_the_same_plane():
    rig = Rig(SCENE, tf=False, lidar=False).drive([HERE])
    (in_millimetres,) = rig.seen.walls
    depth_m = np.where(
        rig.depth_mm, rig.depth_mm / np.float32(1000), np.resize([np.nan, np.inf, -np.inf, 0], CAMERA.shape)
    )
    for depth, encoding in (
        (depth_m.astype("f4"), "32FC1"),
        (np.where(rig.depth_mm, rig.depth_mm, 65535).astype("u2"), "mono16"),
    ):
        rig.now_s += 0.1
        rig.send_frame(GREY, depth, encoding)
        np.testing.assert_allclose(rig.seen.walls[0].corners_m, in_millimetres.corners_m, atol=1e-3)
        assert rig.last("mirror/depth_filtered").encoding == encoding
        assert rig.last_depth("mirror/depth_filtered")[~rig.truth].tobytes() == depth[~rig.truth].tobytes()


@pytest.mark.parametrize(
    "colour",
    [
        Camera.from_field_of_view(320, 180, 69),
        Camera(320, 180, 230, 230, 160, 90, (-0.2, 0.05, 0, 0, 0, 0, 0, 0)),
        Camera.from_field_of_view(180, 320, 50),
    ],
    ids=["wide", "distorted", "portrait"],
)
def test_the_mask_is_reprojected_into_unaligned_depth(colour):
    rig, wide = Rig(SCENE, camera=colour, lidar=False), Camera.from_field_of_view(212, 160, 95)
    header = Header(rig.stamp_ns, "depth_optical_frame")
    mount = simulated.transform(
        Header(0, "base_link"), header.frame_id, (0, 0.05, 0.6), simulated.OPTICAL_QUATERNION
    )
    rig.send("/tf_static", {"transforms": [mount]})
    rig.mask = look(SCENE, colour, rig.robot.camera_pose((2.6, 0, WEST)))[1]
    depth_m, truth = look(SCENE, wide, camera_pose(np.array([2.6, -0.05, 0.6]), WEST))
    rig.send("camera_info", simulated.calibration(Header(0, simulated.CAMERA_FRAME), colour))
    rig.send("depth_camera_info", simulated.calibration(header, wide))
    send_depth(rig, to_millimetres(depth_m), frame=header.frame_id)
    send_image(rig, np.full((*colour.shape, 3), 128, np.uint8))
    rig.relay.corrected.release()
    invalid = rig.last_depth("mirror/depth_filtered") == 0
    assert not invalid[~truth].any() and invalid[truth].mean() > 0.93


def test_a_body_frame_on_the_image_is_recognised():
    rig = Rig(SCENE, lidar=False)
    mount = simulated.transform(Header(0, "base_link"), "camera_link", (0, 0, 0.6), (0, 0, 0, 1))
    rig.send("/tf_static", {"transforms": [mount]})
    rig.frame = "camera_link"
    assert np.abs(rig.drive(APPROACH).walls[0].centre_m - (0.01, 0, 0.9)).max() < 0.05


def test_missing_inputs_are_named_and_masks_go_on():
    rig = Rig(SCENE, tf=False)
    rig.mask, rig.now_s = np.zeros(CAMERA.shape, bool), rig.now_s + 3
    send_image(rig)
    assert {"unusable_camera_info", "no_depth", "no_tf_image"} == problems(rig).keys()
    rig.send("camera_info", writing.camera_info(Header(0, ""), CAMERA.shape, None))
    send_image(rig)
    assert "K is all zeros" in problems(rig)["unusable_camera_info"].message
    assert len(rig.sink.messages["mirror_mask"]) == 2


def test_depth_is_filtered_with_no_calibration_even_if_it_comes_after_its_mask():
    source, rig = Rig(SCENE).drive([HERE]), Rig(SCENE, tf=False)
    rig.mask = source.truth
    send_image(rig)
    send_depth(rig, source.depth_mm)
    filtered = rig.last_depth("mirror/depth_filtered")
    assert not filtered[source.truth].any() and np.array_equal(
        filtered[~source.truth], source.depth_mm[~source.truth]
    )


def test_stale_intrinsics_are_never_used(rig):
    assert send_image(rig, np.full((240, 320, 3), 128, np.uint8)).colour.calibration is None
    assert "describes 160x120" in problems(rig)["unusable_camera_info"].message
    info = rig.last("mirror_mask/camera_info")
    assert info.width == 320 and not any(info.k)
    assert send_image(rig).colour.calibration == CAMERA


@pytest.mark.parametrize("jump", ["time", "odometry"])
def test_a_jump_resets_learned_mirrors_and_output_resumes(rig, jump):
    if jump == "time":
        rig.now_s -= 60
    else:
        rig.odometry = lambda place: (place[0] + 5, *place[1:])
    rig.step(APPROACH[0])
    assert not rig.walls and jump in problems(rig)["resets"].message
    (wall,) = rig.drive(APPROACH).confirmed
    assert wall.centre_m[0] == pytest.approx(5 * (jump == "odometry"), abs=0.05)
    assert rig.relay.health.counts["resets"] == 1


def test_pairs_700_ms_apart_are_refused_and_not_restamped():
    source, rig = Rig(SCENE).drive([HERE]), Rig(SCENE, tf=False)
    rig.mask, rig.now_s = source.truth, rig.now_s + 3
    send_image(rig)
    send_depth(rig, source.depth_mm, offset_s=0.7)
    assert not rig.sink.messages["mirror/depth_filtered"]
    rig.now_s += 0.151
    rig.relay.corrected.release()
    assert np.array_equal(rig.last_depth("mirror/depth_filtered"), source.depth_mm)
    assert rig.last("mirror/depth_filtered").header.stamp.nanosec == 700_000_000
    assert "700 ms" in problems(rig)["skew"].message


def test_a_lagging_transform_is_waited_for_briefly_then_counted(rig):
    sent = rig.sink.messages["mirror/scan"]
    scan = simulated.laser_scan(rig.scan) | {
        "header": {"stamp": {"sec": 1000, "nanosec": 800_000_000}, "frame_id": "laser"}
    }
    before = len(sent)
    rig.send("scan", scan)
    assert len(sent) == before
    rig.now_s += 0.05
    rig.relay.corrected.release()
    np.testing.assert_allclose(sent[before].ranges, sent[before - 1].ranges, atol=0.02)
    assert rig.relay.health.counts["late_transforms"] == 1


@pytest.mark.parametrize("fault", ["no_image", "dark_frames", "faults"])
def test_a_blind_node_stops_its_heartbeat_and_keeps_its_walls(rig, fault):
    beats = len(rig.sink.messages["mirror/heartbeat"])
    rig.now_s += 3
    rig.send("/tf", simulated.placement(rig.stamp_ns, HERE))
    if fault == "faults":
        rig.mask = None  # makes the detector throw
    if fault != "no_image":
        send_image(rig, GREY // 50 if fault == "dark_frames" else GREY)
    rig.relay.publish_walls()
    assert problems(rig)[fault].level is Level.ERROR
    assert len(rig.sink.messages["mirror/heartbeat"]) == beats == len(APPROACH)
    assert rig.last("mirror/obstacles").width and rig.last("mirror/obstacles").header.stamp.sec == 1003


def test_no_work_is_done_for_unread_topics():
    rig = Rig(SCENE)
    rig.sink.unread = set(OUTPUTS) - {"mirror/heartbeat"}
    rig.drive(APPROACH)
    assert rig.sink.messages.keys() == {"mirror/heartbeat", "mirror/keepout"}  # which is latched
    assert not {"depth", "scan"} & rig.relay.health.timings_ms.keys()
    assert "confidence" not in vars(rig.seen.detection)


def test_another_child_of_odom_may_jump(rig):
    for x in (0, 9):
        rig.now_s += 0.01
        rig.send("/tf", simulated.placement(rig.stamp_ns, (x, 0, 0), child="person"))
    assert rig.confirmed


def test_stalled_tf_neither_smears_nor_drops_walls(rig):
    (before,) = rig.walls
    rig.tf = False
    rig.drive([(1.6, 0.1, WEST + turn) for turn in np.arange(1, 9) / 10])
    assert np.array_equal(rig.walls[0].corners_m, before.corners_m)
    assert rig.last("mirror/obstacles").width and rig.relay.health.counts["late_transforms"]

"""Simulated scenes, from ROS messages in to ROS messages out, with true or deliberately false masks."""

import cv2
import numpy as np
import pytest
from rig import WEST, Rig, box, furnished_room, pane, straight

from mirror_perception.geometry.transforms import move
from mirror_perception.simulation.boxes import Box
from mirror_perception.simulation.robot import placement

GLASS_X = 0.01
APPROACH = straight((3.0, 0.2), (1.1, 0.1), step_m=0.1)
DOOR = (-0.45, 0.45)


def mirror_room(left=-0.5, right=0.5, bottom=0.05, top=1.9):
    return [*furnished_room(), pane(left, right, bottom, top, GLASS_X)]


def next_room(depth_m=2.2):
    return [
        box((-depth_m - 0.1, -3, 0), (-depth_m, 3, 2.5)),
        box((-depth_m, -1.6, 0), (-0.1, -1.5, 2.5)),
        box((-depth_m, 1.5, 0), (-0.1, 1.6, 2.5)),
    ]


def over_door(scene):
    return [*scene, pane(*DOOR, 0, 2.05, -0.005)]


def assert_wall(wall, x, left, right, tolerance_m=0.12):
    assert abs(wall.centre_m[0] - x) < 0.06 and abs(wall.normal[0]) > np.cos(np.radians(3))
    np.testing.assert_allclose(sorted(wall.corners_m[:2, 1]), [left, right], atol=tolerance_m)


def scan_ends(rig, place):
    ranges_m = np.array(rig.last("mirror/scan").ranges)
    return move(rig.robot.lidar_pose(place), rig.scan.directions * np.minimum(ranges_m, 50)[:, None])


def obstacles(rig, place):
    return move(rig.robot.camera_pose(place), rig.last_points("mirror/obstacles").astype(float))


def test_floor_length_mirror_becomes_a_wall_in_every_output():
    rig = Rig(mirror_room()).drive(APPROACH)
    (wall,) = rig.confirmed
    assert_wall(wall, GLASS_X, -0.5, 0.5)
    measured = rig.truth & (rig.depth_mm > 0)
    assert (rig.last_depth("mirror/depth_filtered")[measured] == 0).mean() > 0.97
    assert np.percentile(np.abs(rig.last_depth("mirror/depth_filled")[rig.truth] - 1090.0), 97) < 60
    assert (scan_ends(rig, APPROACH[-1])[:, 0] < -0.1).sum() <= 4
    assert np.abs(obstacles(rig, APPROACH[-1])[:, 0] - GLASS_X).max() < 0.06
    assert set(rig.last("mirror/keepout").data) == {-1, 100}
    assert [marker.ns for marker in rig.last("mirror/markers").markers] == ["", "confirmed"]


def test_frameless_gym_wall():
    places = straight((4.2, -0.4), (2.0, -0.2), WEST + 0.15, 0.1)
    rig = Rig(mirror_room(-2.5, 2.5, 0, 2.5)).drive(places)
    (wall,) = rig.confirmed
    assert (
        abs(wall.centre_m[0]) < 0.06 and wall.normal[0] > 0.998 and wall.width_m > 4.0
    )  # all that was in view


def test_a_wall_sized_mirror_seen_obliquely_stands_upright():
    rig = Rig(mirror_room(-2.5, 2.5, 0.1, 2.5)).drive(straight((2.6, 1.6), (1.7, 0.85), WEST + 0.7, 0.1))
    assert rig.walls
    assert all(abs(wall.centre_m[0]) < 0.08 and wall.normal[0] > 0.998 for wall in rig.walls)


def test_a_slow_camera_sees_a_mirror_go_within_a_second():
    lift = [*furnished_room(DOOR), *next_room(1.5)]
    rig = Rig(over_door(lift)).drive(APPROACH[6:16])
    assert rig.confirmed
    rig.scene = lift
    assert not rig.drive([APPROACH[15]] * 4, period_s=0.25).walls


def test_a_post_in_an_opened_lift_does_not_pass_for_the_robot():
    lift = [*furnished_room(DOOR), *next_room(2.4), box((-1.55, -0.02, 0), (-1.45, 0.18, 1.2))]
    rig = Rig(over_door(lift)).drive(APPROACH[6:16])
    assert rig.confirmed
    rig.scene = lift
    assert not rig.drive([APPROACH[15]] * 12).walls


def test_an_unverified_mask_seen_edge_on_raises_no_wall():
    scene = [*furnished_room(DOOR), *next_room()]
    rig = Rig(scene, marked=over_door(scene), lidar=False)
    rig.drive(straight((0.7, -2.3), (0.6, -1.9), 1.9))
    assert rig.seen.walls and not rig.relay.pipeline.mirrors.all_mirrors


def test_a_hole_in_the_mask_of_a_mirror_with_little_surround_is_filled():
    rig = Rig(mirror_room(-2.5, 0.5, 0.05, 2.5))
    rig.edit_mask = lambda mask: mask & ~np.pad(np.ones((15, 15), bool), ((20, 85), (40, 105)))
    rig.step((1.5, 0.3, WEST))
    assert np.reshape(rig.last("mirror_mask").data, rig.truth.shape)[22:33, 42:53].all()


def test_mirrored_column():
    scene = [*furnished_room(), box((1.5, -0.3, 0), (2.0, 0.3, 2.5)), pane(-0.3, 0.3, 0, 2.5, 2.002)]
    rig = Rig(scene).drive(straight((4.3, 0.0), (3.0, 0.05), step_m=0.08))
    (wall,) = rig.walls
    assert_wall(wall, 2.0, -0.3, 0.3)


def wardrobe(x):
    return [*furnished_room(), box((0, -0.5, 0), (x - 0.002, 0.5, 1.9)), pane(-0.5, 0.5, 0.05, 1.9, x)]


def recess(x):
    cheeks = [box((x - 0.1, y, 0), (-0.1, y + 0.1, 2.5)) for y in (-0.6, 0.5)]
    return [*furnished_room((-0.5, 0.5)), *cheeks, pane(-0.5, 0.5, 0, 2.5, x)]


HEAD_ON = straight((3.2, 0.15), (1.6, 0.05), step_m=0.08)
AT_A_SLANT = straight((3.0, 1.5), (1.6, 0.8), WEST + 0.46, 0.08)


@pytest.mark.parametrize(
    ("build", "x", "places", "lidar"),
    [
        (wardrobe, 0.15, HEAD_ON, True),
        (wardrobe, 0.3, AT_A_SLANT, True),
        (wardrobe, 0.6, AT_A_SLANT, False),
        (recess, -0.25, AT_A_SLANT, True),
        (recess, -0.4, AT_A_SLANT, False),
    ],
)
def test_glass_that_lies_off_its_wall_keeps_its_mask_and_gets_its_own_plane(build, x, places, lidar):
    rig = Rig(build(x), lidar=lidar).drive(places)
    (wall,) = rig.walls
    assert_wall(wall, x, -0.5, 0.5, tolerance_m=0.2)
    assert np.reshape(rig.last("mirror_mask").data, rig.truth.shape)[rig.truth].all()


def test_beams_under_a_raised_mirror_stay():
    scene = [
        *furnished_room((-0.7, 0.7)),
        box((-0.1, -0.7, 0.5), (0, 0.7, 2.5)),
        pane(-0.5, 0.5, 0.7, 1.7, GLASS_X),
        *next_room(0.8),
    ]
    rig = Rig(scene, height_m=1.0).drive(APPROACH)
    (wall,) = rig.confirmed
    assert wall.corners_m[0, 2] == pytest.approx(0.7, abs=0.06)
    assert np.array_equal(rig.last("mirror/scan").ranges, rig.scan.ranges_m)


def test_two_facing_mirrors():
    scene = [*mirror_room(), pane(-1.0, 0.1, 0.05, 1.9, 4.99)]
    turn = [(1.6, 0, yaw) for yaw in np.linspace(WEST, 0, 8)]
    rig = Rig(scene).drive(
        straight((3.0, 0), (1.6, 0), step_m=0.1) + turn + straight((1.6, 0), (3.9, -0.4), 0, 0.1)
    )
    near, far = sorted(rig.confirmed, key=lambda wall: wall.centre_m[0])
    assert_wall(near, GLASS_X, -0.5, 0.5)
    assert_wall(far, 4.99, -1.0, 0.1)


def identical_room():
    twins = [
        Box(item.centre_m * [-1, 1, 1] - [0.1, 0, 0], item.size_m, item.material)
        for item in furnished_room(DOOR)
    ]
    return [*furnished_room(DOOR), *twins]


@pytest.mark.parametrize(
    "scene",
    [
        pytest.param([*furnished_room(DOOR), *next_room()], id="doorway"),
        pytest.param(
            [
                *furnished_room(DOOR),
                box((-9, -0.6, 0), (-0.1, -0.45, 2.5)),
                box((-9, 0.45, 0), (-0.1, 0.6, 2.5)),
            ],
            id="corridor",
        ),
        pytest.param(
            [*furnished_room(DOOR), box((-0.1, -0.5, 0), (0, 0.5, 0.2)), *next_room(7)], id="window"
        ),
        pytest.param([*furnished_room(), box((0, -0.45, 0.2), (0.06, 0.45, 1.5))], id="tv"),
        pytest.param(furnished_room(), id="poster"),
        pytest.param(identical_room(), id="identical room"),
    ],
)
def test_a_false_mask_leaves_no_wall_and_is_erased(scene):
    rig = Rig(scene, marked=[pane(*DOOR, 0.2, 2.05)]).drive(straight((3.0, 0.1), (0.9, 0), step_m=0.05))
    assert not rig.walls and not len(rig.last_points("mirror/obstacles"))
    assert rig.mask.mean() > 0.3 and not any(rig.last("mirror_mask").data)
    assert np.array_equal(rig.last_depth("mirror/depth_filtered"), rig.depth_mm)


def test_a_mask_on_a_glossy_floor_leaves_no_wall():
    rig = Rig(furnished_room(), height_m=0.4)
    rig.edit_mask = lambda mask: np.pad(np.ones((22, 70), bool), ((94, 4), (45, 45)))
    for place in straight((4.0, 0), (2.0, 0), step_m=0.1):
        rig.step(place)
        assert not rig.walls


def test_a_person_under_too_wide_a_mask_stays_in_every_output():
    person = box((0.5, -0.1, 0), (0.7, 0.25, 1.7))
    rig = Rig([*mirror_room(-0.8, 0.8), person], marked=[pane(-0.9, 0.9, 0, 2.0)])
    rig.drive(straight((3.2, 0), (1.8, 0), step_m=0.1))
    on_person = (rig.depth_mm > 1000) & (rig.depth_mm < 1350) & rig.mask
    assert rig.confirmed and on_person.sum() > 2000
    for topic in ("mirror/depth_filtered", "mirror/depth_filled"):
        assert np.array_equal(rig.last_depth(topic)[on_person], rig.depth_mm[on_person])
    near = rig.scan.ranges_m < 1.4
    assert near.sum() > 20 and np.array_equal(
        np.array(rig.last("mirror/scan").ranges)[near], rig.scan.ranges_m[near]
    )


def test_a_person_who_walks_behind_the_robot_does_not_refute_a_mirror():
    rig = Rig(mirror_room()).drive(APPROACH[:16])
    for y in np.linspace(-1.2, 1.2, 25):
        rig.scene = [*mirror_room(), box((2.6, y - 0.25, 0), (2.9, y + 0.25, 1.8))]
        rig.step(APPROACH[15])
        assert len(rig.confirmed) == 1


def test_a_partial_mask_is_completed():
    rig = Rig(mirror_room(), marked=[pane(-0.5, 0.5, 0.05, 0.9)]).drive(APPROACH[:3])
    mask = np.reshape(rig.last("mirror_mask").data, rig.truth.shape) > 0
    assert rig.mask.sum() < 0.55 * rig.truth.sum()
    assert (mask & rig.truth).sum() / (mask | rig.truth).sum() > 0.85


@pytest.mark.parametrize("holes", [False, True])
def test_parked_close_with_a_silent_network(holes):
    rig = Rig(mirror_room())
    rig.holes_in_mirrors = holes
    rig.drive(APPROACH + straight((1.1, 0.1), (0.3, 0), step_m=0.1))
    rig.silent = True
    rig.drive([(0.3, 0, WEST)] * 30, period_s=2.0)
    (wall,) = rig.walls
    assert_wall(wall, GLASS_X, -0.5, 0.5)


def test_a_loop_with_drifting_odometry_leaves_one_wall():
    rig = Rig(mirror_room()).drive(APPROACH[:16])
    loop = [
        (2.7 - 1.2 * np.cos(a), 0.1 + 1.2 * np.sin(a), np.pi / 2 - a) for a in np.linspace(0, 4 * np.pi, 50)
    ]
    rig.silent = True
    for index, place in enumerate(loop):
        rig.odometry = lambda true, share=index / 49: np.add(true, np.multiply(share, (0.3, -0.25, 0)))
        rig.step(place, 0.3)
    rig.silent = False
    rig.drive([(2.0, 0.1, WEST), *straight((2.3, 0.1), (1.3, 0.1), step_m=0.1)], 0.3)
    (wall,) = rig.walls
    assert_wall(wall, GLASS_X + 0.3, -0.75, 0.25)


def test_a_restart_with_a_saved_file(tmp_path):
    file = tmp_path / "mirrors.yaml"
    file.touch()
    first = Rig(mirror_room(), mirrors_file=str(file))
    first.send("/tf", placement(first.stamp_ns, (0, 0, 0), "map", "odom"))
    first.drive(APPROACH).relay.pipeline.mirrors.save()

    second = Rig(mirror_room(), mirrors_file=str(file))
    second.odometry = lambda place: (place[0] - 3, place[1] + 1, place[2])
    second.send("/tf", placement(second.stamp_ns, (3, -1, 0), "map", "odom"))
    second.silent = True
    second.step(APPROACH[0])
    assert_wall(second.walls[0], GLASS_X - 3, 0.5, 1.5)
    second.silent = False
    (wall,) = second.drive(APPROACH).confirmed
    assert_wall(wall, GLASS_X, -0.5, 0.5)
    assert second.last("mirror/keepout").header.frame_id == "map"


def test_an_operators_glass_wall_is_never_refuted(tmp_path):
    file = tmp_path / "mirrors.yaml"
    file.write_text("version: 1\nframe: map\nmirrors:\n- {start: [0, -0.45], end: [0, 0.45]}\n")
    scene = [*furnished_room(DOOR), *next_room()]
    rig = Rig(scene, marked=over_door(scene), mirrors_file=str(file))
    rig.send("/tf", placement(rig.stamp_ns, (0, 0, 0), "map", "odom"))
    rig.drive(APPROACH).relay.pipeline.mirrors.forget(keep_learned_entries=False)
    rig.step(APPROACH[-1])
    assert len(rig.confirmed) == 1 and (scan_ends(rig, APPROACH[-1])[:, 0] > -0.15).all()


def test_the_wall_is_republished_behind_a_reversing_robot():
    rig = Rig(mirror_room()).drive(APPROACH)
    backwards = straight((1.1, 0.1), (0.4, 0.1), 0, 0.1)
    rig.drive([(1.1, 0.1, yaw) for yaw in np.linspace(WEST, 0, 8)] + backwards, 3.0)
    assert not rig.truth.any() and (scan_ends(rig, backwards[-1])[:, 0] < -0.1).mean() < 0.01
    assert np.ptp(obstacles(rig, backwards[-1])[:, 1]) > 0.9
    assert all(cloud.width for cloud in rig.sink.messages["mirror/obstacles"][-16:])


@pytest.mark.parametrize("distance_m", [1.0, 1.5, 1.7, 2.0])
def test_an_opened_lift_door_leaves_the_costmap_within_two_seconds(distance_m):
    lift = [
        *furnished_room(DOOR),
        box((-1.6, -0.8, 0), (-1.5, 0.8, 2.5)),
        box((-1.5, -0.8, 0), (-0.1, -0.7, 2.5)),
        box((-1.5, 0.7, 0), (-0.1, 0.8, 2.5)),
    ]
    rig, costmap = Rig([*lift, pane(*DOOR, 0, 2.05, -0.01)]), np.zeros((200, 200), np.uint8)

    def step(place):
        """Nav2's obstacle layer: clear along each ray but for its last cell, then mark."""
        rig.step(place)
        pose = rig.robot.camera_pose(place)
        rays, marks = (
            (move(pose, rig.last_points(topic).astype(float))[:, :2] // 0.05).astype(int) + 100
            for topic in ("mirror/clearing", "mirror/obstacles")
        )
        for x, y in rays.tolist():
            before = costmap[y, x]
            cv2.line(costmap, ((pose[:2, 3] // 0.05).astype(int) + 100).tolist(), (x, y), 0)
            costmap[y, x] = before
        costmap[marks[:, 1], marks[:, 0]] = 1

    for place in straight((distance_m + 1, 0.2), (distance_m, 0.1), step_m=0.1):
        step(place)
    assert rig.confirmed and costmap.sum() >= 17
    rig.scene = lift
    for _ in range(20):
        step(place)
    assert not rig.walls and not costmap.any()
    assert set(rig.last("mirror/keepout").data) == {-1}


def test_holes_in_the_mirror_are_filled_from_the_surround():
    rig = Rig(mirror_room(), lidar=False)
    rig.holes_in_mirrors = True
    (wall,) = rig.drive(APPROACH + APPROACH[-1:]).walls
    assert_wall(wall, GLASS_X, -0.5, 0.5)
    filled = rig.last_depth("mirror/depth_filled")
    assert np.abs(filled[rig.truth] - 1090.0).max() < 60
    assert np.array_equal(filled[~rig.truth] == 0, rig.depth_mm[~rig.truth] == 0)


def test_without_tf_a_fresh_mask_stands_in_for_the_map():
    rig = Rig(mirror_room(), tf=False).drive(APPROACH[-1:] * 2)
    assert np.abs(rig.last_points("mirror/obstacles")[:, 2] - 1.09).max() < 0.06
    assert np.median(rig.last_depth("mirror/depth_filled")[rig.truth]) == pytest.approx(1090, abs=30)
    assert np.array_equal(rig.last_depth("mirror/depth_filtered")[~rig.truth], rig.depth_mm[~rig.truth])


def test_the_plane_is_within_3_cm_and_2_degrees():
    errors = []
    for distance_m in (1, 2, 3, 4):
        for angle in (0, 0.35, 0.7) if distance_m < 3 else (0, 0.3):
            rig = Rig(mirror_room())
            rig.step((distance_m * np.cos(angle), distance_m * np.sin(angle), WEST + angle))
            (wall,) = rig.seen.walls
            errors.append((abs(wall.centre_m[0] - GLASS_X), np.degrees(np.arccos(wall.normal[0]))))
    assert (np.median(errors, axis=0) < (0.03, 2)).all()


@pytest.mark.parametrize("neighbour", ["mirror", "doorway"])
def test_drift_does_not_merge_a_mirror_with_its_neighbour(neighbour):
    first, second = pane(0.8, 1.6, 0.05, 1.9, GLASS_X), pane(*DOOR, 0, 2.05, -0.005)
    scene = [*furnished_room(DOOR), first, *([second] if neighbour == "mirror" else next_room())]
    rig = Rig(scene, marked=[first]).drive(straight((2.8, 1.2), (1.8, 1.2), step_m=0.1))
    rig.silent = True
    rig.drive([(4.0, y, 0) for y in (1, -1) * 10], 1.0)
    rig.silent, rig.marked = False, [second]
    rig.drive(straight((2.4, 0), (1.2, 0), step_m=0.1), 1.0)
    assert len(rig.walls) == (2 if neighbour == "mirror" else 1)
    assert_wall(rig.walls[0], GLASS_X, 0.8, 1.6)


def test_a_person_beyond_a_doorway_does_not_confirm_it():
    scene = [*furnished_room(DOOR), *next_room(4), box((-1.6, -0.1, 0), (-1.4, 0.3, 1.7))]
    rig = Rig(scene, marked=over_door(furnished_room(DOOR)), lidar=False)
    assert not any(rig.drive([place]).confirmed for place in straight((2.0, 0), (1.0, 0)))


def test_with_no_surround_and_no_plane_a_person_stays():
    rig = Rig([*mirror_room(-2.5, 2.5, 0, 2.5), box((0.3, -0.1, 0), (0.45, 0.1, 1.7))], height_m=1.0)
    rig.edit_mask = np.ones_like
    rig.step((1.0, 0, WEST))
    assert np.array_equal(rig.last_depth("mirror/depth_filtered"), rig.depth_mm)
    assert "unknown_plane" in rig.relay.health.problems()


def test_a_known_wall_behind_a_mirror_does_not_stand_in_for_it(tmp_path):
    (file := tmp_path / "mirrors.yaml").write_text(
        "{version: 1, frame: map, mirrors: [{start: [-2, -3], end: [-2, 3], top: 4, bottom: -2}]}"
    )
    rig = Rig(mirror_room(), mirrors_file=str(file))
    rig.holes_in_mirrors = True
    rig.send("/tf", placement(rig.stamp_ns, (0, 0, 0), "map", "odom"))
    rig.drive(APPROACH)
    assert np.median(rig.last_depth("mirror/depth_filled")[rig.truth]) == pytest.approx(1090, abs=40)


def test_a_late_initial_pose_loses_no_wall_and_clears_the_old_marks(tmp_path):
    (file := tmp_path / "mirrors.yaml").write_text(
        "{version: 1, frame: map, mirrors: [{start: [0, 1], end: [0, 1.8], learned: true}]}"
    )
    rig = Rig([*mirror_room(), pane(1, 1.8, 0, 2, GLASS_X)], marked=mirror_room(), mirrors_file=str(file))
    rig.send("/tf", placement(rig.stamp_ns, (-1.2, 1.2, 0), "map", "odom"))
    rig.drive(straight((4.0, 0), (2.2, 0), step_m=0.1))
    rig.silent = True
    rig.drive([(3.5, y, 0) for y in (-1, 1, -1)], 1.0)
    rig.send("/tf", placement(rig.stamp_ns, (0, 0, 0), "map", "odom"))
    loaded, learned = rig.drive([(3.5, -1, 0)]).confirmed
    assert_wall(loaded, 0, 1, 1.8)
    assert_wall(learned, GLASS_X, -0.5, 0.5)
    assert rig.last("mirror/clearing").width > 100

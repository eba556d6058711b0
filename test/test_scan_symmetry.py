"""Mirrors that only the lidar sees."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rig import PAINT, Rig, box, furnished_room, pane

from mirror_perception.geometry.frames import Header, Scan
from mirror_perception.geometry.scan_suspects import ALWAYS_KEPT_M, ScanSuspects
from mirror_perception.geometry.transforms import turn
from mirror_perception.simulation.boxes import cast
from mirror_perception.simulation.closed_loop.course import Course
from mirror_perception.simulation.closed_loop.episode import ROBOT
from mirror_perception.simulation.robot import laser_scan
from mirror_perception.simulation.rooms import robot_boxes
from mirror_perception.simulation.sensors import sweep

MIRROR_ROOM = [*furnished_room(), pane(-0.6, 0.6, 0.05, 1.9, 0.01)]


def mirrored_beams(scan, suspects=None, pose=None):
    return (suspects or ScanSuspects()).beams(scan, np.zeros(len(scan.ranges_m), bool), pose)


def scan_at(scene, place):
    """Also which beams met glass."""
    pose = ROBOT.lidar_pose(place)
    scene = scene + robot_boxes(ROBOT.camera_pose(place)[:3, 3], place[2], PAINT)
    scan = sweep(scene, pose, Header(0, "laser"), np.random.default_rng(0))
    return scan, cast(scene, pose[:3, 3], turn(pose, scan.directions))[1]


def reversed_sweep(scan):
    last_rad = scan.first_angle_rad + scan.angle_step_rad * (len(scan.ranges_m) - 1)
    return replace(
        scan, ranges_m=scan.ranges_m[::-1], first_angle_rad=last_rad, angle_step_rad=-scan.angle_step_rad
    )


@pytest.mark.parametrize("place", [(1.0, 0.1, 1.5), (1.5, -0.2, -2.0), (2.5, 0.9, 1.2)])
def test_beams_through_a_mirror_beside_the_robot_are_found_whichever_way_the_lidar_turns(place):
    scan, on_glass = scan_at(MIRROR_ROOM, place)
    fine = replace(scan, ranges_m=scan.ranges_m.repeat(4), angle_step_rad=scan.angle_step_rad / 4)
    for found in (
        mirrored_beams(scan),
        mirrored_beams(reversed_sweep(scan))[::-1],
        mirrored_beams(fine)[::4],
    ):
        assert found[on_glass].mean() > 0.7
        assert found[~on_glass].sum() <= 1


def remembered(scene, stamp_s=0.5, walled=False):
    """After a scan that gives the mirror away: one from a place where that scan alone would not."""
    suspects, before, after = ScanSuspects(), (1.0, 0.1, 1.5), (0.7, 1.4, 1.2)
    scan, on_glass = scan_at(MIRROR_ROOM, before)
    suspects.beams(scan, on_glass & walled, ROBOT.lidar_pose(before))
    scan, through = scan_at(scene, after)[0], scan_at(MIRROR_ROOM, after)[1]
    scan = replace(scan, header=Header(round(stamp_s * 1e9), "laser"))
    assert not mirrored_beams(scan).any()
    return mirrored_beams(scan, suspects, ROBOT.lidar_pose(after)), through


def test_glass_is_remembered_where_one_scan_would_miss_it():
    found, through = remembered(MIRROR_ROOM)
    assert found[through].mean() > 0.9 and not found[~through].any()


@pytest.mark.parametrize("change", [{"stamp_s": 6}, {"stamp_s": -1}, {"walled": True}])
def test_glass_is_forgotten_with_time_or_once_it_has_a_wall(change):
    assert not remembered(MIRROR_ROOM, **change)[0].any()


def test_glass_is_forgotten_when_it_shows_what_the_room_does_not_hold():
    opened = [*furnished_room((-0.6, 0.6)), box((-0.9, -3, 0), (-0.8, 3, 2))]
    assert not remembered(opened)[0].any()


def test_rooms_without_glass_are_seldom_symmetric_by_chance():
    fooled = 0
    for course in (Course(seed, "doorway") for seed in range(50)):
        scene = [replace(item, material=PAINT) for item in course.room.boxes]
        fooled += mirrored_beams(scan_at(scene, course.start)[0]).any()
    assert fooled <= 1


def test_a_person_who_poses_as_the_robot_in_an_empty_corridor_stays_in_the_scan():
    corridor = [box((-9, y, 0), (9, y + 0.1, 2)) for y in (-0.6, 1.9)]
    scan, _ = scan_at([*corridor, box((-0.05, 1.25, 0), (0.05, 1.35, 1))], (0, 0, 0))
    ends_m = scan.directions * np.minimum(scan.ranges_m, 50)[:, None]
    on_person = np.abs(ends_m[:, 1] - 1.3) < 0.2
    assert on_person.sum() > 5 and not mirrored_beams(scan)[on_person & (scan.ranges_m < 2)].any()


@given(st.lists(st.floats(width=32), max_size=200), st.sampled_from([1e-6, 0.004, -0.02, 0.5]))
def test_any_ranges_give_one_answer_a_beam_and_near_returns_are_kept(ranges_m, step_rad):
    scan = Scan(Header(0, "laser"), np.array(ranges_m * 3, np.float32), -1.0, step_rad, 0.1, 12.0)
    found = mirrored_beams(scan)
    assert found.shape == scan.ranges_m.shape and (scan.ranges_m[found] > ALWAYS_KEPT_M).all()


def test_a_parked_robot_maps_nothing_through_a_marked_mirror_until_its_camera_dies():
    scene = [*furnished_room((-0.5, 0.5)), box((-2.1, -3, 0), (-2, 3, 2.5))]
    rig = Rig(scene, [*scene, pane(-0.5, 0.5, 0, 2.05, -0.005)], lidar=False)
    rig.step((1.5, 1.7, 4.0))
    assert not rig.walls
    scan = sweep(scene, rig.robot.lidar_pose((1.5, 1.7, 4.0)), Header(rig.stamp_ns, "laser"), rig.rng)
    rig.send("scan", laser_scan(scan))
    rig.relay.corrected.release()
    assert np.isnan(rig.last("mirror/scan").ranges).sum() > 15
    later = replace(scan, header=Header(rig.stamp_ns + 3 * 10**9, "laser"))
    assert np.array_equal(rig.relay.pipeline.correct_scan(later, None), scan.ranges_m)

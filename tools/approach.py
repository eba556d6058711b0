"""Drives to 1 m from true mirrors and from falsely masked doorways, with no network, and scores the walls.

PYTHONPATH=test python tools/approach.py FIRST_SEED ROOMS
"""

import sys

import numpy as np
from rig import Rig, pane, straight

from mirror_perception.geometry.wall import Wall
from mirror_perception.simulation.closed_loop.course import Course

LAST_RANGE_M = 1.0


def approach(course: Course) -> Rig:
    boxes, target_m = course.room.boxes, course.room.main_feature_m[:2]
    false_glass = pane(target_m[1] - 0.7, target_m[1] + 0.7, 0, 2.2, x=-0.02)
    rig = Rig(boxes, [*boxes, false_glass] if course.feature == "doorway" else None)
    *start_m, yaw_rad = course.start
    end_m = target_m - LAST_RANGE_M * np.array([np.cos(yaw_rad), np.sin(yaw_rad)])
    return rig.drive(straight(start_m, end_m, yaw_rad))


def at_feature(walls: list[Wall], course: Course) -> list[Wall]:
    return [wall for wall in walls if wall.distance_m(course.room.main_feature_m) < 0.3]


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    errors, unconfirmed, walled = [], [], []
    for seed in range(first, first + count):
        mirror, doorway = Course.through_mirror(seed), Course(seed, "doorway")
        if found := at_feature(approach(mirror).confirmed, mirror):
            glass = mirror.nearest(mirror.room.main_feature_m, mirror.mirrors)[1]
            assert glass is not None
            offset_m = found[0].centre_m[0] - glass.centre_m[0] - glass.size_m[0] / 2
            errors.append((100 * abs(offset_m), np.degrees(np.arccos(found[0].normal[0]))))
        else:
            unconfirmed.append(seed)
        if at_feature(approach(doorway).walls, doorway):
            walled.append(seed)
    print("median plane error: {:.1f} cm, {:.1f} degrees".format(*np.median(errors, axis=0)))
    print(f"mirrors not confirmed: {len(unconfirmed)} of {count} {unconfirmed}")
    print(f"doorways with a wall: {len(walled)} of {count} {walled}")

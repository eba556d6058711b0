"""Drives to 1 m from true mirrors and from falsely masked doorways, with no network, and scores the walls.

PYTHONPATH=test python tools/approach.py FIRST_SEED ROOMS
"""

import sys

import numpy as np
from numpy.typing import NDArray
from rig import Rig, pane, straight

from mirror_perception.geometry.wall import Wall
from mirror_perception.simulation.closed_loop.course import Course

LAST_RANGE_M = 1.0
NEAR_M = 0.3
GLASS = {
    "on the wall": Course.through_mirror,
    "on a wardrobe": lambda seed: Course(seed, "wardrobe"),
    "in a recess": lambda seed: Course(seed, "alcove"),
}


def target_m(course: Course) -> NDArray:
    """The foot of the glass, or of the doorway."""
    feature_m = course.room.main_feature_m
    if course.feature == "doorway":
        return feature_m
    glass = course.nearest(feature_m, course.mirrors)[1]
    assert glass is not None
    return np.array([glass.centre_m[0] + glass.size_m[0] / 2, *feature_m[1:]])


def approach(course: Course) -> Rig:
    boxes, (x, y, _) = course.room.boxes, target_m(course)
    false_glass = pane(y - 0.7, y + 0.7, 0, 2.2, x=-0.02)
    rig = Rig(boxes, [*boxes, false_glass] if course.feature == "doorway" else None)
    *start_m, yaw_rad = course.start
    heading = np.array([np.cos(yaw_rad), np.sin(yaw_rad)])
    return rig.drive(straight(start_m, [0, y] - (LAST_RANGE_M + max(x, 0)) * heading, yaw_rad))


def at_target(walls: list[Wall], course: Course) -> list[Wall]:
    return [wall for wall in walls if wall.distance_m(target_m(course)) < NEAR_M]


def score_mirrors(courses: list[Course]) -> str:
    errors, missed = [], []
    for course in courses:
        rig = approach(course)
        if found := at_target(rig.confirmed, course):
            offset_m = found[0].centre_m[0] - target_m(course)[0]
            errors.append((100 * abs(offset_m), np.degrees(np.arccos(found[0].normal[0]))))
        elif not at_target(rig.walls, course):
            missed.append(course.seed)
    centimetres, degrees = np.median(errors, axis=0)
    return (
        f"{len(errors)} confirmed, with a median error of {centimetres:.1f} cm and {degrees:.1f} degrees; "
        f"{len(missed)} with no wall {missed}"
    )


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    seeds = range(first, first + count)
    for name, make in GLASS.items():
        print(f"{count} mirrors {name}: {score_mirrors([make(seed) for seed in seeds])}")
    doorways = (Course(seed, "doorway") for seed in seeds)
    walled = [course.seed for course in doorways if at_target(approach(course).walls, course)]
    print(f"{count} doorways: {len(walled)} with a wall {walled}")

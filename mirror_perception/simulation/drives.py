"""Camera paths through random rooms."""

from collections.abc import Iterator

import numpy as np

from mirror_perception.geometry.camera import Camera
from mirror_perception.simulation import materials
from mirror_perception.simulation.rendering import View, render
from mirror_perception.simulation.robot import Place
from mirror_perception.simulation.rooms import KINDS, Room, random_room
from mirror_perception.simulation.sensors import camera_pose

DEMO_SEED = 174
MAIN_FEATURES = (None, "doorway", None, "wall_mirror", None, "doorway")  # None is the kind's own mirror


def approach(seed: int, camera: Camera, frames: int, samples: int = 8, kind: str = "flat") -> Iterator[View]:
    """Drive toward a room's main feature, which the seed picks from MAIN_FEATURES in turn."""
    rng = np.random.default_rng(seed)
    room = random_room(rng, MAIN_FEATURES[seed % len(MAIN_FEATURES)] or KINDS[kind].mirror, kind=kind)
    robot, height_m = materials.paint(rng), rng.uniform(0.3, 1.4)
    pitch_rad = rng.uniform(-0.12, 0.12) + 0.25 * (1 - height_m)
    start = rng.uniform([1.2, 0.88], np.minimum(room.size_m[:2] - 0.88, [4, np.inf]))
    goal = room.main_feature_m[:2]
    gaze_rad = rng.uniform(-0.45, 0.45, 2)
    for progress in np.linspace(0, 1, frames):
        position = start + 0.4 * progress * (goal + np.array([0.4, 0]) - start)
        east, north = goal - position
        yaw_rad = np.arctan2(north, east) + np.interp(progress, [0, 1], gaze_rad)
        pose = camera_pose(np.append(position, height_m), yaw_rad, pitch_rad)
        yield render(room, camera, pose, robot, samples)


def past_mirror_and_doorway(frames: int, seed: int = DEMO_SEED) -> tuple[Room, list[Place]]:
    room = random_room(np.random.default_rng(seed), "floor_mirror", neighbour="doorway")
    beside_m = room.main_feature_m[1]
    start, end = (3.2, beside_m + 0.3, np.pi - 0.05), (2.0, beside_m - 1.3, np.pi + 0.2)
    return room, [(x, y, yaw) for x, y, yaw in np.linspace(start, end, frames).tolist()]

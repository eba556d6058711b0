"""Lays random rectangles over real mirror-free depth, and counts those that geometry takes for mirrors.

python tools/false_masks.py NYU_TRAIN_FOLDER NYU_CALIBRATION WALK_FOLDER
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mirror_perception.evaluation.datasets import read_dataset
from mirror_perception.files import list_images, read_depth_m, read_rgb
from mirror_perception.geometry.calibration_file import read_calibration
from mirror_perception.geometry.camera import BODY_FROM_OPTICAL, Camera
from mirror_perception.geometry.candidates import examine
from mirror_perception.geometry.frames import ColourFrame, DepthFrame, Header
from mirror_perception.geometry.mirror_map import State
from mirror_perception.geometry.reflection import Surroundings
from mirror_perception.geometry.sightings import DepthView
from mirror_perception.geometry.tracker import MirrorTracker
from mirror_perception.geometry.transforms import IDENTITY, invert, move

MASKS_A_STILL, WALKS, WALK_PERIOD_S = 2, 40, 1 / 6
CAMERA_HEIGHT_M = 1.3


def view_of(rgb: NDArray, depth_m: NDArray, camera: Camera, pose: NDArray) -> DepthView:
    colour, depth = ColourFrame(Header(0, ""), rgb, camera), DepthFrame(Header(0, ""), depth_m)
    return DepthView.register(colour, depth.paired_with(colour), IDENTITY, pose, level=True)


def level_pose(rgb: NDArray, depth_m: NDArray, camera: Camera) -> NDArray:
    """Neither data set records gravity. Up is the axis that its surfaces are most nearly square to."""
    view = view_of(rgb, depth_m, camera, BODY_FROM_OPTICAL)
    normals = view.normals(view.returns)
    normals, up = normals[np.isfinite(normals[:, 0])], np.array([0, 0, 1.0])
    for within in (0.5, 0.4, 0.3, 0.2, 0.1):
        cosines = np.abs(normals @ up)
        walls, floors = normals[cosines < within], normals[cosines > (1 - within**2) ** 0.5]
        up = np.linalg.eigh(floors.T @ floors - walls.T @ walls + np.outer(up, up))[1][:, -1]
    pose = np.eye(4)
    pose[:3, :3] = cv2.Rodrigues(np.cross(up * np.sign(up[2]), [0, 0, 1]))[0]
    pose[2, 3] = CAMERA_HEIGHT_M
    return pose @ BODY_FROM_OPTICAL


def rectangle(shape: tuple[int, int], rng: Generator) -> NDArray:
    size = rng.uniform([0.2, 0.1], [0.7, 0.45])
    start = rng.uniform(0, 1 - size)
    (top, left), (bottom, right) = (
        np.multiply(corner, shape).astype(int) for corner in (start, start + size)
    )
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def stills(folder: Path, camera: Camera, rng: Generator) -> list[bool]:
    favoured = []
    for (frame,) in read_dataset(folder):
        rgb, truth = frame.read()
        if frame.depth and not truth.any():
            depth_m = read_depth_m(frame.depth)
            view = view_of(rgb, depth_m, camera, level_pose(rgb, depth_m, camera))
            for _ in range(MASKS_A_STILL):
                found = examine(view, rectangle(view.camera.shape, rng), Surroundings([view], [], []))
                favoured.append(any(candidate.verdict.in_favour for candidate in found))
    return favoured


def walks(folder: Path, rng: Generator) -> list[bool]:
    """The mask stays on the surface where it was laid."""
    camera, images = read_calibration(folder / "camera_info.yaml"), list_images(folder / "image")
    frames = [(read_rgb(path), read_depth_m(folder / "depth" / f"{path.stem}.png")) for path in images]
    poses = [np.loadtxt(folder / "pose" / f"{path.stem}.txt") for path in images]
    level = level_pose(*frames[0], camera) @ invert(poses[0])
    views = [view_of(*frame, camera, level @ pose) for frame, pose in zip(frames, poses, strict=True)]
    confirmed = []
    for _ in range(WALKS):
        first, tracker = views[rng.integers(len(views))], MirrorTracker()
        marked_m = first.points_m[rectangle(first.camera.shape, rng).ravel() & np.isfinite(first.noise_m)]
        for index, view in enumerate(views):
            cells, inside = view.camera.cells(move(view.sensor_from_world, marked_m))
            mask = np.zeros(view.camera.shape, np.uint8)
            if inside.any():
                pixels = np.column_stack(np.divmod(cells[inside], view.camera.width)[::-1])
                cv2.fillConvexPoly(mask, cv2.convexHull(pixels.astype(np.int32)), (1,))
            tracker.update(view, mask.view(bool), None, index * WALK_PERIOD_S)
        confirmed.append(any(mirror.state is State.CONFIRMED for mirror in tracker.map.mirrors))
    return confirmed


if __name__ == "__main__":
    nyu, calibration, walk = map(Path, sys.argv[1:])
    favoured = stills(nyu, read_calibration(calibration), np.random.default_rng(0))
    print(f"stills: {sum(favoured)} of {len(favoured)} false masks pass one check")
    confirmed = walks(walk, np.random.default_rng(0))
    print(f"walks: {sum(confirmed)} of {len(confirmed)} end with a confirmed wall")

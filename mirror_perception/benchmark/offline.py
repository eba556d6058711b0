"""Timings through the Python interface."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from mirror_perception.benchmark.workload import Workload, scattered_walls, workload
from mirror_perception.detection.detector import Detector
from mirror_perception.geometry.depth_correction import DepthCorrection
from mirror_perception.geometry.frames import ColourFrame, DepthFrame, Header
from mirror_perception.geometry.scan_correction import cut_scan
from mirror_perception.messages import writing
from mirror_perception.messages.colour import decode_colour
from mirror_perception.messages.sensors import read_transforms
from mirror_perception.pipeline import Pipeline
from mirror_perception.relay.topics import IMAGE, TF
from mirror_perception.replay.bag_writer import build
from mirror_perception.settings import Settings
from mirror_perception.simulation.robot import CAMERA_FRAME, placement

SIZES = ((640, 480), (1280, 720), (1920, 1080))


def timed(action: Callable[[], Any], repeats: int) -> dict[str, float]:
    times_ms = []
    for _ in range(repeats + 2):
        start_s = time.perf_counter()
        action()
        times_ms.append(1000 * (time.perf_counter() - start_s))
    return spread_ms(times_ms[2:])


def spread_ms(times_ms: list[float]) -> dict[str, float]:
    return {f"p{rank}": round(float(np.percentile(times_ms, rank)), 2) for rank in (50, 95, 99)}


def baseline(repeats: int) -> dict[str, float]:
    """A torch fp32 ResNet-101 at 352x352, with random weights."""
    import torch
    from transformers import ResNetConfig, ResNetModel

    network, image = ResNetModel(ResNetConfig(depths=[3, 4, 23, 3])).eval(), torch.randn(1, 3, 352, 352)
    with torch.inference_mode():
        return timed(lambda: network(image), repeats)


def message_to_mask(detector: Detector, scene: Workload, repeats: int) -> dict[str, float]:
    header = Header(0, CAMERA_FRAME)
    message = build(IMAGE, writing.image(header, scene.rgb, "rgb8"))
    return timed(
        lambda: writing.image(header, detector.detect(decode_colour(message)).mask, "mono8"), repeats
    )


def fit_and_verify(detector: Detector, scene: Workload, repeats: int) -> dict[str, float]:
    """Registration, the plane fit, verification and the map, for a frame with one mirror."""
    pipeline, detection = Pipeline(Settings()), detector.detect(scene.rgb)
    for fields in (scene.robot.static_transforms(0), placement(0, scene.place)):
        for transform in read_transforms(build(TF, fields)):
            pipeline.poses.tree.add(*transform, static=True)
    stamps_ns = iter(range(0, 10**18, 33_333_333))

    def locate() -> None:
        header = Header(next(stamps_ns), CAMERA_FRAME)
        depth = DepthFrame(header, scene.depth_mm, scene.depth_camera)
        pipeline.locate(ColourFrame(header, scene.rgb, scene.robot.camera), detection, depth, scene.scan)

    return timed(locate, repeats)


def corrections(scene: Workload, mirrors: int, repeats: int) -> dict[str, dict[str, float]]:
    walls, robot = scattered_walls(mirrors, scene.place), scene.robot
    depth = DepthFrame(Header(0, CAMERA_FRAME), scene.depth_mm, scene.depth_camera)
    camera_pose, lidar_pose = robot.camera_pose(scene.place), robot.lidar_pose(scene.place)

    def correction() -> DepthCorrection:
        result = DepthCorrection(depth)
        result.add_walls(walls, camera_pose)
        return result

    return {
        f"depth_filtered_{mirrors}_mirrors": timed(lambda: correction().filtered(), repeats),
        f"depth_filled_{mirrors}_mirrors": timed(lambda: correction().filled(), repeats),
        f"scan_{mirrors}_mirrors": timed(lambda: cut_scan(scene.scan, walls, lidar_pose), repeats),
    }


def run(detector: Detector, repeats: int) -> dict[str, dict[str, float]]:
    scenes = [workload(*size) for size in SIZES]
    return {
        **{
            f"mask_{w}x{h}": message_to_mask(detector, scene, repeats)
            for (w, h), scene in zip(SIZES, scenes, strict=True)
        },
        "fit_and_verify": fit_and_verify(detector, scenes[1], repeats),
        **corrections(scenes[1], 10, repeats),
        **corrections(scenes[1], 100, repeats),
    }

"""Timings through the Python interface."""

from mirror_perception.benchmark.measures import timed
from mirror_perception.benchmark.workload import Workload, scattered_walls
from mirror_perception.detection.detector import Detector
from mirror_perception.detection.resampling import shrink
from mirror_perception.geometry.depth_correction import DepthCorrection
from mirror_perception.geometry.frames import ColourFrame, DepthFrame, Header
from mirror_perception.geometry.scan_suspects import ScanSuspects
from mirror_perception.messages import writing
from mirror_perception.messages.colour import decode_colour
from mirror_perception.messages.sensors import read_transforms
from mirror_perception.pipeline import Pipeline
from mirror_perception.relay.topics import IMAGE, TF
from mirror_perception.replay.bag_writer import STORE, build
from mirror_perception.settings import Settings
from mirror_perception.simulation.robot import CAMERA_FRAME, placement


def baselines(repeats: int) -> dict[str, dict[str, float]]:
    """In torch fp32 with random weights: a ResNet-101 at 352x352, and a streamed frame of VMD-Net."""
    import torch
    from transformers import ResNetConfig, ResNetModel

    from mirror_perception.models.vmd_net.network import VmdNet

    network, image = ResNetModel(ResNetConfig(depths=[3, 4, 23, 3])).eval(), torch.randn(1, 3, 352, 352)
    vmd_net = VmdNet().eval()
    frame = torch.randint(256, (1, *vmd_net.frame_size, 3), dtype=torch.uint8)
    with torch.inference_mode():
        return {
            "baseline": timed(lambda: network(image), repeats),
            "vmd_net_torch": timed(lambda: vmd_net(frame, vmd_net.empty_memory(frame)), max(1, repeats // 3)),
        }


def stages(detector: Detector, scene: Workload, repeats: int) -> dict[str, dict[str, float]]:
    """`mask` is the whole way from message to mask; the rest are its parts, and the geometry."""
    header, engine = Header(0, CAMERA_FRAME), detector.engine
    message = build(IMAGE, writing.image(header, scene.rgb, "rgb8"))
    frame, memory = shrink(scene.rgb, engine.frame_size), engine.empty_memory()
    logits, mask = engine.infer(frame, memory), detector.detect(scene.rgb).mask
    steps = {
        "mask": lambda: writing.image(header, detector.detect(decode_colour(message)).mask, "mono8"),
        "decode": lambda: decode_colour(message),
        "resize": lambda: shrink(scene.rgb, engine.frame_size),
        "network": lambda: engine.infer(frame, memory),
        "outline": lambda: detector.outline(logits, mask.shape).mask,
        "publish": lambda: STORE.serialize_cdr(build(IMAGE, writing.image(header, mask, "mono8")), IMAGE),
    }
    times = {name: timed(step, repeats) for name, step in steps.items()}
    return times | {"geometry": fit_and_verify(detector, scene, repeats)}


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

    suspects = ScanSuspects()
    return {
        f"depth_filtered_{mirrors}_mirrors": timed(lambda: correction().filtered(), repeats),
        f"depth_filled_{mirrors}_mirrors": timed(lambda: correction().filled(), repeats),
        f"scan_{mirrors}_mirrors": timed(
            lambda: suspects.correct(scene.scan, walls, [], lidar_pose), repeats
        ),
    }

"""Runs a detector over a data set."""

from collections.abc import Iterable

from mirror_perception.detection.detector import Detector
from mirror_perception.errors import InputError
from mirror_perception.evaluation.datasets import Clip
from mirror_perception.evaluation.metrics import Scores
from mirror_perception.files import read_depth_m, read_rgb
from mirror_perception.geometry.camera import Camera
from mirror_perception.pipeline import check_with_depth


def score(detector: Detector, clips: Iterable[Clip], camera: Camera | None = None) -> dict[str, float]:
    """Clips are streamed in order, unlabelled frames included. With a camera, depth checks each mask."""
    scores = Scores()
    for clip in clips:
        detector.reset()
        scores.start_clip()
        for frame in clip:
            rgb, truth = frame.read() if frame.mask else (read_rgb(frame.image), None)
            detection = detector.detect(rgb)
            if camera:
                if frame.depth is None:
                    raise InputError(f"{frame.image} has no depth image")
                detection = check_with_depth(detection, rgb, read_depth_m(frame.depth), camera)
            scores.add(detection, truth)
    return scores.summary()

"""Scores a model with its frame buffer, without it, and on cropped frames.

python tools/ablate.py DATASET [MODEL]
"""

import json
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from numpy.typing import NDArray

from mirror_perception.detection.detector import Detection, Detector
from mirror_perception.evaluation.datasets import Clip, read_dataset
from mirror_perception.evaluation.metrics import Scores
from mirror_perception.files import read_rgb
from mirror_perception.pipeline import load_detector
from mirror_perception.settings import Settings

ASPECTS = {"16:9": 16 / 9, "4:3": 4 / 3, "3:4": 3 / 4}
SHOWN = ("mirror_frames", "iou", "flicker", "false_alarm_rate")


def middle(height: int, width: int, aspect: float) -> tuple[slice, slice]:
    top, left = max(0, round((height - width / aspect) / 2)), max(0, round((width - height * aspect) / 2))
    return slice(top, height - top), slice(left, width - left)


def add_clip(scores: dict[str, Scores], streaming: Detector, clip: Clip) -> None:
    def alone(rgb: NDArray) -> Detection:
        return Detector(streaming.engine).detect(rgb)

    streaming.reset()
    for variant in scores.values():
        variant.start_clip()
    average = None
    for frame in clip:
        rgb, truth = frame.read() if frame.mask else (read_rgb(frame.image), None)
        single = alone(rgb)
        if len(clip) > 1:
            average = single.probability if average is None else (average + single.probability) / 2
            scores["frame buffer"].add(streaming.detect(rgb), truth)
            scores["each frame alone"].add(single, truth)
            scores["moving average"].add(replace(single, probability=average), truth)
        elif truth is not None:
            for name, aspect in ASPECTS.items():
                window = middle(*truth.shape, aspect)
                scores[name].add(alone(rgb[window]), truth[window])


if __name__ == "__main__":
    detector = load_detector(Settings(model=sys.argv[2]) if sys.argv[2:] else Settings())
    results: dict[str, Scores] = defaultdict(Scores)
    for frames in read_dataset(Path(sys.argv[1])):
        add_clip(results, detector, frames)
    for title, result in results.items():
        print(title, json.dumps({key: round(x, 5) for key, x in result.summary().items() if key in SHOWN}))

"""Depth labels from a monocular model, for the frames whose data set has none."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from mirror_perception.errors import InputError
from mirror_perception.evaluation.datasets import Clip, Frame
from mirror_perception.files import read_rgb, write_image

METRIC_MODELS = ("depth_pro", "glpn", "zoedepth")  # the others give inverse depth, unless they say so
FARTHEST_MM = 10_000
NEAREST_SHARE = 0.1


def with_estimated_depth(clips: list[Clip], name: str, folder: Path, device: torch.device) -> list[Clip]:
    """Estimates are kept in `folder`, so a resumed run does not make them again."""
    from transformers import pipeline

    try:
        estimator = pipeline("depth-estimation", name, device=device)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the depth model {name}: {str(error).splitlines()[0]}") from error
    config = estimator.model.config
    metric = config.model_type in METRIC_MODELS or getattr(config, "depth_estimation_type", "") == "metric"

    def labelled(frame: Frame) -> Frame:
        if frame.depth or not frame.mask:
            return frame
        path = folder / f"{hashlib.sha256(bytes(frame.image)).hexdigest()[:20]}.png"
        if not path.exists():
            estimate = estimator(Image.fromarray(read_rgb(frame.image)))["predicted_depth"]
            share = (
                (estimate / estimate.abs().max().clamp(min=1e-30))
                .clamp(min=0)
                .squeeze()
                .float()
                .cpu()
                .numpy()
            )
            depth = share if metric else NEAREST_SHARE / (NEAREST_SHARE + (1 - NEAREST_SHARE) * share)
            write_image(path, (FARTHEST_MM * depth).astype(np.uint16))
        return replace(frame, depth=path)

    return [[labelled(frame) for frame in clip] for clip in clips]

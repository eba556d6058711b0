"""Validates an NVIDIA machine: `pytest test/test_gpu.py -s` checks parity and prints timings."""

import importlib.util
import statistics
import timeit
from functools import cache

import numpy as np
import pytest

from mirror_perception.detection.detector import Detector
from mirror_perception.detection.lookup import find_model
from mirror_perception.engines.check import check_frames
from mirror_perception.engines.selection import load_engine

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

# A view that holds and then changes twice, so that every slot of the frame buffer is used.
CLIP = [np.roll(check_frames(480, 640)[0], shift, axis=1) for shift in (0, 4, 8, 200, 204, 400, 404)]


def run(engine):
    detector = Detector(engine)
    memory, height, width = engine.empty_memory(), *engine.frame_size
    probabilities = np.stack([detector.detect(rgb).probability for rgb in CLIP])
    frame = check_frames(height, width)[0]
    network_ms, mask_ms = (
        1000 * statistics.median(timeit.repeat(step, number=1, repeat=100))
        for step in (lambda: engine.infer(frame, memory), lambda: detector.detect(CLIP[0]).mask)
    )
    return probabilities, network_ms, mask_ms


@cache
def eager(model):
    from mirror_perception.engines.torch_engine import TorchEngine
    from mirror_perception.training.sources import load_trained

    return run(TorchEngine(load_trained(model).cuda()))


@pytest.mark.parametrize("model", ["mirror_stream", "vmd_net", "mirror_sam"])
@pytest.mark.parametrize("method", ["tensorrt", "Torch-TensorRT", "CUDA graph"])
def test_a_gpu_backend_agrees_with_eager_torch(model, method, monkeypatch):
    needed = {"tensorrt": ("tensorrt", "tensorrt_rtx"), "Torch-TensorRT": ("torch_tensorrt",)}.get(method)
    if needed and not any(map(importlib.util.find_spec, needed)):
        pytest.skip(f"needs {method}")
    if not needed:
        monkeypatch.setattr("mirror_perception.engines.torch_cuda.HAS_TORCH_TENSORRT", False)
    engine = load_engine(find_model(model), "tensorrt" if method == "tensorrt" else "torch")
    assert method in engine.description
    (ours, network_ms, mask_ms), (reference, eager_ms, _) = run(engine), eager(model)
    error = np.abs(ours - reference).mean()
    print(
        f"\n{model}, {engine.description}: network {network_ms:.2f} ms (eager fp32 {eager_ms:.2f}), "
        f"640x480 to mask {mask_ms:.2f} ms, mean error {error:.5f}"
    )
    assert error < 0.005

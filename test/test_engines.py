import json
import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from mirror_perception.detection.detector import Detector
from mirror_perception.detection.lookup import find_model
from mirror_perception.detection.resampling import shrink
from mirror_perception.engines.check import require_agreement
from mirror_perception.engines.half_precision import to_half_precision
from mirror_perception.engines.onnx_graph import read_onnx
from mirror_perception.engines.selection import build_engine, load_engine
from mirror_perception.errors import BackendError, InputError
from mirror_perception.evaluation.metrics import iou

MODEL = find_model("mirror_stream")


def has_gpu():
    from mirror_perception.engines.cuda import device_name

    try:
        return bool(device_name())
    except BackendError:
        return False


@pytest.fixture(scope="module")
def reference():
    return load_engine(MODEL, "torch")


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path


def test_the_shipped_file_is_small_valid_and_names_no_path():
    assert MODEL.stat().st_size <= 32e6 and b"site-packages" not in MODEL.read_bytes()
    onnx.checker.check_model(MODEL)


def test_masks_agree_with_torch(reference, views):
    ours, theirs = Detector(load_engine(MODEL, "openvino")), Detector(reference)
    assert (
        np.mean([iou(ours.detect(rgb).mask > 0, theirs.detect(rgb).mask > 0) for rgb, _, _ in views]) > 0.95
    )


def test_the_fp16_graph_agrees_with_torch(reference, views):
    """numpy runs it in true half precision. Only its slow convolution and resize are stood in for."""
    half = to_half_precision(*read_onnx(MODEL))
    onnx.checker.check_model(half, full_check=True)
    frame, memory = shrink(views[0][0], reference.frame_size), reference.empty_memory()
    logits = ReferenceEvaluator(half, new_ops=fast_ops()).run(
        None, {"frame": frame[None], "memory": memory[None, :2].cpu().numpy()}
    )[0]
    assert np.abs(logits[0, 0] - reference.infer(frame, memory)).max() < 0.15


def fast_ops():
    import torch
    import torch.nn.functional as F
    from onnx.reference.op_run import OpRun

    def tensor(array):
        return None if array is None else torch.tensor(array.astype(np.float32))

    # As on tensor cores: fp16 in and out, summed in fp32.
    class Conv(OpRun):
        def _run(self, x, w, b=None, strides=None, pads=None, **_):
            return (F.conv2d(tensor(x), tensor(w), tensor(b), strides, pads[:2]).numpy().astype(x.dtype),)

    class MatMul(OpRun):
        def _run(self, a, b):
            return ((tensor(a) @ tensor(b)).numpy().astype(a.dtype),)

    class Resize(OpRun):
        def _run(self, x, roi, scales, sizes, **_):
            return (F.interpolate(tensor(x), sizes[-2:].tolist(), mode="bilinear").numpy(),)

    class Erf(OpRun):
        def _run(self, x):
            return (tensor(x).erf().numpy(),)

    return [Conv, MatMul, Resize, Erf]


def test_tensorrt_builds_a_real_engine(cli):
    assert Path(cli("build", "--backend", "tensorrt").splitlines()[-1]).stat().st_size > 20e6


@pytest.mark.skipif(has_gpu(), reason="TensorRT works here")
def test_auto_says_what_it_passed_over_and_a_named_backend_does_not_fall_back(caplog):
    with caplog.at_level(logging.INFO, "mirror_perception"):
        assert load_engine(MODEL).description.startswith("openvino")
    assert "passed over tensorrt" in caplog.text and "with openvino int8" in caplog.text
    with pytest.raises(BackendError, match="tensorrt"):
        load_engine(MODEL, "tensorrt")


def test_an_engine_that_disagrees_with_the_reference_is_refused(detector):
    expected = read_onnx(MODEL)[1].check_logits
    require_agreement(detector.engine, expected)
    with pytest.raises(BackendError, match="off the reference"):
        require_agreement(detector.engine, [value + 6 for value in expected])


def test_the_cache_survives_races_and_damage(empty_cache, detector, views):
    with ThreadPoolExecutor(2) as pool:
        (path,) = set(pool.map(lambda _: build_engine(MODEL, "openvino"), range(2)))
    assert list(path.parent.iterdir()) == [path]
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    detector.reset()
    expected = detector.detect(views[0][0]).probability
    for _ in ("rebuilt", "cached"):
        engine = load_engine(MODEL, "openvino")
        assert engine.description == detector.engine.description and path.stat().st_size > len(whole) * 0.9
        assert np.array_equal(Detector(engine).detect(views[0][0]).probability, expected)


def test_an_unwritable_cache_is_announced(monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert load_engine(MODEL, "openvino").frame_size
    assert "cannot cache" in caplog.text


@pytest.mark.parametrize("backend", ["openvino", "torch"])
def test_foreign_and_future_files_are_named(backend, tmp_path):
    cut, future = tmp_path / "cut.onnx", tmp_path / "future.onnx"
    cut.write_bytes(MODEL.read_bytes()[:5000])
    graph = onnx.load(MODEL)
    graph.metadata_props[0].value = json.dumps({"version": 99})
    onnx.save(graph, future)
    for path, cause in ((cut, "cut short"), (future, "version 99")):
        with pytest.raises(InputError, match=cause):
            load_engine(path, backend)


def test_running_a_model_loads_no_other_runtime_and_needs_no_network(empty_cache):
    script = """
import sys
calls = []
watched = ("socket.connect", "socket.getaddrinfo", "os.fork")
sys.addaudithook(lambda event, _: event in watched and calls.append(event))
from mirror_perception.pipeline import Settings, load_detector
load_detector(Settings(backend=sys.argv[1]))
others = "torch", "onnx", "tensorrt_rtx", "openvino_telemetry"
print(calls, [name for name in others if sys.modules.get(name)])
"""
    command = [sys.executable, "-c", script, "openvino" if has_gpu() else "auto"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[] []\n"

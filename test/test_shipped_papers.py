"""The papers' models as they ship: trained parts over a backbone that downloads."""

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from mirror_perception.detection.detector import Detector
from mirror_perception.detection.lookup import find_file, find_model
from mirror_perception.engines.selection import build_engine, load_engine
from mirror_perception.engines.torch_engine import TorchEngine
from mirror_perception.errors import InputError
from mirror_perception.evaluation.datasets import read_dataset
from mirror_perception.evaluation.metrics import iou
from mirror_perception.evaluation.scoring import score
from mirror_perception.files import read_mask, write_image
from mirror_perception.training.sources import load_trained

MAX_BYTES = {"mirror_sam": 12e6, "vmd_net": 6e6}
both = pytest.mark.parametrize("name", MAX_BYTES)


@both
def test_segment_by_name_agrees_with_torch(name, views, tmp_path, cli):
    assert find_file(name).stat().st_size <= MAX_BYTES[name]
    reference = Detector(TorchEngine(load_trained(name)))
    deployed = Detector(load_engine(find_model(name), "openvino"))
    for index, (rgb, _, _) in enumerate(views[::3]):
        write_image(tmp_path / f"{index}.png", rgb)
        expected = reference.detect(rgb)
        assert np.abs(deployed.detect(rgb).probability - expected.probability).max() < 0.01
    level = round(float(expected.probability.max()) / 2, 3)  # so that there is a mask to compare
    cli("segment", tmp_path, "--sequence", "--model", name, "--threshold", level, "--out", tmp_path / "masks")
    assert iou(read_mask(tmp_path / "masks/2.png"), expected.confidence > 255 * level) > 0.99


@both
def test_tensorrt_builds_an_engine(name):
    assert build_engine(find_model(name), "tensorrt").stat().st_size > 20e6


def test_mirror_sam_on_the_mirror_frames_of_nyu_val(data):
    clips = [clip for clip in read_dataset(data / "nyu/val") if read_mask(clip[0].mask).any()]
    assert score(Detector(load_engine(find_model("mirror_sam"), "openvino")), clips)["iou"] >= 0.33


def test_a_box_or_a_point_leads_mirror_sam_to_its_mirror(views):
    model, (rgb, _, truth) = load_trained("mirror_sam"), views[0]
    rows, columns = np.nonzero(truth)
    box = columns.min(), rows.min(), columns.max(), rows.max()
    assert iou(model.segment(rgb, box=box), truth) > 0.6
    assert iou(model.segment(rgb, points=[(columns.mean(), rows.mean())]), truth) > 0.5


def test_parts_that_lack_a_weight_do_not_run(tmp_path):
    path = find_file("vmd_net")
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    parts = {name: tensor for name, tensor in load_file(path).items() if "aspp" not in name}
    save_file(parts, tmp_path / "cut.safetensors", metadata)
    with pytest.raises(InputError, match="lacks trained weights, such as aspp"):
        find_model(str(tmp_path / "cut.safetensors"))

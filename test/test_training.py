import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from mirror_perception.detection.detector import Detector
from mirror_perception.engines.selection import load_engine
from mirror_perception.engines.torch_engine import TorchEngine
from mirror_perception.errors import InputError
from mirror_perception.evaluation.datasets import read_dataset
from mirror_perception.files import write_image, write_mask
from mirror_perception.models.catalogue import build_model
from mirror_perception.training.augmentation import Viewpoint
from mirror_perception.training.checkpoint import load_checkpoint
from mirror_perception.training.loop import Recipe, Trainer
from mirror_perception.training.outlines import OutlineFile
from mirror_perception.training.samples import Draw, Examples

LABELS = Path(__file__).parent.parent / "labels"


@pytest.fixture(scope="module")
def dataset(views, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    for index, (rgb, _, truth) in enumerate([*views[:4], (views[0][0][:, :40], None, np.zeros((192, 40)))]):
        write_image(folder / f"image/{index}.jpg", rgb)
        write_mask(folder / f"mask/{index}.png", truth)
    return folder


def small_trainer(dataset, folder, steps):
    torch.manual_seed(0)
    recipe = Recipe([str(dataset)], [], steps, 2, 3e-3, 1.0, steps // 2, 0)
    return Trainer(build_model("mirror_stream", {"rows": 3, "columns": 4, "depth": 4}), recipe, folder)


def test_a_stopped_run_resumes_and_learns(dataset, tmp_path):
    def stop(step, _):
        if step == 35:
            raise KeyboardInterrupt

    first = small_trainer(dataset, tmp_path, 60)
    with pytest.raises(KeyboardInterrupt):
        first.run(0, stop)
    model, run = load_checkpoint(tmp_path / "checkpoint.pt")
    second, steps = Trainer(model, first.recipe, tmp_path), []
    second.restore(run)
    second.run(0, lambda step, _: steps.append(step))
    early, late = (json.loads(line)["loss"] for line in (tmp_path / "log.jsonl").read_text().splitlines())
    assert steps == list(range(31, 61)) and late < early


def test_fine_tune_export_and_run(dataset, tmp_path, cli, views):
    run, exported = tmp_path / "run", tmp_path / "mine.onnx"
    cli("train", dataset, "--out", run, "--steps", 2, "--batch-size", 2)
    assert "other steps" in cli("train", dataset, "--out", run, "--steps", 3, "--batch-size", 2, status=1)
    cli("export", run / "checkpoint.pt", "--out", exported, "--calibration-frames", 16)
    engines = TorchEngine(load_checkpoint(run / "checkpoint.pt")[0]), load_engine(exported, "openvino")
    trained, deployed = (Detector(engine).detect(views[0][0]).probability for engine in engines)
    assert np.abs(trained - deployed).mean() < 0.02 and trained.max() > 0.5


def test_masks_follow_their_frames_through_augmentation():
    rng, mask = np.random.default_rng(0), np.zeros((120, 160), np.float32)
    mask[30:80, 20:90] = 1
    for _ in range(20):
        view = Viewpoint.random(rng)
        seen = view.look(np.dstack([mask * 255] * 3).astype(np.uint8), (42, 56))
        assert np.abs(seen[..., 0] / 255 - view.look(mask, (42, 56))).max() < 0.02


def test_composites_add_mirrors_to_some_frames_only(dataset):
    examples = Examples([read_dataset(dataset)], (42, 56), composites=1)
    _, batch = examples[Draw((0,), [4] * 30, with_memory=True)]
    assert batch.frames.shape == (30, 3, 42, 56, 3)
    assert 5 < batch.masks[:, 0].flatten(1).any(1).sum() < 28


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "mask/2.png").unlink(), "2.jpg has no mask"),
        (lambda folder: write_mask(folder / "mask/1.png", np.zeros((9, 9))), "1.png is 9x9"),
        (lambda folder: shutil.rmtree(folder / "image"), "no labelled images"),
    ],
)
def test_a_bad_data_set_is_refused_before_training(dataset, tmp_path, damage, cause):
    damage(folder := shutil.copytree(dataset, tmp_path / "copy"))
    with pytest.raises(InputError, match=cause):
        small_trainer(folder, tmp_path, 2)


def test_loading_a_checkpoint_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "checkpoint.pt").write_bytes(pickle.dumps(Payload(), protocol=2))
    with pytest.raises(InputError, match="not a checkpoint"):
        load_checkpoint(tmp_path / "checkpoint.pt")
    assert not (tmp_path / "ran").exists()


def test_held_out_labels_share_no_photo_or_house_with_training():
    def groups(*names):
        keys = [
            key
            for name in names
            for key in OutlineFile.model_validate_json((LABELS / f"{name}.json").read_text()).images
        ]
        return {key if "doors" in key else Path(key).name.split("_")[0] for key in keys}

    assert not groups("photos_train") & groups("photos_val", "doors_val")


def test_rasterize_and_simulate_write_data_sets(dataset, tmp_path, cli):
    outline = {"mirrors": [[0, 0, 0.5, 0, 0.5, 1, 0, 1]], "occluders": [[0, 0, 1, 0, 1, 0.5, 0, 0.5]]}
    (tmp_path / "labels.json").write_text(json.dumps({"version": 1, "images": {"image/0.jpg": outline}}))
    cli("rasterize", tmp_path / "labels.json", "--images", dataset, "--out", tmp_path / "drawn")
    assert read_dataset(tmp_path / "drawn")[0][0].read()[1].mean() == pytest.approx(0.25, abs=0.01)
    cli("simulate", "--out", tmp_path / "rooms", "--rooms", 2, "--width", 48)
    mirror_room, _ = read_dataset(tmp_path / "rooms")
    assert [frame.read()[1].any() for frame in mirror_room] == [True, True]

import json
import pickle
import shutil
import subprocess
import sys
import time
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
from mirror_perception.training.checkpoint import load_checkpoint, save_checkpoint
from mirror_perception.training.loop import Trainer
from mirror_perception.training.outlines import OutlineFile
from mirror_perception.training.processes import Processes
from mirror_perception.training.recipe import Recipe
from mirror_perception.training.samples import Draw, Examples
from mirror_perception.training.shots import Shots
from mirror_perception.training.weak_labels import thin

LABELS = Path(__file__).parent.parent / "labels"
ALONE = Processes(torch.device("cpu"))
SMALL = {"rows": 3, "columns": 4, "depth": 4}


@pytest.fixture(scope="module")
def dataset(views, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    for index, (rgb, _, truth) in enumerate([*views[:4], (views[0][0][:, :40], None, np.zeros((192, 40)))]):
        write_image(folder / f"image/{index}.jpg", rgb)
        write_mask(folder / f"mask/{index}.png", truth)
    return folder


def small_trainer(dataset, folder, steps, model=("mirror_stream", SMALL), **settings):
    torch.manual_seed(0)
    recipe = Recipe([str(dataset)], [], steps, 2, 3e-3, 1.0, steps // 2, **settings)
    return Trainer(build_model(*model), recipe, folder, ALONE)


def logged(folder, key):
    return [json.loads(line)[key] for line in (folder / "log.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def small_checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "checkpoint.pt"
    save_checkpoint(path, build_model("mirror_stream", SMALL), {})
    return path


def test_a_killed_run_resumes_and_learns(dataset, small_checkpoint, tmp_path, cli):
    arguments = ["train", dataset, "--model", small_checkpoint, "--out", tmp_path, "--steps", 60]
    arguments += ["--batch-size", 2, "--learning-rate", 3e-3, "--validate-every", 20]
    with subprocess.Popen([sys.executable, "-m", "mirror_perception", *map(str, arguments)]) as first:
        while first.poll() is None and not any(path.stat().st_size for path in tmp_path.glob("*.jsonl")):
            time.sleep(0.01)
        first.kill()
    assert load_checkpoint(tmp_path / "checkpoint.pt")[1]["step"] < 60
    cli(*arguments)
    assert logged(tmp_path, "step") == [20, 40, 60]
    assert logged(tmp_path, "loss")[-1] < logged(tmp_path, "loss")[0]


def test_torchrun_shares_a_batch_between_processes(dataset, small_checkpoint, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    launch += ["--local-addr=127.0.0.1", "-m", "mirror_perception", "train", dataset]
    arguments = ["--model", small_checkpoint, "--out", tmp_path, "--steps", "3", "--batch-size", "4"]
    done = subprocess.run([*launch, *arguments], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == [str(tmp_path / "checkpoint.pt")] and logged(tmp_path, "step") == [3]


def test_a_checkpoint_of_the_first_release_opens_and_resumes(dataset, tmp_path, cli):
    """It lacks the options and the recipe's fields that came later."""
    recipe = {
        "datasets": [str(dataset)],
        "validation": [],
        "steps": 2,
        "batch_size": 2,
        "learning_rate": 3e-4,
        "composites": 0.4,
        "validate_every": 500,
        "seed": 0,
    }
    trainer = Trainer(build_model("mirror_stream", SMALL), Recipe(**recipe), tmp_path, ALONE)
    run = {"recipe": recipe, "step": 1, "difficulty": trainer.difficulty}
    stored = {"version": 1, "architecture": "mirror_stream", "options": SMALL}
    stored |= {
        "weights": trainer.model.state_dict(),
        "run": run | {"optimizer": trainer.optimizer.state_dict()},
    }
    torch.save(stored, tmp_path / "checkpoint.pt")
    cli("train", dataset, "--out", tmp_path, "--steps", 2, "--batch-size", 2)
    assert load_checkpoint(tmp_path / "checkpoint.pt")[1]["step"] == 2


@pytest.mark.parametrize("supervision", ["scribbles", "points"])
def test_weak_labels_are_few_true_and_enough_to_learn_from(dataset, views, tmp_path, supervision):
    truth = views[0][2]
    labels = thin(truth, supervision, np.random.default_rng(0))
    assert truth[labels == 1].all() and not truth[labels == 0].any()
    assert set(np.unique(labels)) == {-1, 0, 1} and (labels >= 0).mean() < 0.05
    trainer = small_trainer(dataset, tmp_path, 40, supervision=supervision)
    _, batch = trainer.examples[Draw((0,), [0, 1, 2, 3, 4] * 4, with_memory=False)]
    before = trainer.model.losses(batch).total
    trainer.run(0, lambda *_: None)
    assert trainer.model.train().losses(batch).total < 0.9 * before


def test_a_teacher_labels_the_frames_that_have_no_mask(views, small_checkpoint, tmp_path):
    for index, (rgb, _, _) in enumerate(views[:3]):
        write_image(tmp_path / f"clip/JPEGImages/{index}.jpg", rgb)
    write_mask(tmp_path / "clip/SegmentationClassPNG/0.png", views[0][2])
    student = ("mirror_stream", {"rows": 2, "columns": 3, "depth": 3})
    trainer = small_trainer(tmp_path / "clip", tmp_path, 2, student, teacher=str(small_checkpoint))
    _, batch = trainer.examples[Draw((0,), [0, 2], with_memory=False)]
    taught = trainer.teacher.teach(batch)
    assert (batch.masks[1] < 0).all() and (taught.masks >= 0).all()
    assert taught.frames.shape == (2, 1, 28, 42, 3)
    assert trainer.model.losses(taught).others > 0


def test_a_folder_of_pictures_gets_its_share_of_the_draws(dataset, small_checkpoint, tmp_path):
    folder = shutil.copytree(dataset / "image", tmp_path / "pictures/hall")
    settings = {"teacher": str(small_checkpoint), "unlabelled": [str(folder.parent)], "unlabelled_share": 0.7}
    trainer = small_trainer(dataset, tmp_path / "run", 2, **settings)
    drawn = trainer.examples.choose(np.random.default_rng(0), 2000, trainer.difficulty.numpy())
    places = [trainer.examples.shots.places[example] for example in drawn]
    assert np.mean([clip[0].image.parent == folder for clip, _ in places]) == pytest.approx(0.7, abs=0.04)
    trainer.run(0, lambda step, loss: None)
    assert np.isfinite(logged(tmp_path / "run", "loss")).all()


def test_unlabelled_pictures_need_a_teacher_and_may_not_be_held_out(dataset, small_checkpoint, tmp_path, cli):
    other = shutil.copytree(dataset, tmp_path / "other")
    train, teacher = ["train", dataset, "--out", tmp_path / "run"], ["--teacher", small_checkpoint]
    for arguments, cause in [
        (["--unlabelled", other / "image"], "needs a --teacher"),
        ([*teacher, "--unlabelled", other / "image", "--val", other], "both for training and for validation"),
        ([*teacher, "--unlabelled", tmp_path, "--val", other], "both for training and for validation"),
        ([*teacher, "--unlabelled", tmp_path / "absent"], "not a folder of images"),
    ]:
        assert cause in cli(*train, *arguments, status=1)


def test_a_named_depth_model_labels_frames_that_have_no_depth(dataset, tmp_path):
    from transformers import GLPNConfig, GLPNForDepthEstimation, GLPNImageProcessorPil

    GLPNForDepthEstimation(GLPNConfig(depths=[1] * 4)).save_pretrained(tmp_path / "glpn")
    GLPNImageProcessorPil().save_pretrained(tmp_path / "glpn")
    sam = ("mirror_sam", {"size": 64, "width": 64})
    trainer = small_trainer(dataset, tmp_path / "run", 2, sam, depth_model=str(tmp_path / "glpn"))
    assert (trainer.examples[Draw((0,), [0, 1], with_memory=False)][1].depths > 0).all()
    with pytest.raises(InputError, match="cannot load the depth model"):
        small_trainer(dataset, tmp_path / "run", 2, sam, depth_model=str(tmp_path / "run"))


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("image/5001_512x640.jpg", "mask/5001_512x640.png"),  # MSD, PMD and GDD
        ("image/7.jpg", "mask_single/7.png"),  # RGBD-Mirror
        ("113_1/JPEGImages/0001.jpg", "113_1/SegmentationClassPNG/0001.png"),  # VMD-D
    ],
)
def test_the_benchmarks_open_as_their_authors_lay_them_out(views, tmp_path, image, mask):
    rgb, _, truth = views[0]
    write_image(tmp_path / "test" / image, rgb)
    write_mask(tmp_path / "test" / mask, truth)
    ((frame,),) = read_dataset(tmp_path / "test")
    assert np.array_equal(frame.read()[1], truth)
    with pytest.raises(InputError, match="holds splits"):
        read_dataset(tmp_path)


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
    examples = Examples(Shots([read_dataset(dataset)]), (42, 56), composites=1)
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

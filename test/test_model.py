import numpy as np
import pytest
import torch

from mirror_perception.detection.frame_buffer import OLDER, PREVIOUS, FrameBuffer
from mirror_perception.detection.resampling import shrink
from mirror_perception.errors import InputError
from mirror_perception.evaluation.datasets import read_dataset
from mirror_perception.evaluation.metrics import flicker, mirror_frame_scores
from mirror_perception.evaluation.scoring import score
from mirror_perception.models.losses import structure_loss


@pytest.mark.parametrize("slot", [PREVIOUS, OLDER])
def test_each_buffered_frame_changes_the_logits(detector, views, slot):
    engine = detector.engine
    frame, other = (
        shrink(views[0][0], engine.frame_size),
        shrink(views[7][0][:, ::-1].copy(), engine.frame_size),
    )
    own, others = engine.empty_memory(), engine.empty_memory()
    alone, _ = engine.infer(frame, own), engine.infer(other, others)
    features = own[OLDER] = own[PREVIOUS].copy()
    np.testing.assert_allclose(engine.infer(frame, own), alone, atol=1e-4)  # a still is its own memory
    own[slot] = others[PREVIOUS]
    assert np.abs(engine.infer(frame, own) - alone).max() > 0.05
    assert np.array_equal(own[PREVIOUS], features)


def test_the_older_frame_is_renewed_by_a_new_view_not_by_time():
    rng, buffer = np.random.default_rng(0), FrameBuffer([0, 0, 0])
    first, second, third = rng.integers(0, 255, (3, 12, 16, 3), np.uint8)
    history = []
    for number, frame in enumerate([first, first, second, *[second // 2] * 50, third], 1):
        buffer.memory[PREVIOUS] = number
        buffer.advance(frame)
        history.append(buffer.memory[:2])
    assert history[:3] == [[1, 1], [2, 1], [3, 1]] and history[-2:] == [[53, 1], [54, 3]]


def test_the_loss_ranks_answers():
    truth = torch.zeros(1, 1, 48, 64)
    truth[..., 10:30, 20:40] = 1
    right, shifted, empty = (
        structure_loss(20 * guess - 10, truth) for guess in (truth, truth.roll(4, 3), truth * 0)
    )
    assert right < 0.01 < shifted < empty


def test_metrics_on_a_worked_example():
    truth, mask = np.zeros((2, 10, 10), bool)
    truth[:4], mask[2:5] = True, True
    scores = mirror_frame_scores(mask, mask * np.uint8(255), truth)
    expected = {"iou": 0.4, "accuracy": 0.7, "mae": 0.3, "ber": 100 / 3, "f_beta": 1.3 / 3 / 0.7}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert flicker(truth, mask, truth) == 0.3 and flicker(truth, mask, mask) == 0


@pytest.mark.parametrize("shape", [(1, 1), (1080, 1920), (641, 361)])
def test_masks_have_the_frames_size(detector, shape):
    assert detector.detect(np.zeros((*shape, 3), np.uint8)).mask.shape == shape
    with pytest.raises(InputError, match="RGB"):
        detector.detect(np.zeros(shape, np.uint8))


def test_the_shipped_model_on_nyu_val(detector, data):
    scores = score(detector, read_dataset(data / "nyu/val"))
    assert scores["iou"] >= 0.38 and scores["pooled_iou"] >= 0.44 and scores["false_alarm_rate"] <= 0.03

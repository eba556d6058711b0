"""The second look, and the steadying of masks from frame to frame."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mirror_perception.detection.second_look import doubtful_window, second_look
from mirror_perception.detection.steadying import LOOK_EVERY, Steadier
from mirror_perception.evaluation.metrics import iou

CELLS = (84, 112)


def logits_with(box, value):
    logits = np.full(CELLS, -8, np.float32)
    logits[box] = value
    return logits


def scenery(seed, width=224):
    noise = np.random.default_rng(seed).integers(0, 255, (12, width // 14, 3), np.uint8)
    return cv2.resize(noise, (width, 168), interpolation=cv2.INTER_CUBIC)


def steadied(steadier, frame, logits, look=lambda: None):
    steadier.follow(frame)
    return steadier.steady(logits, look)


def test_a_doubtful_region_lies_within_its_window_and_a_sure_one_has_none():
    rng = np.random.default_rng(0)
    for _ in range(100):
        box = tuple(slice(*sorted(rng.choice(side + 1, 2, replace=False))) for side in CELLS)
        doubtful = logits_with(box, 0)
        assert (doubtful[doubtful_window(doubtful)] == 0).sum() == doubtful[box].size
        assert doubtful_window(logits_with(box, 8)) is None
    assert doubtful_window(logits_with(np.s_[:0], 0)) is None


@pytest.mark.parametrize("scale", [1, 5])
def test_a_second_look_lands_where_the_mirror_is(scale):
    def brightness(frame, _):
        return cv2.resize(frame[..., 0], CELLS[::-1]) / np.float32(16) - 8

    engine = SimpleNamespace(frame_size=(168, 224), infer=brightness)
    logits = logits_with(np.s_[10:30, 90:100], -1)
    rgb = np.dstack([np.uint8(255) * (logits > -8)] * 3).repeat(scale, 0).repeat(scale, 1)
    assert iou(logits + second_look(engine, np.zeros(3), rgb, logits) > 0, logits > -8) > 0.95


def test_a_mask_outlasts_one_missed_frame_and_keeps_up_with_a_turning_camera():
    steadier, panorama = Steadier(), scenery(0, 336)
    for step in range(8):
        truth = logits_with(np.s_[20:60, 70 - 5 * step : 90 - 5 * step], 6)
        seen = np.minimum(truth, -8) if step == 5 else truth
        steady = steadied(steadier, panorama[:, 10 * step :][:, :224].copy(), seen)
        assert iou(steady > -0.85, truth > 0) > 0.85


def test_nothing_is_carried_into_another_scene_and_a_lasting_change_wins_quickly():
    marked, empty = logits_with(np.s_[20:60, 40:70], 15), logits_with(np.s_[:0], 0)
    for second, frames in ((scenery(1), 1), (scenery(0), 3)):
        steadier = Steadier()
        steadied(steadier, scenery(0), marked)
        assert [steadied(steadier, second, empty) for _ in range(frames)][-1].max() < -1


def test_a_steady_view_pays_for_few_second_looks_and_keeps_their_answer():
    steadier, looks, doubtful = Steadier(), [], logits_with(np.s_[20:60, 40:70], -2)

    def look():
        looks.append(1)
        return np.float32(5) * (doubtful > -8)

    for _ in range(3 * LOOK_EVERY):
        assert steadied(steadier, scenery(0), doubtful, look)[40, 55] == pytest.approx(3, abs=0.1)
    assert len(looks) == 3

"""VMD-Net's equations, and its streaming form."""

from itertools import product

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mirror_perception.models.losses import EMPTY_FRAME_SLACK, lovasz_hinge
from mirror_perception.models.streaming import Batch
from mirror_perception.models.vmd_net import attention
from mirror_perception.models.vmd_net.network import VmdNet


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    small = VmdNet("resnet50", size=64, channels=16, squeeze=16)
    for layer in small.modules():
        layer.momentum = 1.0  # takes one batch's statistics, without which random features vanish
    small.triplet_maps(random_frames())
    return small.eval()


def random_frames():
    return torch.randint(256, (1, 3, 64, 64, 3), dtype=torch.uint8)


def attend_slowly(relation, asking, answering, meets):
    query, key, value = relation.query(asking)[0], relation.key(answering)[0], relation.value(answering)[0]
    cells, result = list(product(*map(range, asking.shape[2:]))), asking.clone()
    for y, x in cells:
        rows, columns = zip(*[(v, u) for v, u in cells if meets(abs(v - y), abs(u - x))], strict=True)
        affinity = (query[:, y, x] @ key[:, rows, columns] / len(query) ** 0.5).softmax(0)
        result[0, :, y, x] += relation.weight * value[:, rows, columns] @ affinity
    return result


def on_a_line(down, across):
    return down == 0 or across == 0 or down == across


def test_the_gr_block_relates_every_pair_of_cells():
    block, maps = attention.GlobalRelation(4, 2), torch.randn(1, 4, 3, 4)
    assert_close(block(maps), attend_slowly(block, maps, maps, lambda *_: True))


@given(st.integers(1, 6), st.integers(1, 6))
def test_eq_1_to_5_attend_along_rows_columns_and_both_diagonals(rows, columns):
    torch.manual_seed(0)
    first, second = 3 * torch.randn(2, 1, 4, rows, columns)
    for block in (attention.CrossAttention(4, 2), attention.LineCrossAttention(4, 2, rows, columns)):
        for pair in ((first, second), (second, first)):
            assert_close(block(*pair), attend_slowly(block.relation, *pair, on_a_line), atol=1e-4, rtol=1e-4)


def test_eq_6_to_8_match_a_mirror_with_the_flipped_rest_of_another_frame():
    block, (own, other) = attention.ReverseCrossAttention(4, 2), torch.randn(2, 1, 4, 3, 5)
    own_logits, other_logits = torch.randn(2, 1, 1, 3, 5)
    outside = (other * torch.sigmoid(-other_logits))[..., [4, 3, 2, 1, 0]]
    direct = attend_slowly(block.relation, own * own_logits.sigmoid(), outside, on_a_line)
    assert_close(block.correspond(own, own_logits, other, other_logits), direct)


@given(
    st.lists(
        st.tuples(st.floats(-3, 3, width=32), st.sampled_from([-1.0, 0.0, 1.0])), min_size=1, max_size=12
    )
)
def test_the_lovasz_hinge_integrates_the_jaccard_loss_over_error_levels(pixels):
    labelled = [(max(0, 1 - logit * (2 * label - 1)), label) for logit, label in pixels if label >= 0]
    levels, direct = sorted({0, *(error for error, _ in labelled)}), 0
    area = sum(label for _, label in labelled) or EMPTY_FRAME_SLACK * len(pixels)
    for below, level in zip(levels, levels[1:], strict=False):  # noqa: RUF007
        wrong = [label for error, label in labelled if error >= level]
        direct += (level - below) * len(wrong) / (area + wrong.count(0))
    logits, truth = torch.tensor(pixels).T[:, None, None, None]
    assert lovasz_hinge(logits, truth).item() == pytest.approx(direct, abs=1e-4)


def test_eq_9_sums_the_hinge_over_six_maps(model):
    frames, masks = random_frames(), F.interpolate((torch.rand(1, 3, 4, 4) > 0.5).float(), 64)
    maps = model.triplet_maps(frames)
    direct = sum(lovasz_hinge(stage[n], masks[:, n : n + 1]) for stage in maps for n in range(3))
    assert_close(model.losses(Batch(frames, masks)).total, direct[0])


@torch.no_grad()
def test_streaming_equals_the_triplet_and_both_buffered_frames_count(model):
    frames = random_frames()
    current, previous, older = frames.unbind(1)

    def streamed(*earlier):
        memory = torch.stack([model(frame, model.empty_memory(frame))[1] for frame in earlier], dim=1)
        return model(current, memory)[0]

    logits = streamed(previous, older)
    assert_close(logits, model.triplet_maps(frames)[1][0], atol=1e-4, rtol=1e-4)
    other = torch.zeros_like(current)
    for changed in (streamed(other, older), streamed(previous, other)):
        assert (changed - logits).abs().max() > 1e-2
    assert_close(streamed(current, current), model(current, model.empty_memory(current))[0])


def test_the_full_network_has_about_the_papers_62_million_parameters():
    assert sum(parameter.numel() for parameter in VmdNet().parameters()) == pytest.approx(62.24e6, rel=0.02)

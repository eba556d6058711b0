"""MirrorSAM's equations, each against a slow computation or a property that it implies."""

import math
from itertools import combinations, product

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from mirror_perception.models import losses
from mirror_perception.models.mirror_sam import contrast, depth, experts, network
from mirror_perception.models.mirror_sam.prompts import ABSENT, Prompts
from mirror_perception.models.streaming import Batch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def adapter():
    module = experts.DirectionExperts(6, rank=3)
    torch.nn.init.normal_(module.up.weight)
    return module.eval()


def test_eq_1_reads_each_tap_at_its_rotated_place():
    kernels, angles = torch.randn(3, 2, 2, 3, 3), torch.tensor([0, math.pi / 2, 0.6])
    rotated = experts.rotate_kernels(kernels, angles)
    assert_close(rotated[0], kernels[0])
    assert_close(rotated[1], kernels[1].rot90(-1, (2, 3)))
    cos, sin = math.cos(0.6), math.sin(0.6)
    grid = torch.tensor(
        [[[(sin * m + cos * n, cos * m - sin * n) for n in (-1, 0, 1)] for m in (-1, 0, 1)]] * 2
    )
    assert_close(rotated[2], F.grid_sample(kernels[2], grid, align_corners=True))


def test_eq_2_convolves_with_the_rotated_kernel_and_its_angle_learns(adapter):
    narrow = torch.randn(1, 3, 4, 5)
    kernels, padded = experts.rotate_kernels(adapter.kernels, adapter.angles_rad), F.pad(narrow[0], (1,) * 4)
    outputs = adapter.respond(narrow)
    for expert, channel, p, q in product(range(7), range(3), range(4), range(5)):
        direct = (padded[:, p : p + 3, q : q + 3] * kernels[expert, channel]).sum()
        assert_close(outputs[0, expert, channel, p, q], direct)
    outputs.square().sum().backward()
    assert adapter.angles_rad.grad[1:].all()


def test_eq_3_gates_are_noisy_in_training_only(adapter):
    narrow = torch.randn(4, 3, 4, 5)
    assert_close(adapter.gates(narrow), adapter.router(narrow.mean((2, 3))).softmax(1))
    first, second = (adapter.train().gates(narrow) for _ in range(2))
    assert (first - second).abs().max() > 0.1
    assert_close(first.sum(1), torch.ones(4))


def test_eq_4_adds_the_shared_experts_and_the_top_two_routed_ones(adapter):
    tokens = torch.randn(1, 4, 5, 6)
    narrow = adapter.down(F.layer_norm(tokens, (6,))).movedim(3, 1)
    outputs, best = F.gelu(adapter.respond(narrow))[0], adapter.gates(narrow)[0].topk(2)
    routed = sum(gate * outputs[2 + index] for gate, index in zip(*best, strict=True)) / best.values.sum()
    change = adapter.up((outputs[0] + outputs[1] + routed).movedim(0, 2))
    assert_close(adapter(tokens)[0], tokens + change / narrow.shape[1])


def test_eq_5_and_6_are_the_mutual_information_of_sample_and_expert():
    gates = torch.randn(6, 5).softmax(1)
    direct = sum(
        gates[n, k] / 6 * (gates[n, k] / gates[:, k].mean()).log() for n, k in product(range(6), range(5))
    )
    assert_close(experts.mutual_information(gates), direct)
    assert experts.mutual_information(gates[:1].expand(6, 5)).abs() < 1e-6


def test_eq_7_and_8_penalise_experts_that_agree(adapter, monkeypatch):
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    tokens = torch.randn(3, 4, 5, 6)
    narrow = adapter.down(F.layer_norm(tokens, (6,))).movedim(3, 1)
    outputs = adapter.respond(narrow).flatten(2)
    direct = sum(
        F.cosine_similarity(outputs[:, i], outputs[:, j]).mean() for i, j in combinations(range(7), 2)
    )
    assert_close(experts.competition(outputs), direct)
    information = experts.mutual_information(adapter.gates(narrow))
    expected = experts.INFORMATION_WEIGHT * information + experts.COMPETITION_WEIGHT * direct
    assert_close(adapter.train()(tokens)[1], expected)


def test_eq_9_and_10_weigh_each_layer_by_place_and_channel():
    fusion, layers = depth.LayerFusion(6, 3, 4), list(torch.randn(4, 1, 5, 5, 6))
    maps = [fusion.projections[n](F.layer_norm(layers[n], (6,))).movedim(3, 1) for n in range(4)]
    spatial = fusion.spatial(sum(maps)).sigmoid()[0]
    channel = fusion.channel(F.adaptive_avg_pool2d(sum(maps), 1)).sigmoid()[0]
    assert_close(fusion(layers), sum(maps[n] * spatial[n] * channel[3 * n : 3 * n + 3] for n in range(4)))


def test_eq_11_and_12_weigh_missed_mirror_by_the_depth_error():
    estimate, truth = torch.rand(2, 1, 1, 4, 4) + 0.05
    truth[0, 0, 0] = 0  # holes
    apart = (estimate.log() - truth.log()).abs()[0, 0, 1:]
    errors = depth.error_map(estimate, truth)
    assert_close(errors[0, 0, 1:], (apart - apart.min()) / (apart.max() - apart.min()))
    assert not errors[0, 0, 0].any()
    logits, mask = torch.randn(1, 1, 4, 4), (torch.rand(1, 1, 4, 4) > 0.5).float()
    direct = -(errors * mask * logits.sigmoid().log()).sum() / errors.sum()
    assert_close(depth.error_loss(logits, mask, errors)[0], direct)
    huber = F.huber_loss(estimate[0, 0, 1:], truth[0, 0, 1:], delta=depth.HUBER_DELTA)
    assert_close(depth.depth_loss(estimate, truth)[0], huber)
    assert depth.calibration_loss(logits, logits, mask, torch.zeros_like(mask)) == 0


def test_eq_13_a_prototype_is_the_mean_under_the_mask():
    features, mask = torch.randn(1, 9, 4), torch.arange(9)[None] < 4
    assert_close(contrast.prototype(features, mask.float())[0], features[0, :4].mean(0))


def test_eq_14_and_15_compare_laplace_distributions():
    maps = torch.randn(1, 3, 4, 5)
    scales = contrast.laplace_scale(maps)
    assert_close(scales[0, :, 2, 1], (maps[0, :, 1:4, :3] - maps[0, :, 2:3, 1:2]).abs().mean((1, 2)))
    f, b = maps.flatten(2).mT, scales.flatten(2).mT
    distance = contrast.distances(f[:, :2], b[:, :2], f, b)[0]
    for i, k in product(range(2), range(20)):
        direct = ((b[0, k] / b[0, i]).log() + (f[0, i] - f[0, k]).abs() / b[0, k]).sum().abs()
        assert_close(distance[i, k], direct)


def test_eq_16_takes_members_inside_the_interval_up_to_the_sample_ratio():
    distance = torch.tensor([[[0.5, 1.0, 1.2, 1.3, 1.4, 1.5, 9.0]]])
    members = torch.tensor([[1, 1, 1, 0, 1, 1, 1]]).bool()
    assert contrast.semi_hard(distance, torch.ones(1, 1, 1), members)[0].nonzero().flatten().tolist() == [
        2,
        4,
    ]
    assert contrast.semi_hard(torch.full((1, 1, 10), 1.2), torch.ones(1, 1, 1), torch.ones(1, 10)).sum() == 6


def test_eq_17_weights_follow_the_entropy_of_a_laplace_distribution():
    scales, pool = torch.rand(1, 5, 3) + 0.1, torch.tensor([[True, True, False, True, False]])
    weights = contrast.entropy_weights(scales, pool)[0]
    assert_close(weights[pool[0]], torch.distributions.Laplace(0, scales[pool]).entropy().mean(1).softmax(0))
    assert not weights[~pool[0]].any()


def test_eq_18_against_a_loop():
    features, (own, other) = torch.randn(1, 6, 4), torch.randn(2, 1, 4)
    positive, negative = torch.tensor([[[0.3, 0.7, 0, 0, 0, 0]], [[0, 0, 0, 0.2, 0.3, 0.5]]])

    def similar(a, b):
        return (F.cosine_similarity(a, b, 0) / contrast.TEMPERATURE).exp()

    def term(pixel):
        against = similar(pixel, other[0]) + sum(
            negative[0, j] * similar(pixel, features[0, j]) for j in range(6)
        )
        return -(similar(pixel, own[0]) / against).log()

    direct = sum(positive[0, k] * term(features[0, k]) for k in range(2))
    assert_close(contrast.contrast(features, (positive, negative), (own, other))[0], direct)


@pytest.mark.parametrize("labelled_rows", [16, 2])
def test_the_contrastive_loss_parts_mirror_from_background(labelled_rows):
    mask = (torch.arange(16) < 7).float().expand(1, 1, 16, 16).clone()
    logits, maps = 8 * mask - 4, torch.randn(1, 8, 16, 16, requires_grad=True)
    mask[:, :, labelled_rows:] = -1
    optimizer = torch.optim.Adam([maps], 0.1)

    def separation():
        unit = F.normalize(maps[0], dim=0)
        return (unit[..., :7].mean((1, 2)) - unit[..., 7:].mean((1, 2))).norm()

    before = separation()
    for _ in range(30):
        optimizer.zero_grad()
        contrast.contrastive_loss(maps, logits, mask).backward()
        optimizer.step()
    assert separation() > 3 * before
    assert contrast.contrastive_loss(maps, logits, torch.zeros_like(mask)) == 0


def test_unlabelled_pixels_do_not_count_in_the_partial_loss():
    logits, truth = torch.randn(1, 1, 4, 4), torch.full((1, 1, 4, 4), -1.0)
    truth[0, 0, 0, :2] = torch.tensor([0.0, 1.0])
    direct = F.binary_cross_entropy_with_logits(logits[0, 0, 0, :2], truth[0, 0, 0, :2])
    assert_close(losses.primary_loss(logits, truth)[0], direct)


def test_the_structure_loss_weighs_edges_up():
    truth = (torch.arange(48) < 24).float().expand(1, 1, 48, 48)
    right = 20 * truth - 10
    edge, inside = (torch.where(torch.arange(48) == column, -right, right) for column in (23, 5))
    values = losses.structure_loss(torch.cat([right, inside, edge]), truth.expand(3, -1, -1, -1))
    assert values[0] < 1e-3 and values[2] > 2 * values[1]


def test_eq_19_sums_every_term_and_trains_all_but_the_encoder(monkeypatch):
    model = network.MirrorSam(size=64, rank=4, width=64)
    masks = (torch.rand(4, 1, 1, 64) > 0.5).float().expand(-1, -1, 64, -1)
    batch = Batch(torch.randint(256, (4, 1, 64, 64, 3), dtype=torch.uint8), masks, torch.rand(4, 1, 64, 64))

    def total():
        torch.manual_seed(1)
        return model.losses(batch).total

    total().backward()
    trained = {name: p for name, p in model.named_parameters() if model.learning_rate_factor(name, 1.0)}
    assert all(p.grad is not None and not name.startswith("backbone") for name, p in trained.items())
    for module, weight in (
        (network, "EXPERT_WEIGHT"),
        (network, "CONTRAST_WEIGHT"),
        (depth, "DEPTH_WEIGHT"),
        (depth, "ERROR_WEIGHT"),
    ):
        before = total()
        monkeypatch.setattr(module, weight, 0)
        assert total() != before
    assert model.losses(batch).others == 0


def test_training_prompts_lie_on_their_mirrors():
    masks = torch.zeros(200, 20, 40)
    masks[:100, 5:10, 20:30] = 1
    places, kinds = Prompts.drawn_from(masks)
    assert (kinds[100:] == ABSENT).all() and 5 < (kinds[:100, 0] != ABSENT).sum() < 40
    assert_close(
        places[:100].mean(0), torch.tensor([[0.625, 0.375], [0.5, 0.25], [0.75, 0.5]]), atol=0.02, rtol=0
    )


def test_with_fresh_adapters_the_encoder_is_stock_sam():
    from transformers import SamModel

    model, image = network.MirrorSam(size=1024).eval(), torch.randn(1, 3, 1024, 1024)
    model.load_pretrained()
    trainable = sum(
        p.numel() for name, p in model.named_parameters() if model.learning_rate_factor(name, 1.0)
    )
    assert 5e6 < trainable < 10e6
    with torch.no_grad():
        stock = SamModel.from_pretrained(network.PRETRAINED).get_image_embeddings(image)
        assert_close(model.encode(image)[0], stock)

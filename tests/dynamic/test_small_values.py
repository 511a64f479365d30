"""Values are judged on their own scale, however large their neighbours are."""

import pytest
import torch

from tslint.dynamic.runtime import compare, pieces


def detections(rows, score=0.01):
    generator = torch.Generator().manual_seed(0)
    return torch.rand(rows, 6, generator=generator).add(0.5) * torch.tensor([640.0] * 5 + [score])


def rounded(tensor, share):
    noise = torch.rand(tensor.shape, generator=torch.Generator().manual_seed(1)) - 0.5
    return tensor * (1 + 2 * share * noise)


@pytest.mark.parametrize(("rows", "rounding"), [(1, 1e-7), (50, 1e-7), (50, 2e-5), (200_000, 2e-5)])
def test_a_wrong_score_beside_boxes_differs(rows, rounding):
    wanted = detections(rows)
    got = rounded(wanted, rounding)
    assert not compare.difference([wanted], [got], slack=10)
    got[-1, 5] *= 1.5
    assert "values reach 0.0" in compare.difference([wanted], [got], slack=10).text
    assert compare.differing(wanted, got, 10).nonzero().tolist() == [[rows - 1, 5]]


def test_rounding_in_the_boxes_does_not_excuse_the_scores():
    wanted = detections(50)
    errors = (rounded(wanted, 2e-5) - wanted).abs()
    got = wanted * torch.tensor([1.0] * 5 + [1.2])
    assert compare.difference([wanted], [got], slack=10, errors=[errors])
    errors[:, 5] = 1e-3
    assert not compare.difference([wanted], [got], slack=10, errors=[errors])


def test_a_large_channel_that_looks_like_a_filler_excuses_no_other():
    wanted = torch.tensor([[30_000.0, 0.9]]).repeat(8, 1)
    errors = torch.tensor([[0.02, 1e-7]]).repeat(8, 1)
    got = wanted * torch.tensor([1, 0.96])
    assert compare.difference([wanted], [got], slack=10, errors=[errors])


@pytest.mark.parametrize("after", [torch.relu, torch.clone])
def test_values_near_zero_may_be_as_far_off_as_the_others(after):
    generator = torch.Generator().manual_seed(0)
    before = torch.randn(2, 2000, 4, generator=generator) - 1
    noise = 2e-5 * torch.randn(before.shape, generator=generator)
    assert not compare.difference([after(before)], [after(before + noise)], slack=10)


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([3, -1e4, 2], 3),
        ([3, -1e9, float("-inf")], 3),
        ([30, 900, 4000, 20_000, 60_000], 60_000),
        ([900, 4000, 20_000, -3e38], 20_000),
        ([0, -1e9], 1e9),
        ([3, -10_002, -19_990], 3),
        ([0.9, 21_000, 25_000, 30_000], 30_000),
    ],
)
def test_the_scale_leaves_out_only_a_masks_filler(values, scale):
    assert pieces.scale_of(torch.tensor(values, dtype=torch.float32)) == scale


@pytest.mark.parametrize("shape", [(3, 700_000), (1_100_000,), (2, 3, 400, 500), (5, 0)])
def test_pieces_cover_a_tensor_once(shape):
    counts = torch.zeros(shape)
    for place in pieces.places(shape):
        assert counts[place].numel() <= 2**19
        counts[place] += 1
    assert bool((counts == 1).all())

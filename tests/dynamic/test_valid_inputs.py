"""Only inputs that eager mode answers, and that are like the examples, are compared."""

import pytest
import torch

from tslint.core.settings import DimBounds
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.subject import MaskSpec, TensorSpec
from tslint.dynamic.runtime.inputs import tensors_of

DECODER = """
    keys = torch.cat([cache, x], 1)
    return (x @ keys.mT * mask[:, None, : keys.shape[1]]) @ keys
"""


def probes(lab, *examples, **fields):
    bench = Bench(lab.subject(*examples, **fields), lab.settings(), lab.folder, simulated=False)
    return [tensors_of(probe) for probe in bench.probes]


def step(batch, past, cur):
    return [torch.randn(batch, cur, 4), torch.ones(batch, past + cur), torch.randn(batch, past, 4)]


@pytest.mark.parametrize("given", [[(2, 5, 6)], [(2, 6, 6)], [(2, 5, 3), (3, 9, 2)]], ids=str)
def test_a_mask_stays_as_long_as_the_cache_and_the_input(lab, given):
    lab.write(DECODER, signature="x, mask, cache")
    tried = probes(lab, *(step(*sizes) for sizes in given))
    assert all(mask.shape[1] == x.shape[1] + cache.shape[1] for x, mask, cache in tried)
    assert len({x.shape[1] - cache.shape[1] for x, _, cache in tried}) > 4


def test_a_multiple_is_learnt_from_eager_mode(lab):
    lab.write("return items.view(users.shape[0], 3, 7) * users[:, None]", signature="users, items")
    tried = probes(lab, [torch.randn(2, 7), torch.randn(6, 7)])
    assert {(len(users), len(items)) for users, items in tried} >= {(1, 3), (3, 9)}


def test_a_half_that_rounds_up_is_learnt_from_the_examples(lab):
    lab.write("return x[:, ::2] + state", signature="x, state")
    tried = probes(lab, *([torch.randn(2, n), torch.randn(2, (n + 1) // 2)] for n in (9, 14)))
    assert {x.shape[1] for x, _ in tried} >= {1, 4, 10, 18}


def test_two_examples_in_proportion_by_chance_tie_nothing(lab):
    lab.write("return x.sum() * y", signature="x, y")
    tried = probes(lab, *([torch.randn(1, n), torch.randn(1, 2 * n)] for n in (6, 10)))
    assert any(y.shape[1] != 2 * x.shape[1] for x, y in tried)


def test_one_name_for_axes_of_two_sizes_keeps_their_ratio(lab):
    lab.write("return x[::2] + state", signature="x, state")
    tried = probes(lab, [torch.randn(8), torch.randn(4)], specs=(TensorSpec(("n",)),) * 2)
    assert (10, 5) in {(len(x), len(state)) for x, state in tried}


def real_tokens(lengths, width=6, left=False):
    tokens = torch.arange(width) < torch.tensor(lengths)[:, None]
    return tokens.flip(1) if left else tokens


def additive(tokens):
    return torch.zeros(tokens.shape).masked_fill(~tokens, -torch.inf)


FULL, RIGHT, LEFT = real_tokens([6, 6]), real_tokens([6, 3]), real_tokens([6, 3], left=True)
MASKS = {
    "all ones": ("mask", FULL.long(), 1, {"left", "right"}),
    "all false": ("key_padding_mask", ~FULL, 0, {"left", "right"}),
    "all zeros, additive": ("attn_mask", additive(FULL), 0, {"left", "right"}),
    "right": ("m", RIGHT, 1, {"right"}),
    "left": ("m", LEFT.float(), 1, {"left"}),
    "true at padding": ("mask", ~RIGHT, 0, {"right"}),
    "additive": ("bias", additive(LEFT), 0, {"left"}),
}


def padded_sides(masks, real):
    rows = [row == real for mask in masks for row in mask]
    assert all(row.any() and (row[0] or row[-1]) and row.diff().sum() <= 1 for row in rows)
    return {"right" if row[0] else "left" for row in rows if not row.all()}


@pytest.mark.parametrize(("name", "mask", "real", "sides"), MASKS.values(), ids=MASKS)
def test_a_mask_keeps_its_kind_and_a_token_in_each_row(lab, name, mask, real, sides):
    lab.write(f"return x * ({name} == 0)", signature=f"x, {name}")
    masks = [mask for _, mask in probes(lab, [torch.randn(2, 6), mask])]
    assert padded_sides(masks, real) == sides


def test_a_declared_mask_needs_no_telling_name(lab):
    lab.write("return x * skip", signature="x, skip")
    specs = TensorSpec(), TensorSpec(mask=MaskSpec("padding", "left"))
    tried = probes(lab, [torch.randn(2, 6), torch.zeros(2, 6)], specs=specs)
    assert padded_sides([mask for _, mask in tried], 0) == {"left"}


def test_a_causal_mask_stays_causal(lab):
    lab.write("return (x @ x.T + mask).softmax(-1)", signature="x, mask")
    tried = probes(lab, [torch.randn(5, 3), additive(torch.ones(5, 5, dtype=torch.bool).tril())])
    assert len({len(mask) for _, mask in tried}) > 2
    assert not any((mask == 0).triu(1).any() for _, mask in tried)


def test_lengths_follow_the_axis_that_they_measure(lab):
    lab.write("return x * (torch.arange(x.shape[1]) < lengths[:, None])", signature="x, lengths")
    tried = probes(lab, [torch.randn(2, 9), torch.tensor([4, 9])])
    assert len({x.shape[1] for x, _ in tried}) > 4
    assert all(lengths.min() > 0 and lengths.max() == x.shape[1] for x, lengths in tried)


def test_values_keep_to_the_range_of_the_examples(lab):
    lab.write("return x * 2")
    values = torch.cat([x.flatten() for (x,) in probes(lab, [torch.rand(2, 50)])])
    assert (values.min(), values.max()) == (0, 1)


def test_a_test_of_values_outweighs_one_example_but_not_two(lab):
    lab.write("return x / 255 if x.max() > 2 else x")
    assert lab.outcome([torch.rand(2, 9)]).faults
    assert not lab.outcome([torch.rand(2, 9)], [torch.rand(3, 9)]).faults


NAN_WHEN_SMALL = "return (y := F.avg_pool1d(x, 8)) / y.std(2, keepdim=True)"
LENGTH = (TensorSpec((None, None, "length")),)


def test_an_example_that_gives_nan_is_moved_to_a_size_that_does_not(lab):
    lab.write(NAN_WHEN_SMALL)
    outcome = lab.outcome((1, 2, 8), specs=LENGTH, drawn=True)
    assert outcome.traced_with == ("float32[1,2,16]",)
    assert outcome.valid_for.dims[0].min == 16
    assert not {(f"float32[1,2,{n}]",) for n in range(16)} & set(outcome.inputs)


def test_a_later_example_that_gives_nan_is_not_counted_as_tried(lab):
    lab.write(NAN_WHEN_SMALL)
    outcome = lab.outcome((1, 2, 32), (1, 2, 8), specs=LENGTH)
    assert ("float32[1,2,8]",) not in outcome.inputs
    assert "example 2 was skipped: in eager mode its output holds NaN" in outcome.remarks


def test_logits_that_are_minus_infinity_by_design_are_compared(lab):
    lab.write("return F.pad(x / len(x), (0, 1), value=-math.inf)")
    assert lab.outcome((2, 5)).faults


def test_an_example_outside_its_bounds_is_refused_and_a_guess_is_moved(lab):
    lab.write("return x * 2")
    bounds = {"x.shape[1]": DimBounds(min=64, step=32)}
    assert "x.shape[1]=5, which its `dims`" in lab.outcome((2, 5), bounds=bounds).unchecked
    assert lab.outcome((2, 5), bounds=bounds, guessed=True).traced_with == ("float32[2,64]",)


def test_the_offsets_of_bags_stay_in_order(lab):
    lab.write(
        "return self.bags(ids, offsets)", "self.bags = nn.EmbeddingBag(50, 4)", "ids, offsets"
    )
    examples = (
        [torch.arange(n), torch.tensor(starts)] for n, starts in ((9, [0, 2, 5]), (12, [0, 7]))
    )
    outcome = lab.outcome(*examples, settings={"targets": ("export",)})
    assert outcome.verdict == "ready" and len(outcome.inputs) > 5


def test_a_trace_is_run_as_it_is_served_where_only_that_casts_a_python_float(lab):
    lab.write("return self.fc(x[:, None] * 0.001)", "self.fc = nn.Linear(1, 4)")
    assert lab.outcome([torch.tensor([500, 3])]).verdict == "ready"

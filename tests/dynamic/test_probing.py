"""Which inputs are made up, and what the verdict then stands for."""

import random
import re

import pytest
import torch
import torchscript

from tslint.core.formulas import Formula
from tslint.core.settings import DimBounds
from tslint.dynamic.probes.cost import Cost, Forecast
from tslint.dynamic.probes.dims import dims_of
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import TensorSpec

IMAGE = (1, 3, 8, 8)
FREE_SIDES = (TensorSpec((None, None, "height", "width")),)


def shapes(outcome):
    return [
        [tuple(map(int, re.findall(r"\d+", text.partition("[")[2]))) for text in given]
        for given in outcome.inputs
    ]


def test_one_example_leads_to_other_batches_and_odd_half_double_and_lopsided_sizes(lab):
    lab.write("return self.conv(x)", "self.conv = nn.Conv2d(3, 4, 1)")
    tried = {shape for (shape,) in shapes(lab.outcome(IMAGE))}
    assert tried >= {(2, 3, 8, 8), (1, 3, 9, 9), (1, 3, 4, 4), (1, 3, 16, 16), (1, 3, 12, 8)}


def test_a_large_batch_is_also_tried_at_one_and_two(lab):
    lab.write("return self.fc(x)", "self.fc = nn.Linear(6, 2)")
    assert {shape for (shape,) in shapes(lab.outcome((32, 6)))} >= {(1, 6), (2, 6)}


def test_axes_that_must_agree_vary_together(lab):
    lab.write("return torch.cat([x, mask], 1)", signature="x, mask")
    tried = shapes(lab.outcome([torch.randn(IMAGE), torch.ones(1, 1, 8, 8)]))
    assert [(2, 3, 8, 8), (2, 1, 8, 8)] in tried
    assert [(1, 3, 12, 8), (1, 1, 12, 8)] in tried


def test_pairs_of_axes_are_found_among_many_of_one_size(lab):
    lab.write("return (q @ k.mT).softmax(-1) @ v", signature="q, k, v")
    tried = shapes(lab.outcome([torch.randn(4, 4, 4, 4) for _ in range(3)]))
    assert any(q[3] == k[3] != 4 for q, k, _ in tried)
    assert any(k[2] == v[2] != 4 for _, k, v in tried)


def test_what_looks_like_a_batch_is_tried_at_one_though_it_takes_no_other_size(lab):
    lab.write("return self.conv(x) * mask", "self.conv = nn.Conv1d(4, 4, 1)", "x, mask")
    tried = shapes(lab.outcome([torch.randn(4, 4, 6), torch.randn(4, 6)]))
    assert {mask[0] for _, mask in tried} == {1, 4}
    assert {x[0] for x, _ in tried} > {1, 4}


def test_no_forecast_makes_a_huge_input_for_a_model_that_refuses_larger_ones():
    base, asked = ((2, 2),), []
    forecast = Forecast(
        base, lambda shapes: {"passed": 16} if shapes == base else asked.append(shapes)
    )
    dims = dims_of({(0, 0): Formula.named("h"), (0, 1): Formula.named("w")}, base, ["x"])
    assert not forecast.is_within(dict.fromkeys(dims, 40_000), Cost(1e12, 2**20))
    assert max(asked) == ((512, 512),)


def test_the_levels_of_a_pyramid_keep_their_ratio(lab):
    lab.write("return fine + F.interpolate(coarse, scale_factor=2.0)", signature="fine, coarse")
    tried = shapes(lab.outcome([torch.randn(IMAGE), torch.randn(1, 3, 4, 4)]))
    assert [(1, 3, 10, 10), (1, 3, 5, 5)] in tried


def test_a_model_that_takes_only_multiples_gets_multiples(lab):
    lab.write("return F.pixel_unshuffle(x, 32)")
    sides = {shape[2] for (shape,) in shapes(lab.outcome((1, 3, 128, 128)))}
    assert sides >= {64, 160, 256}


def test_declared_bounds_are_kept_and_reached(lab):
    lab.write("return x + 1")
    bounds = {"length": DimBounds(min=8, max=64, step=8)}
    outcome = lab.outcome((2, 16), specs=(TensorSpec((None, "length")),), bounds=bounds)
    tried = {shape for (shape,) in shapes(outcome)}
    assert {(2, 8), (2, 64)} <= tried <= {(2, length) for length in range(8, 65, 8)}


@pytest.mark.parametrize("probes", [0, 3, 8])
def test_probes_bounds_the_inputs_that_are_made_up(lab, probes):
    lab.write("return x.flip(2) if x.size(2) > 1000 else x")
    outcome = lab.outcome(IMAGE, (2, 3, 5, 5), settings={"probes": probes})
    assert shapes(outcome)[:2] == [[IMAGE], [(2, 3, 5, 5)]]
    assert min(probes, 1) <= len(outcome.inputs) - 2 <= probes


@pytest.mark.parametrize(
    ("body", "probes", "cause"),
    [
        ("return x", 0, "`--probes` is 0"),
        ("return x.view(3, 64)", None, "eager mode took no other"),
    ],
)
def test_a_declared_dimension_that_never_varied_leaves_the_model_unchecked(
    lab, body, probes, cause
):
    lab.write(body)
    outcome = lab.outcome(IMAGE, specs=FREE_SIDES, settings={"probes": probes})
    assert outcome.unchecked.startswith("height, width never ran at a second size")
    assert cause in outcome.unchecked


def test_integers_stay_within_what_the_example_shows(lab):
    lab.write(
        "return ids * 2 if ids.min() < 3 or ids.max() > 6 else ids",
        signature="ids",
    )
    assert lab.outcome([torch.tensor([[3, 6, 4, 5]])]).faults == ()
    wider = (TensorSpec(values=(0, 50)),)
    assert lab.outcome([torch.tensor([[3, 6, 4, 5]])], specs=wider).faults


def test_a_full_mask_is_also_tried_with_padding(lab):
    lab.write("return x if mask.all() else x * mask", signature="x, mask")
    (fault,) = lab.outcome([torch.randn(2, 6), torch.ones(2, 6, dtype=torch.bool)]).faults
    assert "with padding on the right" in fault.proof


def test_packed_sequences_run_at_other_batches(lab):
    forward = """
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths.cpu(), batch_first=True)
        return self.gru(packed, x.new_zeros(1, x.size(0), 3))[1]
    """
    lab.write(forward, "self.gru = nn.GRU(4, 3)", "x, lengths")
    outcome = lab.outcome([torch.randn(2, 5, 4), torch.tensor([5, 2])], settings={"device": "cuda"})
    assert (outcome.faults, outcome.unchecked) == ((), None)
    assert [(3, 5, 4), (3,)] in shapes(outcome)


def test_the_witness_is_the_smallest_and_plain_pytorch_reproduces_it(lab):
    net = lab.write("return x / float(x.size(2))")
    outcome = lab.outcome(IMAGE)
    (fault,) = outcome.faults
    assert fault.failed_with == ("float32[1,3,2,2]",)
    with pytest.warns(torch.jit.TracerWarning):
        traced = torchscript.trace(net(), torch.randn(IMAGE))
    witness = torch.randn(1, 3, 2, 2)
    assert not torch.allclose(traced(witness), net()(witness))


def test_an_example_that_would_trace_well_is_named(lab):
    lab.write("return F.pad(x, (0, -x.size(3) % 4)) if x.size(3) % 4 else x")
    (fault,) = lab.outcome(IMAGE).faults
    better = re.search(r"tracing with float32\[(.*)\] instead", fault.proof)[1]
    assert lab.outcome(tuple(map(int, better.split(",")))).faults == ()


def test_no_example_is_named_where_none_would_do(lab):
    lab.write("return -x if x.size(3) % 4 else x")
    (fault,) = lab.outcome(IMAGE).faults
    assert "instead" not in fault.proof


def test_the_same_seed_gives_the_same_outcome_and_the_callers_generators_are_kept(lab):
    lab.write("return self.conv(x) / x.max().item()", "self.conv = nn.Conv2d(3, 4, 1)")
    example = [torch.rand(IMAGE)]
    first = lab.outcome(example)
    python = random.getstate()
    assert lab.outcome(example) == first != lab.outcome(example, settings={"seed": 1})
    assert random.getstate() == python
    after = torch.get_rng_state()
    torch.manual_seed(0)
    assert torch.equal(after, torch.get_rng_state())


def test_keywords_constants_and_another_method(lab):
    more = """
        def encode(self, x, *, mask, power):
            return (x * mask) ** power / len(mask)
        Net.encode = encode
    """
    lab.write("raise NotImplementedError", more=more)
    example = Example((torch.randn(2, 4),), {"mask": torch.ones(2, 4)})
    (fault,) = lab.outcome(example, method="encode", constants={"power": 2}).faults
    assert fault.failed_with == ("float32[1,1]", "mask=float32[1,1]")
    assert "len(mask)" in lab.line(fault.span)


def test_examples_that_one_export_cannot_serve_are_not_passed_over(lab):
    lab.write("return torch.stack(images)", signature="images")
    outcome = lab.outcome([[torch.randn(3)]], [[torch.randn(3), torch.randn(3)]])
    assert "differ from the first" in outcome.unchecked


def test_a_model_that_rejects_its_example_is_unchecked_with_the_line(lab):
    lab.write("return self.fc(x)", "self.fc = nn.Linear(5, 2)")
    reason = lab.outcome(IMAGE).unchecked
    assert "eager mode rejects the input float32[1,3,8,8]" in reason
    assert "(net.py:13)" in reason


def test_a_later_example_that_eager_mode_rejects_is_remarked_on(lab):
    lab.write("return self.fc(x)", "self.fc = nn.Linear(5, 2)")
    outcome = lab.outcome((1, 5), (2, 5), (2, 4))
    assert any(remark.startswith("example 3 was skipped") for remark in outcome.remarks)

"""A range in a verdict holds only sizes that were tried, and trying them keeps to a budget."""

import gc

import pytest
import torch

from tslint.core.settings import DimBounds
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.probes import budgets
from tslint.dynamic.records.subject import TensorSpec

ROWS = (TensorSpec(("batch", "length", None)),)
ATTENTION = "return (x @ x.transpose(1, 2)).softmax(-1) @ x"


def outcome_for(lab, probes=None, timeout=300, **bounds):
    bounds = {name: DimBounds(*ends) for name, ends in bounds.items()}
    settings = {"probes": probes, "timeout": timeout}
    return lab.outcome((2, 6, 4), specs=ROWS, bounds=bounds, settings=settings)


def sizes_tried(outcome):
    shapes = (each[0].removeprefix("float32[").split(",") for each in outcome.inputs)
    return {(int(batch), int(length)) for batch, length, _ in shapes}


def range_of(outcome, name):
    return next(each for each in outcome.valid_for.dims if each.name == name)


@pytest.mark.parametrize("probes", [0, 4, None])
def test_both_declared_ends_are_tried_with_any_number_of_probes(lab, probes):
    lab.write("return x.cumsum(1)")
    outcome = outcome_for(lab, probes, batch=(1, 3), length=(2, 70_000))
    assert outcome.verdict == "ready"
    assert {2, 70_000} <= {length for _, length in sizes_tried(outcome)}


def test_corners_and_sizes_on_the_way_are_tried(lab):
    lab.write("return x + 1")
    tried = sizes_tried(outcome_for(lab, batch=(1, 40), length=(2, 900)))
    assert {(40, 900), (40, 2), (1, 900), (1, 899), (2, 512), (2, 255)} <= tried


@pytest.mark.parametrize("probes", [0, 11, None])
def test_a_corner_is_claimed_only_if_it_was_tried(lab, probes):
    lab.write("return x + 1 if x.shape[0] * x.shape[1] < 30_000 else x")
    outcome = outcome_for(lab, probes, batch=(1, 40), length=(2, 900))
    most = max(batch * length for batch, length in sizes_tried(outcome))
    assert outcome.verdict == ("faulty" if most >= 30_000 else "ready")
    assert (most == 40 * 900) == (probes is None)
    if probes is not None:
        assert outcome.valid_for.conditions == (f"batch * length <= {most}",)


@pytest.mark.parametrize(("probes", "count"), [(0, 4), (None, 0)])
def test_three_declared_ends_need_their_own_corner(lab, probes, count):
    lab.write("return x + 1")
    bounds = {name: DimBounds(1, 30) for name in "abc"}
    specs, settings = (TensorSpec(tuple("abc")),), {"probes": probes}
    outcome = lab.outcome((2, 6, 4), specs=specs, bounds=bounds, settings=settings)
    assert len(outcome.valid_for.conditions) == count
    assert any(each.startswith("a * b * c <=") for each in outcome.valid_for.conditions) == bool(
        count
    )


def test_the_other_axes_are_small_where_memory_needs_it(lab, monkeypatch):
    monkeypatch.setattr(budgets, "_MIB", 2**14)
    lab.write(ATTENTION)
    outcome = outcome_for(lab, batch=(1, 64), length=(1, 900))
    tried = sizes_tried(outcome)
    assert outcome.verdict == "ready" and (1, 900) in tried and (64, 900) not in tried
    assert any(batch == 64 and length > 20 for batch, length in tried)
    (condition,) = outcome.valid_for.conditions
    assert condition == f"batch * length <= {max(batch * length for batch, length in tried)}"


def test_an_end_that_is_out_of_reach_is_not_claimed(lab):
    lab.write(ATTENTION)
    outcome = outcome_for(lab, 4, length=(1, 10**6), batch=(1, 2))
    reached = max(length for _, length in sizes_tried(outcome))
    assert outcome.verdict == "unchecked" and 1000 < reached < 20_000
    assert f"`--dim 'length=1..{reached}'`" in outcome.unchecked
    assert range_of(outcome, "length").max == reached


@pytest.mark.parametrize(("rows", "verdict"), [(5000, "unchecked"), (8190, "ready")])
def test_a_range_past_the_models_own_table_ends_with_the_table(lab, rows, verdict):
    lab.write(
        "return x + self.places(torch.ones_like(x[0, :, 0]).long().cumsum(0) - 1)",
        f"self.places = nn.Embedding({rows}, 4)",
    )
    outcome = outcome_for(lab, length=(1, 8192))
    assert (outcome.verdict, range_of(outcome, "length").max) == (verdict, rows)
    assert ("eager mode rejects its end" in (outcome.unchecked or "")) == (verdict == "unchecked")


def test_fused_attention_is_charged_for_the_scores_that_it_never_holds(lab):
    lab.write("return F.scaled_dot_product_attention(x, x, x)")
    bench = Bench(lab.subject((2, 6, 4), specs=ROWS), lab.settings(), lab.folder, simulated=False)
    length = bench.dims[1]
    assert bench.planner.affordable({length: 2000}, aimed=True)
    assert not bench.planner.affordable({length: 20_000}, aimed=True)


def test_nothing_of_a_large_call_is_kept(lab):
    more = """
        class Cache:
            def update(self, x):
                self.keys = x.repeat(1, 1, 8)
                SEEN.put(StorageWeakRef(self.keys.untyped_storage()))
                assert x.shape[1] != 900_002
                return self.keys
        import queue
        from torch.multiprocessing.reductions import StorageWeakRef
        SEEN = queue.SimpleQueue()
    """
    lab.write("return Cache().update(x)", more=more)
    bench = Bench(lab.subject((1, 6, 4), specs=ROWS), lab.settings(), lab.folder, simulated=False)
    first, *others = (bench.resized({"length": 900_000 + n}) for n in range(4))
    total = bench.eager(first)[0].sum()
    assert [bench.accepts(each) for each in others] == [True, False, True]
    gc.collect()
    seen = [lab.module.SEEN.get() for _ in range(lab.module.SEEN.qsize())]
    assert [each.expired() for each in seen[-4:]] == [True, True, True, False]
    assert torch.equal(bench.eager(first)[0].sum(), total)


def test_a_start_that_eager_mode_rejects_is_remarked_on(lab):
    lab.write("return x.unfold(1, 4, 1)")
    outcome = outcome_for(lab, length=(1, 20))
    assert (outcome.verdict, range_of(outcome, "length").min) == ("ready", 4)
    assert any("`length` was not tried below 4" in each for each in outcome.remarks)

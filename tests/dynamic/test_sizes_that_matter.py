"""The sizes that a model singles out are tried, and the verdict says which ones it stands for."""

import json

import pytest
import torch

from tslint.core.errors import UsageError
from tslint.core.report import DimRange
from tslint.core.settings import DimBounds
from tslint.dynamic.records.subject import TensorSpec
from tslint.output.full import render_plain

IMAGE = (1, 1, 16, 16)
SIDES = (TensorSpec((None, None, "height", "width")),)
STEP = (TensorSpec(("cur",)), TensorSpec(("past+cur",)), TensorSpec(("past",)))


def ranges(valid_for):
    return {dim.name: (dim.min, dim.max) for dim in valid_for.dims}


@pytest.mark.parametrize(
    "test",
    [
        "h > 300 and w > 300",
        "h > 100 and w > 400",
        "(h // 8) * (w // 8) == 41 * 41 and h == w",
        "min(int(h), int(w)) > 260",
        "x.shape[0] > 6 and w > 90",
    ],
)
def test_sizes_cross_a_threshold_together(lab, test):
    lab.write(f"h, w = x.shape[2:]\nreturn -x if {test} else x + 0")
    assert lab.outcome(IMAGE).faults


def test_the_image_that_a_table_was_made_for_is_tried(lab):
    init = "self.embed = nn.Conv2d(1, 2, 6, 6)\nself.table = nn.Parameter(torch.ones(1, 530, 2))"
    lab.write("return self.embed(x)", init)
    assert ("float32[1,1,138,138]",) in lab.outcome(IMAGE, specs=SIDES).inputs


def test_a_small_example_is_also_tried_at_a_size_that_is_served(lab):
    lab.write("return x + 1")
    assert ("float32[1,1,224,224]",) in lab.outcome(IMAGE, specs=SIDES).inputs


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        ("return self.table(torch.arange(x.shape[1]) + 2)", 698),
        ("assert x.shape[1] <= 21\nreturn x + 1", 21),
        ("return x + 1", None),
    ],
)
def test_the_models_own_limit_is_found_and_tried(lab, body, limit):
    lab.write(body, "self.table = nn.Embedding(700, 2)")
    (found,) = lab.outcome((1, 8), specs=(TensorSpec((None, "length")),)).valid_for.dims
    assert (found.min, found.max) == (1, limit)
    assert found.largest_tried == (limit or 701)


@pytest.mark.parametrize("target", ["trace", "export"])
def test_limits_that_two_dimensions_share_are_conditions(lab, target):
    forward = """
        keys = torch.cat([cache, x]) * mask
        return (keys + self.table(torch.ones_like(keys).long().cumsum(0) - 1)[:, 0]).topk(5).values
    """
    lab.write(forward, "self.table = nn.Embedding(48, 1)", "x, mask, cache")
    example = [torch.randn(3), torch.ones(8), torch.randn(5)]
    outcome = lab.outcome(example, specs=STEP, settings={"targets": (target,)})
    assert (outcome.faults, outcome.unchecked) == ((), None)
    assert ranges(outcome.valid_for) == {"cur": (1, 47), "past": (1, 47)}
    assert outcome.valid_for.conditions == ("past + cur >= 5", "past + cur <= 48")


@pytest.mark.parametrize("keep", ["mask", "mask[: cache.shape[0] + x.shape[0]]"])
def test_a_sum_that_torch_holds_to_four_is_a_note_and_a_condition(lab, keep):
    forward = f"y = torch.cat([cache, x]) * {keep}\nreturn y * 2 if x.shape[0] > 1 else y + y"
    lab.write(forward, signature="x, mask, cache")
    example = [torch.randn(3), torch.ones(8), torch.randn(5)]
    outcome = lab.outcome(example, specs=STEP, settings={"targets": ("export",)})
    assert [fault.is_note for fault in outcome.faults] == [True]
    assert ranges(outcome.valid_for) == {"cur": (1, None), "past": (1, None)}
    assert outcome.valid_for.conditions == ("past + cur >= 4",)


def test_the_range_of_a_faulty_export_ends_where_its_guard_does(lab):
    lab.write("return x * 2 if x.shape[1] > 100 else x + 0")
    specs = (TensorSpec((None, "length")),)
    outcome = lab.outcome((2, 8), specs=specs, settings={"targets": ("export",)})
    assert ranges(outcome.valid_for) == {"length": (1, 100)}


def test_a_program_that_refuses_one_group_of_rows_is_faulty(lab):
    lab.write("return x.view(5, -1, 6).transpose(0, 1) * users[:, None]", signature="x, users")
    example = [torch.randn(20, 6), torch.randn(4, 6)]
    specs = TensorSpec(("5*users", None)), TensorSpec(("users", None))
    (fault,) = lab.outcome(example, specs=specs, settings={"targets": ("export",)}).faults
    assert not fault.is_note
    assert "`users != 1`" in fault.message


def test_the_report_gives_the_range_in_one_line(lab):
    lab.file("net.py", "SOUND")
    bounds = {"height": DimBounds(64, 128, 32), "width": DimBounds(8, 8)}
    report = lab.run(lab.model("net.py:Sound", "float32[batch,3,height,width]", dims=bounds))
    assert report.models[0].valid_for.dims[1] == DimRange("height", 64, 128, 32, 128)
    line = "valid for batch=1.. (tried to 9), height=64..128:32, width=8\n"
    assert line in render_plain(report)


def test_bounds_reach_a_discovered_model(lab):
    lab.file("net.py", "SOUND")
    options = {"inputs": ("float32[1,3,side,side]",), "dims": {"side": DimBounds(40, 50)}}
    (result,) = lab.results(**options).values()
    assert ranges(result.valid_for) == {"side": (40, 50)}


def test_bounds_for_a_dimension_that_no_model_has_are_an_error(lab, folder):
    lab.file("net.py", "SOUND")
    with pytest.raises(UsageError, match="did you mean `side`"):
        lab.run(inputs=("float32[1,3,side,side]",), dims={"sid": DimBounds(40)})
    flags = ["--dim", "x.shape[7]=40..", "--probes", "2", "--output-format", "json"]
    done = folder.run("--dynamic", str(lab.folder), *flags)
    (error,) = json.loads(done.out)["errors"]
    assert done.code == 2 and "`x.shape[7]`, which is no dimension" in error


def test_no_input_is_tried_at_which_an_activation_would_fill_the_memory(lab):
    lab.write(
        """
        assert x.shape[2] * x.shape[3] < 150 * 150 or SEEN.append(x.shape)
        return F.unfold(x, x.shape[2] // 2).sum(1)
        """,
        more="SEEN = []",
    )
    specs = (TensorSpec((None, None, "side", "side")),)
    assert lab.outcome((2, 4, 8, 8), specs=specs).faults
    assert not lab.module.SEEN


def test_a_small_example_does_not_make_a_convolution_look_explosive(lab):
    lab.write("return self.conv(x)", "self.conv = nn.Conv2d(3, 16, 8)")
    specs = (TensorSpec((None, None, "side", "side")),)
    assert lab.outcome((1, 3, 8, 8), specs=specs).valid_for.dims[0].largest_tried == 224

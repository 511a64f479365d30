"""True findings that a run must not dismiss, though it may be unable to confirm them."""

import pytest
import torch

from tslint.core.settings import DimBounds, Settings
from tslint.dynamic.records.subject import TensorSpec
from tslint.pipeline.ruling_out import rule_out

ROWS = (2, 12, 4)
SIGNAL = (1, 1, 1600)
STRIDED = "self.conv = nn.Conv1d(1, 2, 400, stride=320)"
SELECTION = "kept = x[x > -999]\nreturn kept.sum() / len(kept)"


def standing(report):
    return [finding.status for finding in report.findings if finding.fails_run]


@pytest.mark.parametrize(
    "forward",
    [
        "b, n = x.shape[0] + 0, int(x.shape[1])\nreturn x / 2 if min(n, 50 - n) == 25 else x * 1",
        "key = int(x.shape[1]), 2\nreturn x * {(999, 2): 0.5}.get(key, 1.0)",
        "far = abs(x.numpy()).max() > 1e9\nreturn x.clamp(-1, 1) if far else x * 1",
        "return x / 255 if x.min() >= 0 and x.max() > 1e9 else x * 1",
        "return x.clamp(-6e9, 6e9) * 1 if x.abs().max() > 6 else x * 1",
    ],
)
def test_a_few_harmless_changes_refute_nothing(lab, forward):
    lab.write(forward)
    assert standing(lab.report(lab.subject(ROWS)))


@pytest.mark.parametrize(
    "forward",
    [
        "return self.conv(x[..., :3000] if x.shape[2] > 3000 else x)",
        "n = int(x.shape[2])\nreturn self.conv(x[..., :48000] if n > 48000 else x)",
        "return self.conv(x.flip(2) if int(x.shape[2]) % 997 == 0 else x)",
        "peak = x.abs().max().item()\nreturn self.conv(x / 2**31 if peak > 32767 else x)",
        "rms = x.std().item()\nreturn self.conv(x * 1e4 if 0 < rms < 1e-3 else x)",
    ],
)
def test_thresholds_in_a_signal_are_crossed(lab, forward):
    lab.write(forward, STRIDED)
    assert standing(lab.report(lab.subject(SIGNAL))) == ["confirmed"]


@pytest.mark.skipif(torch.__version__ < "2.13", reason="an unsupported tracer adds a remark")
def test_a_threshold_that_is_too_large_to_try_is_named(lab):
    lab.write("n = int(x.shape[1])\nreturn x @ x.mT * (2 if n > 40000 else 1)")
    (remark,) = lab.outcome(ROWS).remarks
    assert "may turn at a size of 40001" in remark


def test_a_declared_length_of_a_signal_is_tried(lab):
    lab.write("return x * 2")
    specs, bounds = (TensorSpec((None, None, "samples")),), {"samples": DimBounds(max=160_000)}
    assert ("float32[1,1,160000]",) in lab.outcome(SIGNAL, specs=specs, bounds=bounds).inputs


@pytest.mark.parametrize("dims", [(None, None, None), ("batch", None, None)])
def test_fixed_dimensions_do_not_fix_the_length_of_a_selection(lab, dims):
    lab.write(SELECTION)
    assert standing(lab.report(lab.subject(ROWS, specs=(TensorSpec(dims),))))


def test_fixed_shapes_do_not_fix_the_length_of_a_selection(lab):
    lab.write(SELECTION)
    assert standing(rule_out(lab.report(), Settings(lab.folder, fixed_shapes=True)))


def test_an_axis_that_a_stride_keeps_at_one_is_not_fixed(lab):
    pooled = "h = F.max_pool1d(self.conv(x[:, None]), 64, ceil_mode=True)"
    lab.write(f"{pooled}\nreturn h.sum(2) / int(h.shape[2])", STRIDED)
    specs = (TensorSpec(("batch", "samples")),)
    assert standing(lab.report(lab.subject((2, 1600), specs=specs)))


@pytest.mark.parametrize(("drawn", "statuses"), [(True, ["confirmed"]), (False, [])])
def test_made_up_values_are_traced_on_both_sides_of_a_branch(lab, drawn, statuses):
    lab.write("return x * 1 if mask.all() else x * mask * 1", signature="x, mask")
    example = [torch.randn(2, 12), torch.rand(2, 12) > 0.5]
    assert standing(lab.report(lab.subject(example, drawn=drawn))) == statuses

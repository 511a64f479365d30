"""The cures that serve any call of their operator keep its results, at sizes down to 1.

Each group of general.txt makes one model. It is cured in its source, and as a saved script does it.
"""

import json
import re
import runpy
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from tslint.catalogue.export import EXPORT_FAILURE
from tslint.catalogue.operators.cures import advice_for, all_cures
from tslint.cli import main
from tslint.core.finding import Finding, Span
from tslint.core.settings import Settings
from tslint.core.source import read_source
from tslint.fix.edited_source import edited_source
from tslint.rules.rewrites import operator_trials, trials_for

torch = pytest.importorskip("torch")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.skipif(torch.__version__ < "2.13", reason="earlier exporters lack more operators"),
]

HEAD = """\
import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.average = nn.AdaptiveAvgPool2d((2, 3))
        self.peak = nn.AdaptiveMaxPool2d(2)
        self.register_buffer("kernel", torch.randn(2, 4, 3, 3))
        self.register_buffer("table", torch.randn(1, 3, 6, 6))
        self.register_buffer("line", torch.randn(6))
        self.register_buffer("experts", torch.randn(3, 4, 8))
        self.register_buffer("square", torch.randn(4, 4) / 2 + 2 * torch.eye(4))

    def forward(self, x, y, s, m, v, ids):
        kernel, table, line, square = self.kernel, self.table, self.line, self.square
        z, volume, merged = torch.complex(x, y), torch.stack([x, y], 2), x.flatten(0, 1)[None]
        kernels = kernel * x[:, None, :, :1, :1]
        each, back = kernels.flatten(0, 1), kernels.transpose(1, 2).flatten(0, 1)
        results = []
"""
BEFORE_A_CALL = "        results.append("
TEXT = Path(__file__).with_name("general.txt").read_text(encoding="utf-8")
GROUPS = {
    name: text.splitlines() for name, text in re.findall(r"(?m)^\[(\w+)\]\n((?:.+\n)+)", TEXT)
}
SIZES = [(3, 10, 12), (2, 7, 9), (5, 16, 21), (1, 1, 1), (1, 2, 3), (2, 13, 2), (1, 6, 6)]
"""The batch, the height and the width. The first are the example's."""
AXES = {"x": (0, 2, 3), "y": (0, 2, 3), "s": (0, 2), "m": (0, 1), "v": (0,), "ids": (0,)}


def inputs(batch, height, width):
    torch.manual_seed(height)
    x, y = torch.randn(batch, 4, height, width), torch.randn(batch, 4, height, width)
    rest = torch.randn(batch, 4, width), torch.randn(height, width), torch.randn(width)
    return x, y, *rest, torch.randint(0, 4, (width,))


def model_in(path):
    torch.manual_seed(0)
    return runpy.run_path(str(path))["Model"]().eval()


@dataclass
class Cured:
    calls: list[str]
    old: Path
    new: Path
    used: list[object]


def is_general(cure):
    return cure.code and cure.holds_for("onnx") and (cure.varies or cure.only)


def cure_calls(calls, folder):
    """Gives each call the first general fix that is tried where a run blames it."""
    old, new = folder / "old.py", folder / "new.py"
    lines = (f"{BEFORE_A_CALL}{call})\n" for call in calls)
    old.write_text(f"{HEAD}{''.join(lines)}        return results\n")
    new.write_text(old.read_text())
    used, offered, replace = [], [], operator_trials.with_cure

    def recording(draft, cure):
        message = replace(draft, cure)
        offered.append(cure)
        return message

    for call in calls:
        offered.clear()
        line = new.read_text().splitlines().index(f"{BEFORE_A_CALL}{call})") + 1
        span = Span(new, line, len(BEFORE_A_CALL) + 1, line, len(BEFORE_A_CALL + call) + 1)
        advice = advice_for("unsqueeze", dtype="complex64") if re.search(r"\bz\b", call) else None
        finding = Finding.of(EXPORT_FAILURE, span, "", ("onnx",), help=advice)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(operator_trials, "with_cure", recording)
            trials = trials_for(finding, Settings(folder, targets=("onnx",)))
        assert offered, call
        cure = next(filter(is_general, offered), offered[0])
        fix = next(t.fix for t in trials if t.fix.message.startswith(cure.advice.partition(":")[0]))
        used.append(cure)
        new.write_bytes(edited_source(read_source(new), fix.edits).data)
    return Cured(calls, old, new, used)


@pytest.fixture(scope="module")
def cured(tmp_path_factory):
    return {
        name: cure_calls(calls, tmp_path_factory.mktemp(name)) for name, calls in GROUPS.items()
    }


def real_parts(result):
    tensors = result if isinstance(result, tuple) else [result]
    return [torch.view_as_real(each) if each.is_complex() else each for each in tensors]


def differing(run, results_for):
    """Each call whose results differ from torch's own, with the first sizes at which they do."""
    found, old = {}, model_in(run.old)
    for sizes in SIZES:
        given = inputs(*sizes)
        for call, wanted, got in zip(run.calls, old(*given), results_for(given), strict=True):
            try:
                torch.testing.assert_close(
                    real_parts(got), real_parts(wanted), rtol=3e-4, atol=3e-4, equal_nan=True
                )
            except AssertionError as error:
                found.setdefault(call, (sizes, str(error)))
    return found


def in_onnx(model):
    example = inputs(*SIZES[0])
    shapes = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in AXES.values()]
    program = torch.onnx.export(model, example, dynamic_shapes=shapes, verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    counts = [len(real_parts(each)) for each in model(*example)]

    def results_for(given):
        feed = dict(zip(AXES, map(torch.Tensor.numpy, given), strict=True))
        flat = map(torch.as_tensor, session.run(None, feed))
        return [tuple(next(flat) for _ in range(count)) for count in counts]

    return results_for


def function_name(operator):
    """As a `TorchFunctionMode` sees it."""
    for home in (torch.fft, torch.linalg):
        if hasattr(home, operator) and not hasattr(torch, operator):
            return getattr(home, operator).__name__
    return "__getitem__" if operator == "getitem" else operator


def as_in_a_script(run):
    from tslint.dynamic.curing import operator_text

    names = {"torch": torch}
    exec("\n".join([*operator_text.IMPORTS, operator_text.REPLACING, operator_text.VARIES]), names)
    modes = []
    for cure in dict.fromkeys(run.used):
        for operator in filter(str.islower, cure.operators):
            exec(operator_text.definition(cure, operator, "replacement"), names)
            modes.append(names["replacing"](function_name(operator), names["replacement"]))
    model = model_in(run.old)
    forward = model.forward

    def replaced(x, y, s, m, v, ids):
        with ExitStack() as stack:
            for mode in modes:
                stack.enter_context(mode)
            return forward(x, y, s, m, v, ids)

    model.forward = replaced
    return model


def findings_in(path):
    report = path.with_suffix(".json")
    options = ["--isolated", "--no-cache", "--target", "onnx", "--output-format", "json"]
    main([str(path), *options, "--output-file", str(report)])
    found = json.loads(report.read_text(encoding="utf-8"))
    assert found["errors"] == []
    lines = path.read_text().splitlines()
    return [(f["code"], f["message"], lines[f["line"] - 1].strip()) for f in found["findings"]]


@pytest.mark.parametrize("group", GROUPS)
def test_the_fixes_keep_the_eager_results(cured, group):
    new = model_in(cured[group].new)
    assert differing(cured[group], lambda given: new(*given)) == {}


@pytest.mark.parametrize("group", GROUPS)
def test_the_fixes_leave_no_finding(cured, group):
    left = findings_in(cured[group].new)
    assert not left, "\n".join(map(str, left))


@pytest.mark.runtimes
@pytest.mark.parametrize("group", GROUPS)
def test_the_fixed_source_gives_those_results_in_onnx(cured, group):
    assert differing(cured[group], in_onnx(model_in(cured[group].new))) == {}


@pytest.mark.runtimes
@pytest.mark.parametrize("group", GROUPS)
def test_a_saved_script_gives_those_results_in_onnx(cured, group):
    assert differing(cured[group], in_onnx(as_in_a_script(cured[group]))) == {}


def test_the_one_sided_transforms_of_a_function_are_replaced_together(tmp_path):
    call = "torch.fft.irfft(torch.fft.rfft2(x) * 2, n=x.size(3))"
    old, new, line = tmp_path / "old.py", tmp_path / "new.py", HEAD.count("\n") + 1
    old.write_text(f"{HEAD}{BEFORE_A_CALL}{call})\n        return results\n")
    span = Span(old, line, len(BEFORE_A_CALL) + 1, line, len(BEFORE_A_CALL + call) + 1)
    finding = Finding.of(EXPORT_FAILURE, span, "", ("onnx",))
    trial = trials_for(finding, Settings(tmp_path, targets=("onnx",)))[0]
    new.write_bytes(edited_source(read_source(old), trial.fix.edits).data)
    assert "_irfft(_rfft2(x) * 2, n=x.size(3))" in new.read_text()
    fixed = model_in(new)
    assert differing(Cured([call], old, new, []), lambda given: fixed(*given)) == {}


def test_every_cure_for_the_default_exporter_alone_was_tried(cured):
    used = {cure for run in cured.values() for cure in run.used}
    own = filter(is_general, all_cures())
    assert [cure.operators[0] for cure in own if cure not in used] == []

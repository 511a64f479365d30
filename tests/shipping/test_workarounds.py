"""Under `--save`, the script works round a fault, and its file agrees with the unchanged model."""

import json
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import tslint
from tslint.catalogue.operators.cures import all_cures
from tslint.dynamic.curing import operator_text
from tslint.dynamic.curing.weights import FROM_WEIGHTS
from tslint.dynamic.records.workarounds import Workarounds

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore")

LIBRARY = '''
def scaled(x):
    """Divides by the length."""
    return x / int(x.shape[-1])

class Base(nn.Module):
    def forward(self, x):
        return x + 1

class Strength(Base):
    @torch.no_grad()
    def forward(self, x):
        assert x.isfinite().all(), "not finite"
        return scaled(torch.hypot(super().forward(x), x))
'''
NET = """
from edge_library import Strength

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.strength, self.conv = Strength(), nn.Conv1d(3, 2, 1)

    def forward(self, x):
        return self.strength(self.conv(x)), 0
"""
TWO_LOOPS = """
class Net(nn.Module):
    def forward(self, x):
        first, second = x.new_zeros(3, 23), x.new_ones(3, 23)
        for i in range(x.size(0)):
            first = (first + x[i]).tanh()
        for i in range(x.size(0)):
            second = (second * x[i]).cos()
        return first + second

def examples():
    return [(torch.randn(2, 3, 23),)]
"""
OTHER = torch.randn(5, 3, 23, generator=torch.Generator().manual_seed(0))


def in_runtime(path, x):
    session = onnxruntime.InferenceSession(path)
    return list(map(torch.from_numpy, session.run(None, {session.get_inputs()[0].name: x.numpy()})))


def saved(model, target="onnx", shapes=((2, 3, 8), (3, 3, 12)), **options):
    examples = [(torch.randn(shape),) for shape in shapes]
    options = {"target": target, "save": "dist", "probes": 6, "cache": False, **options}
    return tslint.check(model.eval(), *examples, **options)


def shipped(model, said, given=OTHER, **options):
    """The report, after plain ONNX Runtime has judged the file on an input of other sizes."""
    report = saved(model, **options)
    (result,) = report.models
    assert (report.exit_code, result.verdict) == (0, "ready"), (report.findings, result)
    assert any(each.severity == "note" and said in each.help for each in report.findings)
    torch.testing.assert_close(in_runtime(result.artifact, given)[0], model(given))
    return report


def test_one_script_combines_ways_and_leaves_the_library_alone(lab):
    library = lab.file("env/site-packages/edge_library.py", LIBRARY)
    library.write_bytes(b"\xef\xbb\xbf" + library.read_bytes().replace(b"\n", b"\r\n"))
    lab.monkeypatch.syspath_prepend(library.parent)
    lab.monkeypatch.setenv("PYTHONPATH", str(library.parent), prepend=":")
    before, net = library.read_bytes(), lab.file("net.py", NET)
    models = [{"model": "net.py:Net", "inputs": ["float32[batch,3,length]"]}]
    report = tslint.lint(
        "net.py", dynamic=True, models=models, target="onnx", save="dist", probes=6
    )

    (result,) = report.models
    assert (report.exit_code, result.verdict) == (0, "ready"), report
    notes = {(f.span.path.name, f.span.line): f.help for f in report.findings if f.evidence}
    assert "edits `scaled`" in notes["edge_library.py", 6]
    assert "edits `Strength.forward`" in notes["edge_library.py", 15]
    assert "replaces `hypot`" in notes["edge_library.py", 16]
    assert "tuple of tensors" in notes["net.py", 12]
    recorded = json.loads(Path("dist/Net.onnx.json").read_text())["workarounds"]
    assert sorted(f"the saved script {each}" for each in recorded) == sorted(notes.values())

    result.artifact.unlink()
    assert "tslint" not in result.recipe.read_text()
    subprocess.run([sys.executable, "-B", result.recipe], check=True, capture_output=True)
    torch.manual_seed(0)
    got, wanted = in_runtime(result.artifact, OTHER), lab.load(net).Net()(OTHER)
    torch.testing.assert_close(got, [wanted[0], torch.tensor(0)])
    assert library.read_bytes() == before


def test_it_needs_save_and_can_be_turned_off(lab):
    model = lab.write("return torch.hypot(x, x + 1)")()
    for options in ({"save": None}, {"cure": False}):
        report = saved(model, **options)
        assert (report.exit_code, report.models[0].verdict) == (1, "faulty")
    assert not Path("dist").exists()


def test_another_example_comes_before_an_edit(lab):
    model = lab.write("""
        if x.shape[2] % 2:
            x = F.pad(x, (0, x.shape[2] % 2))
        return x[..., ::2] + x[..., 1::2]
    """)()
    report = shipped(model, "exports with float32")
    assert "edited" not in report.models[0].recipe.read_text()


def test_a_switch_of_torchs_is_put_back(lab):
    model = lab.write("return torch.distributions.Normal(x, x.exp()).log_prob(x + 1)")()
    shipped(model, "distributions")
    with pytest.raises(ValueError, match="scale"):
        torch.distributions.Normal(0.0, -1.0)


def test_a_layer_with_no_line_of_its_own_has_its_operator_replaced(lab):
    model = torch.nn.Sequential(torch.nn.Conv1d(3, 2, 1), torch.nn.AdaptiveAvgPool1d(3))
    shipped(model, "replaces `adaptive_avg_pool1d`")


def test_a_replacement_settles_the_finding_that_an_earlier_call_hid(lab):
    lab.write("""
        high = F.max_pool1d(x, x.size(2))
        return high + F.max_pool1d(-x, x.size(2))
    """)
    models = [{"model": "net.py:Net", "examples": "given.py:examples"}]
    lab.file("given.py", "def examples():\n    return [(torch.randn(2, 3, 8),)]")
    report = tslint.lint(
        "net.py", dynamic=True, models=models, target="onnx", save="dist", probes=6
    )
    assert report.exit_code == 0 and len(report.findings) == 2
    wanted = OTHER.amax(2, keepdim=True) - OTHER.amin(2, keepdim=True)
    torch.testing.assert_close(in_runtime(report.models[0].artifact, OTHER), [wanted])


def test_what_follows_from_weights_is_worked_out_while_it_exports(lab):
    init = """
        self.kept = nn.Parameter(torch.tensor([1.0, 0.0, 2.0]))
        self.register_buffer("stage", torch.ones(1))
    """
    forward = """
        gain = torch.zeros(2)
        gain[1] = self.stage[0] + 1
        if gain[1:].sum() > 1:
            x = x * torch.inverse(1e-20 * torch.eye(3) + 1e-20 * self.kept.diag()).mul(1e-20).sum()
        return x[:, self.kept.detach().numpy().nonzero()[0].tolist()]
    """
    model = lab.write(forward, init)()
    (result,) = shipped(model, "of weights and constants").models

    model.stage.zero_()
    runpy.run_path(result.recipe)["export"](model)
    torch.testing.assert_close(in_runtime(result.artifact, OTHER), [OTHER[:, [0, 2]]])


NOT_FROM_WEIGHTS = [
    "gain = self.stage.clone()\ngain[:][0] = x.max()",
    "gain = self.stage * torch.rand(1)",
    "gain = self.stage[: x.shape[0]].sum()",
    "gain = self.stage * x.shape[0]",
]


@pytest.mark.parametrize("lines", NOT_FROM_WEIGHTS)
def test_no_value_is_worked_out_that_an_input_or_a_draw_has_touched(lab, lines):
    init = "self.register_buffer('stage', torch.ones(1))"
    model = lab.write(f"{lines}\nreturn x if gain > 1e9 else -x", init)()
    wrapping = "model.forward = from_weights(model, '__bool__')(model.forward)"
    Workarounds((replace(FROM_WEIGHTS, lines=(wrapping,)),)).apply_to(model)
    with pytest.raises(Exception, match="data-dependent"):
        torch.export.export(model, (OTHER,), dynamic_shapes=({0: torch.export.Dim.AUTO},))


RARE = "(x == -9999).sum()"
WRITES = [
    "self.kept += 1\nreturn x if self.kept < 1e6 else -x",
    f"y = x.tanh() if self.kept > 0 else x\nself.kept.data += {RARE}\nreturn y",
    f"self.kept.data.add_({RARE})\nreturn x * (1 + self.kept)",
    "self.kept.data.clamp_(min=x.shape[2] - 8)\nreturn x / 2 if self.kept > 0 else x * 1",
    f"self.kept.copy_({RARE})\nreturn x / (1 + self.kept.item())",
    f"return torch.fake_quantize_per_tensor_affine(x, 0.5, 8, 0, 255) / (1 + {RARE}.item())",
]


@pytest.mark.parametrize("forward", WRITES)
def test_no_file_loses_a_value_that_only_later_calls_or_rare_inputs_show(lab, forward):
    report = saved(lab.write(forward, "self.register_buffer('kept', torch.zeros(1))")(), probes=2)
    assert report.models[0].verdict == "faulty" and not Path("dist").exists()


def test_a_crash_of_the_solver_for_sizes_is_placed_and_skipped(lab):
    model = lab.write("coarse = F.avg_pool1d(x, 2)\nreturn x + coarse")()
    report = shipped(model, "solver", OTHER[..., :3], shapes=((2, 3, 2), (3, 3, 3)))
    (finding,) = report.findings
    assert "x + coarse" in finding.span.path.read_text().splitlines()[finding.span.line - 1]


def test_a_layer_that_cannot_be_printed_is_shipped_by_the_default_exporter(lab):
    more = "def extra_repr(self):\n    return str(self.gone)\nNet.extra_repr = extra_repr"
    kind = lab.write("return x + 1", more=more)
    report = shipped(kind(), "extra_repr")
    assert "prints the model" in report.findings[0].message
    assert "dynamo=True" in report.models[0].recipe.read_text()


def test_a_custom_operator_becomes_its_python_body(lab):
    more = """
        @torch.library.custom_op("workaround_test::wave", mutates_args=())
        def wave(x: torch.Tensor) -> torch.Tensor:
            return x.sin() * 2
        wave.register_fake(torch.empty_like)
    """
    shipped(lab.write("return wave(x) + 1", more=more)(), "Python body")


def test_the_optimiser_is_turned_off_where_it_does_harm(lab):
    shipped(lab.write("return (x.relu() + 1e-9).log()")(), "optimize=False")


def test_an_edit_lasts_only_for_the_call_and_fails_once_the_line_has_changed(lab):
    model = lab.write("return x / int(x.shape[2])")()
    code = type(model).forward.__code__
    (result,) = saved(model, "export").models
    torch.testing.assert_close(torch.export.load(result.artifact).module()(OTHER), model(OTHER))
    assert type(model).forward.__code__ is code and "forward" not in vars(model)

    changed = lab.write("return x * int(x.shape[2]) + 1")()
    lab.monkeypatch.setattr("linecache.cache", {})
    with pytest.raises(AssertionError, match=r"Net\.forward in net\.py has changed"):
        runpy.run_path(result.recipe)["export"](changed)


def test_a_replacement_whose_assumption_fails_is_not_shipped(lab):
    report = saved(lab.write("return torch.hypot(x * 1e30, x) / 1e30")())
    assert (report.exit_code, report.models[0].verdict) == (1, "faulty")
    assert not Path("dist").exists()


RARE_SIDES = [
    "keep = x[:, 0, 0] > -1e20\nif not keep.any():\n    return x.mean(0)\nreturn x[keep].mean(0)",
    "return x if (x.abs() > 1e20).any() else torch.ones(9)[(x.abs() / 1e20).long()]",
]


@pytest.mark.parametrize("forward", RARE_SIDES)
def test_a_branch_is_not_worked_round_until_both_sides_have_run(lab, forward):
    model = lab.write(forward)()
    report = tslint.check(model, inputs="float32[n,3,8] in 0..1", target="export", save="dist")
    (result,) = report.models
    assert result.verdict == "faulty" and not Path("dist").exists()
    assert any("had one outcome" in remark for remark in result.remarks)


def test_labels_that_come_as_floats_take_the_other_side(lab):
    forward = """
        hits = target.eq(1).sum()
        if hits == 0:
            return x.log().sum()
        return x.log().sum() / hits
    """
    model, x = lab.write(forward, signature="x, target")(), OTHER.sigmoid()
    given = torch.rand(2, 3, 8), torch.rand(2, 3, 8)
    (result,) = tslint.check(model, given, target="export", save="dist", cache=False).models
    program = torch.export.load(result.artifact).module()
    for target in (x, x.round()):
        torch.testing.assert_close(program(x, target), model(x, target))


def test_a_loop_that_an_edit_leaves_to_eager_mode_holds_no_file_back(lab):
    path = lab.file("net.py", TWO_LOOPS)
    models = [{"model": "net.py:Net", "examples": "net.py:examples"}]
    report = tslint.lint(
        "net.py", dynamic=True, models=models, target="onnx", save="dist", probes=4
    )
    # The exporter takes the second axis for 3, though one row is broadcast.
    for x in (OTHER, OTHER[:, :1]):
        got = in_runtime(report.models[0].artifact, x)
        torch.testing.assert_close(got, [lab.load(path).Net()(x)])


def test_a_test_that_no_input_turned_holds_back_the_file_of_an_edited_function(lab):
    lab.write("""
        if x.shape[1] > 10**9:
            x = x + 1
        return x / int(x.shape[1])
    """)
    models = [{"model": "net.py:Net", "inputs": ["float32[batch,length]"]}]
    report = tslint.lint(
        "net.py", dynamic=True, models=models, target="onnx", save="dist", probes=4
    )
    assert any("while TSL201 stays open" in each for each in report.models[0].remarks)


def test_what_is_left_by_hand_is_named(lab):
    report = saved(lab.write("y = torch.hypot(x, x + 1)\nreturn y * random.random()")())
    (result,) = report.models
    assert result.verdict == "faulty" and all(each.fails_run for each in report.findings)
    assert any(remark.endswith("by hand is TSL503 at net.py:14") for remark in result.remarks)


def test_a_crash_in_the_search_leaves_the_plain_verdict(lab):
    forward = """
        if "forward" in vars(self):
            import os
            os._exit(3)
        return torch.hypot(x, x + 1)
    """
    lab.write(forward)
    models = [{"model": "net.py:Net", "inputs": ["float32[batch,3]"]}]
    report = tslint.lint(
        "net.py", dynamic=True, models=models, target="onnx", save="dist", probes=2
    )
    (result,) = report.models
    assert (report.exit_code, result.verdict) == (1, "faulty")
    assert any("exit code 3" in remark for remark in result.remarks)


def test_a_file_is_withheld_if_its_own_weights_leave_all_to_ties(lab):
    init = "self.gate = nn.Linear(8, 4, bias=False)\nnn.init.zeros_(self.gate.weight)"
    lab.write("return x.gather(1, self.gate(x).topk(2).indices).sum(1)", init)
    models = [{"model": "net.py:Net", "inputs": ["float32[batch,8]"]}]
    report = tslint.lint(
        "net.py", dynamic=True, models=models, target="onnx", save="dist", probes=4
    )
    assert report.exit_code == 2 and "ties" in report.errors[0] and not Path("dist").exists()


@pytest.mark.parametrize("cure", [each for each in all_cures() if each.code and each.operators])
def test_each_replacement_can_be_written_as_a_function(cure):
    names = {"torch": torch}
    exec(operator_text.definition(cure, cure.operators[0], "replacement"), names)
    assert names["replacement"].__code__.co_varnames[0] == "same"

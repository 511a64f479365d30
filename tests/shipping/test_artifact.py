"""An existing file is compared with its model."""

import copy
import re

import pytest
import torch

import tslint
from tslint.core.errors import UsageError
from tslint.dynamic.targets.base import exporter_for
from tslint.output.full import render_plain

pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore")

every_target = pytest.mark.parametrize("target", ["trace", "script", "export", "onnx"])
X = torch.randn(3, 5, 4, generator=torch.Generator().manual_seed(0))
INPUT = "float32[batch=3,length=5,4]"
LINEAR = "self.fc, self.gain, self.rows = nn.Linear(4, 6), 1, 0"
FORWARD = "return self.fc(x).sum(1) * self.gain / (self.rows if self.rows else x.shape[1])"


@pytest.fixture
def model(lab):
    return lab.write(FORWARD, LINEAR)().eval()


def compared(model, path, *examples, **options):
    options = {"inputs": () if examples else INPUT, "probes": 8, "cache": False, **options}
    return tslint.check(model, *examples, artifact=path, **options)


def fault_of(report):
    (finding,) = (each for each in report.findings if each.fails_run)
    assert [each.verdict for each in report.models] == ["faulty"]
    return finding


def changed(model, **attributes):
    twin = copy.deepcopy(model)
    vars(twin).update(attributes)
    return twin


@every_target
def test_a_sound_file_is_ready_for_its_own_target(model, export_file, target, monkeypatch):
    path = export_file(model, X, target, free=(0, 1))
    if target in ("trace", "onnx"):
        monkeypatch.setattr(type(exporter_for(target)), "export", pytest.fail)
    report = compared(model, path)
    (result,) = report.models
    assert (result.target, result.verdict, result.artifact) == (target, "ready", path)
    assert report.exit_code == 0 and len(result.inputs) > 3


@every_target
def test_other_weights_are_named(lab, model, export_file, target):
    other = copy.deepcopy(model)
    other.fc.bias.data += 1
    finding = fault_of(compared(model, export_file(other, X, target, free=(0, 1))))
    assert finding.code == "TSL932" and finding.message.endswith("`fc.bias` differs")


@every_target
def test_a_frozen_size_is_told_from_other_weights(model, export_file, target):
    path = export_file(changed(model, rows=5), X, target, free=(0, 1))
    finding = fault_of(compared(model, path))
    assert (finding.code, finding.span.path) == ("TSL931", path)
    assert finding.message.endswith("right only where `length` is 5")


@every_target
def test_a_file_from_other_code_is_a_mismatch(model, export_file, target):
    path = export_file(changed(model, gain=2), X, target, free=(0, 1))
    assert fault_of(compared(model, path)).code == "TSL933"


@every_target
def test_a_halved_file_is_held_to_the_tolerance(model, export_file, target):
    model.fc = torch.nn.Sequential(Cast(torch.float32), model.fc, Cast(torch.float32))
    halved = copy.deepcopy(model).half()
    halved.fc[0].dtype = torch.float16
    path = export_file(halved, X, target, free=(0, 1))
    (result,) = compared(model, path).models
    assert result.verdict == "ready" and any("is in float16" in each for each in result.remarks)
    assert fault_of(compared(model, path, tolerance=1e-7)).code == "TSL934"


class Cast(torch.nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype

    def forward(self, x):
        return x.to(self.dtype)


@pytest.mark.parametrize("target", ["trace", "export", "onnx"])
def test_the_line_is_blamed_for_a_size_frozen_at_another_example(lab, export_file, target):
    model = lab.write("return self.fc(x).sum(1) / int(x.shape[1])", LINEAR)().eval()
    path = export_file(model, torch.randn(3, 37, 4), target, free=(0, 1))
    finding = fault_of(compared(model, path))
    assert finding.status == "confirmed" and "int(x.shape[1])" in lab.line(finding.span)
    assert "; in a new export, " in finding.evidence[0].message or target == "export"


@pytest.mark.parametrize("target", ["export", "onnx"])
def test_a_fixed_axis_is_a_fault_only_if_it_was_declared(model, export_file, target):
    path = export_file(model, X, target)
    report = compared(model, path)
    assert "`length` is declared to vary" in fault_of(report).message
    assert all(",5,4]" in given for (given,) in report.models[0].inputs)
    for result in (*compared(model, path, X).models, *compared(model, path, inputs=()).models):
        assert result.verdict == "ready" and len(result.inputs) > 1


def test_a_files_own_range_counts_unless_more_is_asked_for(model, export_file):
    path = export_file(model, X, "export", free=(1,), dim=torch.export.Dim("n", max=9))
    given = "float32[3,length=5,4]"
    (result,) = compared(model, path, inputs=given).models
    assert (result.verdict, result.valid_for.dims[0].max) == ("ready", 9)
    assert fault_of(compared(model, path, inputs=given, dims={"length": {"max": 20}}))


def test_inputs_are_matched_though_some_are_dropped_or_are_numbers(lab):
    model = lab.write("return (a - c) * scale", signature="a, b, c, scale=2.0")()
    given = tuple(torch.randn(2, 3) for _ in range(3))
    torch.onnx.export(model, given, "net.onnx", dynamo=False)
    assert compared(model, "net.onnx", given).exit_code == 0


def test_a_file_of_another_form_is_unchecked(lab, model):
    torch.onnx.export(torch.nn.Embedding(4, 4), (torch.tensor([1]),), "net.onnx", dynamo=False)
    (result,) = compared(model, "net.onnx").models
    assert result.verdict == "unchecked" and "int64[1]" in result.reason


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("gone.onnx", None, "there is no file"),
        ("net.onnx", lambda data: data[: len(data) // 2], "truncated"),
        ("net.pt", lambda data: data[: len(data) // 2], "truncated"),
        ("net.pt", lambda data: b"\x80\x02}q\x00.", "checkpoint"),
        ("notes.txt", lambda data: b"hello", "not an exported model"),
    ],
)
def test_a_missing_cut_or_foreign_file_is_refused(lab, model, export_file, name, damage, words):
    whole = export_file(model, X, "onnx" if name.endswith("onnx") else "trace").read_bytes()
    if damage:
        (lab.folder / name).write_bytes(damage(whole))
    with pytest.raises(UsageError, match=words):
        compared(model, name)


def test_each_entry_of_the_settings_has_its_own_file(lab, export_file):
    path = lab.file("net.py", "SOUND\ndef build():\n    torch.manual_seed(1)\n    return Sound()")
    for target in ("trace", "onnx"):
        export_file(lab.load(path).build(), torch.randn(2, 3, 8, 8), target)
    entry = '[[models]]\nmodel = "net.py:build"\ninputs = "float32[b,3,8,8]"\nartifact = "net.{}"\n'
    (lab.folder / "tslint.toml").write_text(entry.format("pt") + entry.format("onnx"))
    report = tslint.lint(dynamic=True, probes=4)
    assert [(m.target, m.verdict) for m in report.models] == [("trace", "ready"), ("onnx", "ready")]
    with pytest.raises(UsageError, match="one model, and 2 are named"):
        tslint.lint(dynamic=True, artifact="net.pt")


def test_several_files_of_one_model_each_have_their_verdict(lab, export_file):
    path = lab.file("net.py", "SOUND\ndef build():\n    torch.manual_seed(1)\n    return Sound()")
    export_file(lab.load(path).build(), torch.randn(2, 3, 8, 8), "trace").rename("new.pt")
    export_file(lab.module.Sound(), torch.randn(2, 3, 8, 8), "trace").rename("old.pt")
    entry = '[[models]]\nmodel = "net.py:build"\ninputs = "float32[b,3,8,8]"\nartifact = "{}.pt"\n'
    (lab.folder / "tslint.toml").write_text(entry.format("new") + entry.format("old"))
    text = render_plain(tslint.lint(dynamic=True, probes=2))
    assert re.search(
        r"ready +net.py:build \(\S*new.pt\)(?s:.*)faulty +net.py:build \(\S*old.pt", text
    )


def test_a_named_file_needs_no_hint_about_the_target(lab):
    export = "torch.onnx.export(Net(), (torch.ones(2),), 'a.onnx', dynamo=False)"
    lab.write("return x + 1", more=export)
    report = tslint.lint(
        dynamic=True, models=[{"model": "net.py:Net"}], artifact="a.onnx", probes=1
    )
    assert (report.targets, report.remarks, report.exit_code) == (("onnx",), (), 0)


def test_an_operator_that_the_runtime_lacks_is_blamed_on_its_line(lab):
    model = lab.write("y = x + 1\nreturn torch.erf(y)")().eval()
    torch.onnx.export(model, (X.double(),), "net.onnx", verbose=False)
    assert lab.line(fault_of(compared(model, "net.onnx", X.double())).span) == "return torch.erf(y)"


def test_a_type_that_the_runtime_cannot_be_handed_is_no_fault(lab):
    model, x = lab.write("return x.transpose(0, 1)")(), X.bfloat16()
    torch.onnx.export(model, (x,), "net.onnx", dynamo=False)
    (result,) = compared(model, "net.onnx", x).models
    assert result.verdict == "unchecked" and "bfloat16" in result.reason

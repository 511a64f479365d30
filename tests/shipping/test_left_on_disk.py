"""`--run` judges the files that are there when the script ends."""

import json
from textwrap import dedent

import pytest
import torchscript

import tslint

pytest.importorskip("onnxruntime")

SETUP = """
import io, os, shutil, subprocess, sys, tempfile
from pathlib import Path
import onnx
from torch.export import Dim
class Pair(nn.Module):
    def forward(self, query, key):
        return query * 2 - key
class Table(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows = nn.Embedding(24, 4)
    def forward(self, x):
        return x + self.rows(torch.arange(x.shape[1]))
net, x, y = nn.Sequential(nn.Linear(4, 3), nn.Tanh()).eval(), torch.randn(2, 4), torch.randn(2, 4)
def to_onnx(place, model=net, args=(x,), **more):
    axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(model, args, place, dynamo=False, **axes | more)
def spoil(source, place):
    proto = onnx.load(source)
    proto.graph.node[-1].op_type = "Sigmoid"
    onnx.save(proto, place)
"""


@pytest.fixture
def run(lab):
    def run(source, **options):
        lab.path = lab.file("export.py", SETUP + dedent(source))
        report = tslint.lint(dynamic=True, run="export.py", cache=False, **{"probes": 6, **options})
        assert not report.errors
        return report

    return run


def files(report):
    return [(each.artifact and each.artifact.name, each.verdict) for each in report.models]


def codes(report):
    return [each.code for each in report.findings if each.fails_run]


def test_files_are_followed_to_where_they_end(run):
    report = run(
        """
        other = nn.Linear(4, 3).eval()
        for model, name in ((net, "first.onnx"), (other, "second.onnx")):
            to_onnx("draft.onnx", model)
            os.rename("draft.onnx", name)
        spoil("first.onnx", "spoilt.onnx")
        with tempfile.TemporaryDirectory() as folder:
            to_onnx(folder + "/a.onnx", nn.Linear(4, 5).eval())
            copy = "import shutil, sys; shutil.copy(sys.argv[1], 'copied.onnx')"
            subprocess.run([sys.executable, "-c", copy, folder + "/a.onnx"])
        to_onnx(io.BytesIO(), nn.Linear(4, 6).eval())
        """
    )
    assert files(report) == [
        ("first.onnx", "ready"),
        ("spoilt.onnx", "faulty"),
        ("second.onnx", "ready"),
        ("copied.onnx", "ready"),
        (None, "ready"),
    ]
    assert codes(report) == ["TSL933"]


def test_junk_in_place_of_any_file_is_reported_at_the_line_that_wrote_it(lab, run):
    report = run(
        """
        torch.jit.trace(net, x).save("a.pt")
        torch.jit.script(net).save("b.pt")
        torch.export.save(torch.export.export(net, (x,)), "c.pt2")
        to_onnx("d.onnx")
        for name in ("a.pt", "b.pt", "c.pt2", "d.onnx"):
            Path(name).write_text("{}")
        """
    )
    assert [each.verdict for each in report.models] == ["faulty"] * 4
    assert {(f.code, lab.line(f.span)) for f in report.findings if f.fails_run} == {
        ("TSL930", 'Path(name).write_text("{}")')
    }


def test_a_program_is_followed_into_onnx_and_its_data(run):
    report = run(
        """
        wide = nn.Linear(4, 512).eval()
        program = torch.export.export(wide, (x,), dynamic_shapes=[[Dim.AUTO, Dim.AUTO]])
        torch.onnx.export(program).save("net.onnx", external_data=True)
        os.remove("net.onnx.data")
        """
    )
    assert files(report) == [(None, "ready"), ("net.onnx", "faulty")]
    assert "`net.onnx.data`, which is missing" in report.findings[0].message


def test_a_static_file_is_ready_and_only_its_exporter_is_linted_for(run):
    report = run(
        """
        class Mean(nn.Module):
            def forward(self, x):
                return x.sum(1) / int(x.shape[1]) + torch.ones(1, device=x.device)
        torch.onnx.export(Mean().eval(), (x,), "net.onnx", dynamo=False)
        """
    )
    (model,) = report.models
    assert (report.exit_code, report.targets) == (0, ("onnx",))
    assert model.inputs == (("float32[2,4]",),)
    assert "net.onnx is static: it takes one shape, float32[2,4]" in model.remarks
    assert {finding.targets for finding in report.findings} == {("onnx",)}


def test_every_way_to_declare_shapes_is_read(run):
    report = run(
        """
        collection, more = torch.export.ShapesCollection(), torch.export.AdditionalInputs()
        collection[x] = collection[y] = {1: 2 * Dim("half", max=8)}
        more.add((torch.ones(7, 4),), {"key": torch.ones(7, 4)})
        for shapes in (collection, more):
            torch.export.export(Pair(), (x,), {"key": y}, dynamic_shapes=shapes)
        """,
        probes=12,
    )
    halves, rows = report.models
    assert report.exit_code == 0
    assert [(dim.name, dim.max) for dim in halves.valid_for.dims] == [("half", 8)]
    assert ("float32[7,4]", "key=float32[7,4]") in rows.inputs


@pytest.mark.parametrize(
    ("code", "call", "words"),
    [
        ("TSL811", 'to_onnx("a.onnx", dynamic_axes={"input": [0]})', "`x` has no dynamic axis"),
        (
            "TSL812",
            'to_onnx("a.onnx", Pair(), (x, y), input_names=["key", "query"], dynamic_axes={})',
            "`key` is `query`",
        ),
        ("TSL813", "torch.export.export(Pair(), (x, x))", "`query` and `key`"),
        ("TSL814", "torch.export.export(net, (x[:1],), dynamic_shapes=[{0: Dim.AUTO}])", "size 1"),
        ("TSL814", "torch.export.export(net, (x[:1],), dynamic_shapes=[{0: Dim('n')}])", "size 1"),
        (
            "TSL815",
            "shapes = [{1: Dim('n', max=99)}]\n"
            "torch.export.export(Table(), (torch.ones(2, 5, 4),), dynamic_shapes=shapes)",
            "24",
        ),
    ],
)
def test_a_mistake_in_the_call_is_confirmed(run, code, call, words):
    report = run(call, probes=12)
    (finding,) = (each for each in report.findings if each.fails_run)
    assert (finding.code, finding.status, report.models[0].verdict) == (code, "confirmed", "faulty")
    assert words in finding.message + finding.evidence[0].message


def test_a_stray_key_for_an_output_does_no_harm(run):
    report = run('to_onnx("a.onnx", dynamic_axes={"x": [0], "output": [0]})')
    assert (report.exit_code, files(report)) == (0, [("a.onnx", "ready")])


def test_a_quantised_copy_is_judged_beside_the_original(run):
    report = run(
        """
        from onnxruntime.quantization import quantize_dynamic
        to_onnx("net.onnx")
        quantize_dynamic("net.onnx", "small.onnx")
        """,
        tolerance=1e-6,
    )
    assert files(report) == [("net.onnx", "ready"), ("small.onnx", "faulty")]
    assert codes(report) == ["TSL934"]


def test_a_notebook_is_run_cell_by_cell_in_its_folder(lab):
    sources = [
        "%matplotlib inline\nimport torch\n!echo hello",
        "class Net(torch.nn.Module):\n    def forward(self, x):\n        return x / len(x)",
        "display(Net())\ntorch.jit.trace(Net().eval(), torch.ones(2, 3)).save('net.pt')",
    ]
    sources = list(map(torchscript.runnable, sources))
    path = lab.folder / "work" / "export.ipynb"
    path.parent.mkdir()
    path.write_text(json.dumps({"cells": [{"cell_type": "code", "source": s} for s in sources]}))
    report = tslint.lint(dynamic=True, run="work/export.ipynb", probes=4, cache=False)
    (finding,) = (each for each in report.findings if each.fails_run)
    assert (finding.status, finding.span.cell, finding.span.line) == ("confirmed", 2, 3)
    assert report.models[0].artifact == path.with_name("net.pt")


def test_a_file_in_another_opset_than_was_asked_for_is_faulty(run):
    report = run('torch.onnx.export(nn.LayerNorm(4).eval(), (x,), "a.onnx", opset_version=11)')
    (finding,) = (each for each in report.findings if each.fails_run)
    assert finding.message == "the model cannot be converted to opset 11"


def test_a_pin_in_a_saved_trace_is_confirmed_at_its_line(lab, run):
    report = run(
        """
        class Shift(nn.Module):
            def forward(self, x):
                return x + torch.ones(x.shape[1])
        torch.jit.trace(Shift().eval(), x).save("a.pt")
        """
    )
    (finding,) = (each for each in report.findings if each.fails_run)
    assert (finding.kind, finding.status, files(report)) == (
        "device",
        "confirmed",
        [("a.pt", "faulty")],
    )
    assert "torch.ones" in lab.line(finding.span)


def test_a_scripted_model_gets_the_example_of_its_onnx_export(run):
    scripted, onnx = run('to_onnx("a.onnx", torch.jit.script(net), (torch.ones(7, 4),))').models
    assert scripted.inputs[0] == onnx.inputs[0] == ("float32[7,4]",)

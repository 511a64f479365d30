"""`--save` hands over a proven file, the script that makes it again, and its record."""

import hashlib
import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torchscript

import tslint

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore")

GATED = """
class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.gate = nn.Linear(4, 4), nn.Parameter(torch.zeros(4))
    def forward(self, tokens, extras, note=""):
        hidden = tokens + self.gate * self.fc(tokens) + extras["bias"] * len(note)
        return {"hidden": hidden, "pooled": hidden.mean(1)}
def examples():
    return [(torch.randn(*s, 4), {"bias": torch.randn(4)}) for s in ((2, 5), (3, 7))]
"""
NOTE = '"""\n\\ \'); raise SystemExit(3) # é'
IMAGE = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def net(lab):
    return lab.load(lab.file("net.py", "SOUND\nFROZEN")).Sound().eval()


def save(model, **options):
    return tslint.check(model, IMAGE, save="dist", probes=4, cache=False, **options)


def test_the_script_makes_the_same_file_with_the_users_own_weights(lab):
    module = lab.load(lab.file("project/gated.py", GATED))
    entry = {"model": "project/gated.py:Gated", "examples": "project/gated.py:examples"}
    models = [{**entry, "constants": {"note": NOTE}}]
    options = {"target": "onnx", "onnx_legacy": True, "device": "cuda", "probes": 4}
    report = tslint.lint(dynamic=True, models=models, save="dist", **options)

    (result,) = report.models
    assert (report.exit_code, result.artifact.name) == (0, "Gated.onnx")
    assert any("untrained" in remark for remark in result.remarks)
    made = result.artifact.read_bytes()
    session = onnxruntime.InferenceSession(made)
    tokens, bias = torch.randn(6, 11, 4), torch.randn(4)
    (pooled,) = session.run(["pooled"], {"tokens": tokens.numpy(), "extras_bias": bias.numpy()})
    wanted = module.Gated()(tokens, {"bias": bias}, NOTE)["pooled"]  # The gate is still shut.
    torch.testing.assert_close(torch.from_numpy(pooled), wanted)

    record = json.loads(Path("dist/Gated.onnx.json").read_text())
    assert record["sha256"] == hashlib.sha256(made).hexdigest()
    assert record["inputs"][0]["name"] == "tokens" and record["inputs"][0]["shape"][0] == "batch"
    assert record["valid_for"] == result.valid_for.as_json() and record["largest_error"] < 1e-4
    assert len(record["inputs_tried"]) > 2 and record["device"] == "cpu"

    result.artifact.unlink()
    assert "tslint" not in result.recipe.read_text()
    subprocess.run([sys.executable, "-B", result.recipe], check=True, capture_output=True)
    assert result.artifact.read_bytes() == made


@pytest.mark.parametrize("target", ["trace", "script", "export"])
def test_a_live_model_gets_a_function_that_exports_it(net, target):
    (result,) = save(net, target=target).models
    result.artifact.unlink()
    runpy.run_path(result.recipe)["export"](net)
    path, other = result.artifact, torch.randn(5, 3, 13, 21)
    loaded = torch.export.load(path).module() if target == "export" else torchscript.load(path)
    torch.testing.assert_close(loaded(other), net(other))


def test_only_what_is_ready_is_saved(lab, net):
    frozen = lab.module.Frozen().eval()
    (result,) = save(frozen).models
    assert (result.verdict, result.artifact, Path("dist").exists()) == ("faulty", None, False)
    (result,) = save(frozen, fixed_shapes=True).models
    assert (result.verdict, result.inputs) == ("ready", (("float32[2,3,8,8]",),))
    assert all(dim.min == dim.max for dim in result.valid_for.dims) and result.artifact.exists()


@pytest.mark.parametrize("name", ["Sound.pt", "export_Sound_trace.py", "Sound.pt.json"])
def test_only_its_own_earlier_output_is_overwritten(net, name):
    assert [save(net).exit_code for _ in range(2)] == [0, 0]
    Path("dist", name).write_text("mine")
    before = {path.name: path.read_bytes() for path in Path("dist").iterdir()}
    assert len(before) == 3
    report = save(net)
    assert report.exit_code == 2 and f"{name} is there already" in report.errors[0]
    assert {path.name: path.read_bytes() for path in Path("dist").iterdir()} == before


def test_a_trace_that_its_script_made_again_is_still_overwritten(net):
    models = [{"model": "net.py:Sound", "inputs": "float32[2,3,8,8]"}]
    (result,) = tslint.lint(dynamic=True, models=models, save="dist", probes=1).models
    first = result.artifact.read_bytes()
    subprocess.run([sys.executable, "-B", result.recipe], check=True, capture_output=True)
    assert result.artifact.read_bytes() != first
    assert not tslint.lint(dynamic=True, models=models, save="dist", probes=1).errors


def test_an_output_may_have_the_name_of_an_operator(lab):
    model = lab.write("return {'mean': x.mean(1)[:, :2], 'other': x.mean(2)}")()
    (result,) = save(model, target="onnx").models
    outputs = onnxruntime.InferenceSession(result.artifact).get_outputs()
    assert [each.name for each in outputs] == ["mean", "other"]


def test_two_models_of_one_class_get_a_name_each(lab, net):
    models = [{"model": f"net.py:Sound({n})", "inputs": "float32[2,3,8,8]"} for n in (4, 5)]
    report = tslint.lint(dynamic=True, models=models, save="dist", probes=1, jobs=2)
    assert {each.artifact.name for each in report.models} == {"Sound.pt", "Sound_2.pt"}
    widths = [torchscript.load(each.artifact)(IMAGE).shape[1] for each in report.models]
    assert widths == [4, 5]


def test_a_trace_is_saved_from_a_file_that_no_import_can_name(lab):
    lab.file("my-net.py", "SOUND")
    models = [{"model": "my-net.py:Sound", "inputs": "float32[2,3,8,8]"}]
    report = tslint.lint(dynamic=True, models=models, save="dist", probes=1)
    assert report.exit_code == 0, report.errors
    assert torchscript.load("dist/Sound.pt")(IMAGE).isfinite().all()


def test_a_model_that_differs_each_time_is_not_saved(lab):
    source = (
        "import os\nSOUND\ndef build():\n    torch.manual_seed(os.getpid())\n    return Sound()"
    )
    lab.file("net.py", source)
    models = [{"model": "net.py:build", "inputs": "float32[2,3,8,8]"}]
    report = tslint.lint(dynamic=True, models=models, save="dist", probes=1)
    assert "differs from the model" in report.errors[0] and not Path("dist").exists()


def test_a_scripts_own_file_is_copied_with_a_record(lab):
    call = "torch.onnx.export(Sound().eval(), (torch.ones(1, 3, 8, 8),), 'a.onnx', dynamo=False)"
    lab.file("export.py", f"SOUND\n{call}")
    (result,) = tslint.lint(dynamic=True, run="export.py", save="dist", probes=1).models
    assert result.artifact.read_bytes() == Path("a.onnx").read_bytes()
    result.artifact.unlink()
    runpy.run_path(result.recipe)
    assert result.artifact.exists() and Path("dist/a.onnx.json").exists()

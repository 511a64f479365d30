"""The main job through the installed command, with or without TorchScript's public functions."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torchscript

ROOT = Path(__file__).parents[2]
SOUND = ("--model", "net.py:Sound", "--input", "float32[batch,3,8,8]", "--probes", "4")


def tslint(*arguments):
    command = [Path(sys.executable).with_name("tslint"), "--output-format", "json", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "nanobind" not in done.stderr and "Traceback" not in done.stderr, done.stderr
    return done.returncode, json.loads(done.stdout)


def times_told(report):
    return sum("no longer offers TorchScript" in each for each in report["remarks"])


def test_the_examples_are_judged_on_a_gpu(folder):
    shutil.copytree(ROOT / "examples", "examples")
    code, report = tslint("--dynamic", "--device", "cuda", "examples")
    verdicts = {(Path(each["name"]).parent.name, each["verdict"]) for each in report["models"]}
    assert (code, report["errors"]) == (1, [])
    assert verdicts == {("faulty", "faulty"), ("cured", "ready")}
    assert times_told(report) == torchscript.IS_REMOVED


def test_each_capture_saves_a_file_whose_script_runs(lab):
    lab.file("net.py", "SOUND")
    code, report = tslint("--dynamic", "--target=trace,script,export,onnx", "--save=dist", *SOUND)
    assert (code, len(report["models"]), times_told(report)) == (0, 4, torchscript.IS_REMOVED)
    for model in report["models"][:2]:
        Path(model["artifact"]).unlink()
        subprocess.run([sys.executable, model["recipe"]], check=True, capture_output=True)
        assert tslint("--dynamic", "--probes", "2", "--run", model["recipe"])[0] == 0
        assert tslint("--dynamic", *SOUND, "--artifact", model["artifact"])[0] == 0
    assert tslint("--torch-version", "2.16", "dist")[1]["findings"] == []


def test_a_script_that_exports_to_onnx_hears_nothing_of_torchscript(lab):
    lab.file("ship.py", "torch.onnx.export(nn.Linear(4, 4).eval(), (torch.ones(2, 4),), 'a.onnx')")
    code, report = tslint("--dynamic", "--run", "ship.py")
    assert (code, [each["verdict"] for each in report["models"]]) == (0, ["ready"])
    assert not times_told(report)


@pytest.mark.skipif(not torchscript.IS_REMOVED, reason="before torch 2.16, the file imports")
@pytest.mark.parametrize("line", ["f = torch.jit.script(abs)", "from torch.jit import trace"])
def test_a_model_that_needs_a_removed_name_is_unchecked_with_the_cure(lab, line):
    path = lab.file("net.py", "SOUND")
    path.write_text(f"{path.read_text()}\n{line}\n")
    code, report = tslint("--dynamic", *SOUND)
    [model], [finding] = report["models"], report["findings"]
    assert (code, model["verdict"], finding["severity"]) == (2, "unchecked", "error")
    assert "torch 2.16 removed it" in model["reason"]


@pytest.mark.skipif(not torchscript.IS_REMOVED, reason="before torch 2.16, the call works")
@pytest.mark.parametrize(
    ("test", "given"),
    [
        ("True", ()),
        ("True", ("--input", "float32[batch,4]")),
        ("x.shape[0] > 2", ("--input", "float32[batch=2,4]")),
        ("torch.jit.is_tracing() or torch.compiler.is_compiling()", ()),
    ],
)
def test_a_call_of_a_removed_name_is_neither_a_fault_nor_a_limit(folder, test, given):
    folder.model("net.py", f"if {test}:\n    x = torch.jit.wait(torch.jit.fork(abs, x))\nreturn x")
    model = ("--model", "net.py:Net", *given)
    code, report = tslint("--dynamic", "--target", "trace,script,export", *model)
    assert (code, [each["verdict"] for each in report["models"]]) == (2, ["unchecked"] * 3)
    assert all("torch 2.16 removed it" in each["reason"] for each in report["models"])


@pytest.mark.skipif(not torchscript.IS_REMOVED, reason="before torch 2.16, the call works")
@pytest.mark.parametrize("size", ["== 1", "> 4"])
@pytest.mark.parametrize(
    ("handler", "verdict"),
    [("raise ValueError('failed') from None", "unchecked"), ("x = x.view(-1, 4)", "ready")],
)
def test_only_a_model_that_gets_over_the_removal_is_saved(folder, size, handler, verdict):
    call = (
        f"    try:\n        torch.jit.fork(abs, x)\n    except AttributeError:\n        {handler}"
    )
    folder.model("net.py", f"if x.shape[0] {size}:\n{call}\nreturn x + 1")
    model = ("--model", "net.py:Net", "--input", "float32[batch=2,4]", "--save", "out")
    targets = "trace" if verdict == "ready" else "trace,export"
    # The run may leave the branch's own finding open, which would hold the file back too.
    _, report = tslint("--dynamic", "--target", targets, "--ignore=TSL201", *model)
    assert {each["verdict"] for each in report["models"]} == {verdict}
    assert bool(list(folder.path.glob("out/*"))) == (verdict == "ready")


def test_a_script_module_that_no_exporter_takes_is_unchecked_with_the_cure(folder):
    path = folder.model("net.py", "return x + 1")
    path.write_text(path.read_text().replace("nn.Module", "torch.jit.ScriptModule"))
    model = ("--model", "net.py:Net", "--input", "float32[batch,4]")
    _, report = tslint("--dynamic", "--target", "trace,script,export", *model)
    assert ["`nn.Module`" in each["reason"] for each in report["models"]] == [True] * 3
    assert not report["errors"]


def test_a_compiled_model_is_unchecked_only_where_it_is_not_taken(folder):
    path = folder.model("net.py", "return x + 1")
    path.write_text(path.read_text() + torchscript.runnable("model = torch.jit.script(Net())\n"))
    model = ("--model", "net.py:model", "--input", "float32[batch,4]")
    _, report = tslint("--dynamic", "--target", "script,export,onnx", *model)
    assert [each["verdict"] for each in report["models"]] == ["ready", "unchecked", "unchecked"]
    assert not report["errors"]


@pytest.mark.skipif(not torchscript.IS_REMOVED, reason="before torch 2.16, the library imports")
def test_a_discovered_model_whose_library_needs_a_removed_name_fails_the_run(lab):
    lab.file("models/sound.py", "SOUND")
    lab.file("models/net.py", "import old_layers\nSOUND")
    library = lab.file("site-packages/old_layers.py")
    library.write_text("import torch\nswish = torch.jit.script(abs)\n")
    (lab.folder / "tslint.toml").write_text('python-path = ["site-packages"]')

    code, report = tslint("--dynamic", "--probes=2", "models")

    assert (code, [each["verdict"] for each in report["models"]]) == (2, ["unchecked", "ready"])
    assert "upgrade that library" in report["models"][0]["reason"]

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

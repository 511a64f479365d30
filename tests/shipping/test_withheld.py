"""`--save` changes the folder only for a model with no open finding, and only all at once."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import tslint

pytestmark = pytest.mark.filterwarnings("ignore")

RARE = """
class Rare(nn.Module):
    def forward(self, x):
        if x.sum().remainder(977).sub(411.25).abs() < 1e-9:  # COMMENT
            return x * 0
        return x + 1
SOUND
"""
STALLING = """
import os, pathlib, sys, time
SOUND
def build():
    if "tslint" not in sys.modules and os.path.exists("stall"):  # Only in the saved script.
        pathlib.Path("stalled").touch()
        ACTION
    return Sound()
"""
FLAGS = ("--dynamic", "--model=net.py:build", "--input=float32[2,3,8,8]", "--probes=1")
IMAGE = torch.ones(2, 3, 8, 8)


def contents():
    return {path.name: path.read_bytes() for path in Path("dist").iterdir()}


def save_rare(lab, comment="", **options):
    lab.file("net.py", RARE.replace("COMMENT", comment))
    models = [
        {"model": "net.py:Rare", "inputs": "float32[2,3]"},
        {"model": "net.py:Sound", "inputs": "float32[2,3,8,8]"},
    ]
    return tslint.lint(
        dynamic=True, models=models[: options.pop("count", 1)], save="dist", **options
    )


def test_an_open_finding_holds_back_its_own_model_alone(lab):
    report = save_rare(lab, count=2, probes=1)
    (finding,) = (each for each in report.findings if each.fails_run)
    rare, sound = report.models
    assert (report.exit_code, finding.status) == (1, "suspected")
    assert (rare.artifact, rare.recipe, sound.artifact.name) == (None, None, "Sound.pt")
    assert sorted(contents()) == ["Sound.pt", "Sound.pt.json", "export_Sound_trace.py"]
    assert any(f"not saved while {finding.code} stays open" in each for each in rare.remarks)


def test_a_suppressed_finding_is_not_open(lab):
    report = save_rare(lab, "tslint: ignore[TSL303]", probes=1)
    assert (report.exit_code, report.suppressed) == (0, 1) and "Rare.pt" in contents()


def test_a_finding_in_the_baseline_is_not_open(lab, folder):
    lab.file("net.py", RARE)
    flags = "--dynamic", "--model=net.py:Rare", "--input=float32[2,3]", "--probes=1"
    folder.run("--write-baseline=known.json")
    assert folder.run(*flags, "--baseline=known.json", "--save=dist").code == 0
    assert "Rare.pt" in contents()


def test_a_finding_that_another_model_confirms_still_holds_one_back(lab):
    source = """
        class Clipped(nn.Module):
            def __init__(self, limit):
                super().__init__()
                self.limit = limit
            def forward(self, x):
                return x * 0 if x.sum().abs().sub(self.limit).abs() < 1e-9 else x + 1
    """
    lab.file("net.py", source)
    models = [{"model": f"net.py:Clipped({n})", "inputs": "float32[2,3]"} for n in (0, 411.25)]
    report = tslint.lint(dynamic=True, models=models, save="dist", probes=8)
    assert [each.status for each in report.findings if each.fails_run] == ["confirmed"]
    assert [each.verdict for each in report.models] == ["faulty", "ready"]
    assert not Path("dist").exists()


def test_a_live_model_is_held_back_unless_its_finding_is_unselected(lab):
    model = lab.load(lab.file("net.py", RARE)).Rare()
    options = {"save": "dist", "probes": 1, "cache": False}
    assert tslint.check(model, torch.ones(2, 3), **options).exit_code == 1
    assert not Path("dist").exists()
    assert tslint.check(model, torch.ones(2, 3), ignore=["TSL303"], **options).exit_code == 0
    assert "Rare.pt" in contents()


def test_a_file_from_a_mistaken_call_is_not_saved(lab):
    pytest.importorskip("onnxruntime")
    options = "dynamo=False, input_names=['x'], dynamic_axes={'image': [0]}"
    call = f"torch.onnx.export(Sound().eval(), (torch.ones(1, 3, 8, 8),), 'a.onnx', {options})"
    lab.file("ship.py", f"SOUND\n{call}")
    (result,) = tslint.lint(dynamic=True, run="ship.py", save="dist", probes=1).models
    assert (result.verdict, result.artifact) == ("faulty", lab.folder / "a.onnx")
    assert not Path("dist").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_the_folder_as_it_was(lab, tmp_path, name):
    lab.file("net.py", STALLING.replace("ACTION", "time.sleep(60)"))
    lab.file("dist/mine.txt"), lab.file("stall"), (temporary := tmp_path / "temporary").mkdir()
    before, command = contents(), [sys.executable, "-m", "tslint", *FLAGS, "--save=dist"]
    environment = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as running:
        while running.poll() is None and not Path("stalled").exists():
            time.sleep(0.05)
        running.send_signal(getattr(signal, name))
    assert Path("stalled").exists() and contents() == before
    assert not list(temporary.glob("tslint-*"))


def test_a_crash_leaves_the_earlier_files(lab, folder):
    crash = "os.kill(os.getppid(), 9); os._exit(1)"  # Of the child that was saving.
    lab.file("net.py", STALLING.replace("ACTION", crash))
    assert folder.run(*FLAGS, "--save=dist").code == 0
    before, _ = contents(), lab.file("stall")
    assert folder.run(*FLAGS, "--save=dist", "--seed=1").code == 2
    assert Path("stalled").exists() and contents() == before


@pytest.mark.parametrize("trouble", ["Ctrl-C", "a full disk"])
def test_trouble_amid_the_copying_leaves_no_partial_file(lab, monkeypatch, trouble):
    model, copy = lab.load(lab.file("net.py", "SOUND")).Sound(), shutil.copyfile

    def troubled(source, place):
        copy(source, place)
        if trouble == "Ctrl-C":
            signal.raise_signal(signal.SIGINT)
            return place
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shutil, "copyfile", troubled)
    if trouble == "Ctrl-C":
        with pytest.raises(KeyboardInterrupt):
            tslint.check(model, IMAGE, save="dist", probes=1)
        assert sorted(contents()) == ["Sound.pt", "Sound.pt.json", "export_Sound_trace.py"]
    else:
        (error,) = tslint.check(model, IMAGE, save="dist", probes=1).errors
        assert "No space left" in error and contents() == {}


def test_an_earlier_releases_record_vouches_for_its_files(lab):
    path = lab.file("net.py", "SOUND")
    old = {"Sound.pt": b"model", "Sound.pt.example": b"real", "export_Sound_trace.py": b"script"}
    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in old.items()}
    record = {
        "model": f"{path}:Sound",
        "tslint": "0.2.0",
        "target": "trace",
        "versions": {"python": "3.11.7", "torch": "2.13.0+cpu"},
        "file": "Sound.pt",
        "sha256": hashes["Sound.pt"],
        "recipe": "export_Sound_trace.py",
        "untrained": True,
        "inputs": [{"name": "x", "dtype": "float32", "shape": [2, 3, 8, 8]}],
        "outputs": [{"name": "output", "dtype": "float32", "shape": [2, 4]}],
        "valid_for": {"dims": {}, "conditions": []},
        "inputs_tried": [["float32[2,3,8,8]"]],
        "largest_error": 0.0,
        "largest_relative_error": 0.0,
        "device": "cpu",
        "files": hashes,
        "contents_sha256": "0" * 64,
    }
    Path("dist").mkdir()
    for name, data in {**old, "Sound.pt.json": json.dumps(record).encode()}.items():
        Path("dist", name).write_bytes(data)
    models = [{"model": f"{path}:Sound", "inputs": "float32[2,3,8,8]"}]
    assert tslint.lint(dynamic=True, models=models, save="dist", probes=1).exit_code == 0
    assert sorted(contents()) == ["Sound.pt", "Sound.pt.json", "export_Sound_trace.py"]
    new = json.loads(contents()["Sound.pt.json"])
    assert new.keys() >= record.keys() and new["model"] == "net.py:Sound"

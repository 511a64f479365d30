"""With no target given, the targets are the exporters that the project's own code calls."""

import json
from pathlib import Path
from textwrap import dedent

import pytest

import tslint

ONNX = "import torch\ntorch.onnx.export(m, x)\n"
TRACE = "import torch\ntorch.jit.trace(m, x)\n"


def project(folder, calls):
    folder.write("pyproject.toml")
    folder.model("net.py", "return x * int(x.shape[0])")
    folder.write("ship.py", "import torch\n" + dedent(calls))


def targets(*paths, **options):
    return list(tslint.lint(*paths, **options).targets)


@pytest.mark.parametrize(
    ("calls", "wanted"),
    [
        ("torch.onnx.export(m, x)", ["onnx"]),
        ("from torch.export import export as e\ne(m, x)\ntorch.jit.trace(m)", ["trace", "export"]),
        ("import torch.jit as j\ndef f(): pass\nj.script(f)\nj.trace_module(m)", ["trace"]),
        ("from torch import jit\njit.script(m)  # torch.onnx.export(m)", ["script"]),
        ("from torch import onnx\ndef ship(m): onnx.export(m, x)", ["onnx"]),
        ("from torch.onnx import *\nexport(m, x)", ["onnx"]),
        ("ship = partial(torch.onnx.export, opset_version=18)", ["onnx"]),
        ("torch.jit._script.script(m)", ["script"]),
        ("torch.onnx._export(m, x)", ["onnx"]),
        ("if not found:\n    torch = None\ntorch.onnx.export(m, x)", ["onnx"]),
        ("from ops import mish\nmish = torch.jit.script(mish)", ["trace"]),
        ("def fast(fn): return torch.jit.script(fn)", ["trace"]),
        ("def fast(it): return torch.jit.script(it)\n@fast\ndef g(x): return x", ["trace"]),
        ("def act(): return torch.jit.script(torch.nn.GELU())", ["trace"]),
        ("def ship(model): return torch.jit.script(model)", ["script"]),
        ("import openvino as ov\nov.convert_model('saved.pb')", ["trace"]),
        ("from torch import export\nexport.export(m, x)", ["export"]),
        ("from torch import export as e\ne.export(m, x)", ["export"]),
        ("import openvino as ov\nov.convert_model(m)", ["openvino"]),
        ("from other import export\nexport(m)", ["trace"]),
        ("from torch.onnx import export", ["trace"]),
        ("from torch.onnx import export\ndef f(export): export(m)", ["trace"]),
        ("from ops import gelu\nfast = torch.jit.script(gelu)", ["trace"]),
        ("from net import model\ntorch.jit.script(model).save('a.pt')", ["script"]),
        ("@torch.jit.script\ndef f(x): return x\ntorch.onnx.export(m, x)", ["onnx"]),
    ],
)
def test_they_are_the_exporters_that_the_project_calls(folder, calls, wanted):
    project(folder, calls)
    assert targets("net.py") == targets(".") == wanted
    assert targets("net.py", target="executorch") == ["executorch"]
    folder.write("tslint.toml", 'target = "executorch"')
    assert targets("net.py") == ["executorch"]
    assert targets("net.py", target="auto") == wanted


def test_they_do_not_depend_on_the_files_named_or_the_working_directory(folder, monkeypatch):
    folder.write(".git/HEAD")
    folder.write(".gitignore", "scratch/")
    folder.model("models/net.py")
    cell = {"cell_type": "code", "source": ONNX}
    folder.write("notes/ship.ipynb", json.dumps({"nbformat": 4, "cells": [cell]}))
    folder.write("scratch/try.py", TRACE)
    folder.write(".venv/lib/torch/jit.py", TRACE)
    for named in (".", "models", "models/net.py", "scratch/try.py"):
        assert targets(named) == ["onnx"], named
    for place in (folder.path / "models", folder.path.parent, Path(folder.path.anchor)):
        monkeypatch.chdir(place)
        assert targets(folder.path / "models/net.py", cache=False) == ["onnx"], place


def test_a_folder_with_settings_is_a_project_of_its_own(folder):
    project(folder, ONNX)
    folder.write("old/tslint.toml")
    folder.write("old/ship.py", TRACE)
    folder.write("broken/tslint.toml", "target =")
    assert (targets("net.py"), targets("old")) == (["onnx"], ["trace"])


def test_a_package_within_a_repository_agrees_with_the_hook_at_its_top(folder, monkeypatch):
    folder.write(".git/HEAD")
    for name, calls in (("a", ONNX), ("b", TRACE)):
        folder.write(f"{name}/pyproject.toml")
        folder.write(f"{name}/ship.py", calls)
    assert targets("b/ship.py") == ["trace", "onnx"]
    monkeypatch.chdir(folder.path / "b")
    assert targets("ship.py") == ["trace", "onnx"]
    folder.write("b/pyproject.toml", "[tool.tslint]")
    assert targets("ship.py") == ["trace"]


def test_repositories_side_by_side_each_keep_their_own(folder):
    for name, calls in (("old", TRACE), ("new", ONNX)):
        folder.write(f"{name}/.git/HEAD")
        folder.write(f"{name}/ship.py", calls)
        folder.model(f"{name}/net.py", "return x.to(x.device).median(1).values")
    apart = [*folder.found("new"), *folder.found("old")]
    assert folder.found() == apart == ["new/net.py:7 TSL821", "old/net.py:7 TSL403"]


def test_they_follow_each_edit_despite_the_cache(folder):
    project(folder, "torch.export.export(m, x)")
    assert targets("net.py") == targets("net.py") == ["export"]
    ship = folder.write("ship.py", ONNX)
    assert targets("net.py") == ["onnx"]
    ship.unlink()
    assert targets("net.py") == ["trace"]


def test_a_second_caller_counts_once_the_first_is_gone(folder):
    project(folder, ONNX)
    folder.write("ship_again.py", ONNX)
    assert targets("net.py") == ["onnx"]
    folder.write("ship.py", TRACE)
    assert targets("net.py") == ["trace", "onnx"]
    folder.write("ship_again.py")
    assert targets("net.py") == ["trace"]


def test_a_file_that_cannot_be_read_takes_no_part(folder):
    project(folder, ONNX)
    folder.write("half.py", TRACE + "def (")
    folder.write("binary.py", TRACE.encode() + b"\0")
    (folder.path / "gone.py").symlink_to("nowhere")
    assert targets("net.py") == ["onnx"]


def test_the_legacy_exporter_is_followed(folder):
    project(folder, "torch.onnx.export(m, x, dynamo=False)")
    folder.model("net.py", "return x.reshape(divmod(x.shape[0], 2)[0], -1) * float(x.shape[1])")
    legacy = folder.json("--target", "onnx", "--onnx-legacy")["findings"]
    assert folder.json()["findings"] == legacy
    assert legacy != folder.json("--target", "onnx")["findings"]


def test_auto_says_when_it_finds_nothing_and_stands_alone(folder):
    project(folder, "")
    assert "found no call" in folder.run("--target", "auto").out
    assert "found no call" not in folder.run().out
    assert "alone" in folder.run("--target", "auto,onnx").err

"""The command on a machine with a GPU: a real one where there is one, and else the stand-in.

A scenario's docstring holds its `Command` for `tslint --dynamic`, in which FILE stands for the
scenario. It may name the packages that it `Needs`, and arguments for Python to run as `Setup`. A
TOML file of the same name holds its settings. Exactly the lines that end with a code get a
confirmed error, and the classes with no such line are ready.
"""

import ast
import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from itertools import filterfalse
from pathlib import Path

import pytest
import torch
import torchscript

SCENARIOS = sorted(Path(__file__).with_name("scenarios").glob("*.py"))


def words(path, field):
    found = re.search(rf"^{field}: (.*)", path.read_text(), re.MULTILINE)
    return found[1].replace("FILE", path.name).split() if found else []


def case(path):
    is_slow = "openvino" in words(path, "Needs")
    return pytest.param(path, id=path.stem, marks=[pytest.mark.runtimes] * is_slow)


@pytest.fixture
def gpu_env(request):
    is_there = torch.cuda.device_count() > 0
    return dict(os.environ) if is_there else request.getfixturevalue("stand_in_env")


@pytest.mark.gpu
@pytest.mark.parametrize("path", list(map(case, SCENARIOS)))
def test_scenario(folder, gpu_env, path):
    for package in filterfalse(find_spec, words(path, "Needs")):
        pytest.skip(f"needs {package}")
    command = words(path, "Command")
    source = torchscript.runnable(path.read_text())
    folder.write(path.name, source)
    if (settings := path.with_suffix(".toml")).exists():
        folder.write("tslint.toml", settings.read_text())

    def python(*arguments):
        line = [sys.executable, *arguments]
        return subprocess.run(line, env=gpu_env, capture_output=True, text=True)

    if arguments := words(path, "Setup"):
        assert (done := python(*arguments)).returncode == 0, done.stderr
    done = python("-m", "tslint", "--dynamic", "--output-format=json", path.name, *command)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert report["errors"] == []

    lines = enumerate(source.splitlines(), 1)
    marks = {(n, code) for n, line in lines for code in re.findall(r"# (TSL\d+)$", line)}
    confirmed = [f for f in report["findings"] if f["status"] == "confirmed"]
    errors = {(f["line"], f["code"]) for f in confirmed if f["severity"] == "error"}
    assert errors == marks, done.stdout
    classes = [node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
    wanted = {
        (
            each.name,
            "faulty" if any(each.lineno < n <= each.end_lineno for n, _ in marks) else "ready",
        )
        for each in classes
    }
    models = report["models"]
    assert {(re.search(r":(\w+)", m["name"])[1], m["verdict"]) for m in models} == wanted, models
    assert done.returncode == bool(marks), done.stdout
    if "--save" in command:
        assert all(Path(m[key]).is_file() for m in models for key in ("artifact", "recipe"))


def test_a_program_from_a_gpu_is_no_fault_on_a_machine_without_one(folder, stand_in_env):
    folder.write("net.py", "import torch\ndef build():\n    return torch.nn.Linear(2, 2)\n")
    export = "torch.export.export(net.build().cuda(), (torch.ones(2, 2).cuda(),))"
    script = f"import net, torch; torch.export.save({export}, 'net.pt2')"
    subprocess.run([sys.executable, "-c", script], env=stand_in_env, check=True)
    flags = ["--model", "net.py:build", "--input", "float32[2,2]", "--artifact", "net.pt2"]
    command = [sys.executable, "-m", "tslint", "--dynamic", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "move_to_device_pass" in done.stdout, done.stdout

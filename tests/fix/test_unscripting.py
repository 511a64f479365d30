"""The fixes for TSL004 leave code that torch 2.16 runs, with the results that TorchScript gave."""

import json
import pkgutil
import re
from textwrap import dedent

import pytest
import torch
import torchscript

from tslint.rules.rewrites.tensor_arithmetic import OPERATORS

pytestmark = pytest.mark.filterwarnings("ignore")

NEWEST = ("--torch-version", "2.16")
HEAD = "from typing import List\nimport torch\nfrom torch import nn\n"
MODEL = """
class Net(nn.Module):
    def forward(self, x):
        return helper(x)
"""
SAFE = {
    "decorator": "@torch.jit.script\ndef helper(x):\n    return x * x.sigmoid()",
    "comment": "@torch.jit.script  # fused\ndef helper(x: torch.Tensor, flag: bool = True):\n"
    "    return torch.tanh(x) if flag else x",
    "spaces": "@torch.jit.script  # fused \ndef helper(x): \n    return x + 1",
    "gate": """
        import math
        import torch.nn.functional as F
        @torch.jit.script
        def helper(x):
            "Gates one half by the other."
            a, b = x.view(x.size(0), -1).chunk(2, dim=1)
            a = 0.5 * a * (1 + torch.erf(a / math.sqrt(2.0)))
            return torch.cat([F.softplus(a[:, :1]), torch.max(a, b).to(x.dtype)], 1)
    """,
    "import": "from torch.jit import script\n@script\ndef helper(x):\n    return x + 1",
    "two imports": "from torch.jit import Final, script as s\n@s\ndef helper(x):\n    return x + 1",
    "rebound": "def helper(x):\n    return x + 1\nhelper = torch.jit.script(helper)",
    "renamed": "def slow(x):\n    return x + 1\nhelper = torch.jit.script(slow)",
    "static": "class Ops:\n    @staticmethod\n    @torch.jit.script\n    def f(x):\n"
    "        return x + 1\nhelper = Ops.f",
    "interface": "@torch.jit.interface\nclass Step(nn.Module):\n"
    "    def forward(self, x: torch.Tensor) -> torch.Tensor:\n        pass\nhelper = torch.neg",
    "fork": "def helper(x):\n    future = torch.jit.fork(torch.add, x, 1, alpha=2)\n"
    "    return x * torch.jit.wait(future)",
    "nested fork": "def helper(x):\n"
    "    return torch.jit.wait(torch.jit.fork(lambda a: a + 1, x)) * 2",
    "list of forks": """
        def helper(x):
            futures: List[torch.jit.Future[torch.Tensor]] = []
            for f in (torch.sin, torch.cos):
                futures.append(torch.jit.fork(f, x))
            return sum([torch.jit.wait(each) for each in futures]) + futures[0].wait()
    """,
}
UNSAFE = {
    "number": "@torch.jit.script\ndef scaled(x, by: float):\n    return x * by\n"
    "def helper(x):\n    return scaled(x, 2)",
    "result": "@torch.jit.script\ndef count(x) -> int:\n    return (x > 0).sum()\n"
    "def helper(x):\n    return x * count(x)",
    "asks": "@torch.jit.script\ndef helper(x):\n"
    "    return x + x if torch.jit.is_scripting() else 2 * x",
    "passed on": "import functools\ndef slow(x):\n    return x + 1\nfast = torch.jit.script(slow)\n"
    "helper = functools.partial(fast)",
    "class": "@torch.jit.script\nclass Box:\n    def __init__(self, x):\n        self.x = x\n"
    "def helper(x):\n    return Box(x).x",
    "layer": """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.fc = torch.jit.script(nn.Linear(4, 2))
            def forward(self, x):
                return self.fc(x)
    """,
    "module": """
        from torch.jit import ScriptModule, script_method
        class Base(ScriptModule):
            __constants__ = ["gain"]
            def __init__(self):
                ScriptModule.__init__(self)
                self.fc, self.gain = nn.Linear(4, 2), 3
                self.shift = torch.jit.Attribute(0.5, float)
            @script_method
            def step(self, x):
                return self.fc(x) * self.gain + self.shift
        class Net(Base):
            @script_method
            def forward(self, x):
                return self.step(x) + 1
    """,
}
UNFIXED = [
    "traced = torch.jit.trace(Net(), x)",
    "torch.jit.script(Net()).save('a.pt')",
    "model = torch.jit.script(Net())\nmodel.eval().save('a.pt')",
    "model = torch.jit.script(Net())\noptimize_for_mobile(model)",
    "def ship():\n    model = torch.jit.script(Net())\n    return model",
    "def test(model):\n    torch.jit.script(model)",
    "def test(model):\n    compiled = torch.jit.script(model)\n    assert compiled(x) == model(x)",
    "def f(x):\n    return x\ndef test_f(x):\n    assert torch.jit.script(f)(x) == f(x)",
    "@torch.jit.script\ndef f(x):\n    return x\nprint(f.graph)",
    "@torch.jit.script\ndef f(x):\n    return x\nprint(f.name)",
    "def f(x):\n    return x\nclass A:\n    act = torch.jit.script(f) if FAST else None",
    "@torch.jit.script\ndef act(x):\n    return x\nclass A:\n    act = act",
    "class A:\n    @torch.jit.script\n    def f(x):\n        return x",
    "def start(x):\n    return torch.jit.fork(f, x)\ndef finish(y):\n    return torch.jit.wait(y)",
    "def f(x):\n    y = torch.jit.fork(g, x)\n    y.then(h)\n    return torch.jit.wait(y)",
    "def f(x, z):\n    y = torch.jit.fork(g, x)\n    return torch.jit.wait(y), torch.jit.wait(z)",
    "def f(x, y):\n    if x:\n        y = torch.jit.fork(g, x)\n    return torch.jit.wait(y)",
    "class A(torch.jit.ScriptModule):\n    def __init__(self):\n        self.define('')\n"
    "    @torch.jit.script_method\n    def f(self): pass",
]


def source_of(code):
    code = dedent(code).strip("\n") + "\n"
    return HEAD + code + ("" if "class Net" in code else MODEL)


def results(lab, name, source):
    path = lab.folder.parent / f"{name}.py"
    path.write_text(source)
    torch.manual_seed(0)
    model = lab.load(path).Net()
    return model(torch.linspace(-1, 1, 12).view(3, 4)), model.state_dict()


def with_private_names(source):
    """As `runnable`, for these imports of several names."""
    source = re.sub(r"(?m)^from torch.jit import (.*script.*)", _split_import, source)
    return torchscript.runnable(source).replace("jit.interface", "jit._script.interface")


def _split_import(found):
    homes = {name: "._script" * name.startswith("script") for name in found[1].split(", ")}
    return "\n".join(f"from torch.jit{home} import {name}" for name, home in homes.items())


@pytest.mark.parametrize("target", ["trace", "onnx"])
@pytest.mark.parametrize("name", [*SAFE, *UNSAFE])
def test_a_fix_keeps_the_results_and_leaves_no_removed_name(folder, lab, name, target):
    source = source_of({**SAFE, **UNSAFE}[name])
    path, flags = (
        folder.write("net.py", source),
        (*NEWEST, "--target", target, "--select", "TSL004"),
    )
    assert folder.run(*flags, "--fix").code == (name in UNSAFE)
    assert folder.run(*flags, "--fix", "--unsafe-fixes").code == 0
    before = results(lab, "before", with_private_names(source))
    torch.testing.assert_close(results(lab, "after", path.read_text()), before)
    assert ("# fused" in path.read_text()) == ("# fused" in source)


@pytest.mark.parametrize(
    "body",
    [
        "return x + 1 if x.size() == [3, 4] else x",
        "return x.reshape(x.shape[:1] + [-1, 1])",
        "s = x.size()\n    s[-1] = 1\n    return torch.zeros(s)",
        "return x * 2 if x.dtype == 6 else x",
        "return x + 1 if isinstance(x.shape, list) else x",
        "return x.long() * 2 ** x.size(0)",
        "return x.long() * max(x.size(0), 1.5)",
        "return (x + math.sqrt(x.size(0) - 4)).isnan()",
        "return x + torch.floor(x.size(0) / 2)",
        "return torch.cat(x.chunk(2) + [x])",
        "return x * x.softplus().tanh()",
        "d = {'a': x}\n    return d[d.keys()[0]]",
    ],
)
def test_a_fix_is_unsafe_where_python_reads_the_body_otherwise(folder, lab, body):
    source = source_of(f"import math\n@torch.jit.script\ndef helper(x):\n    {body}")
    path, flags = folder.write("net.py", source), (*NEWEST, "--select", "TSL004", "--fix")
    assert folder.run(*flags).code == 1 and path.read_text() == source
    assert folder.run(*flags, "--unsafe-fixes").code == 0
    compiled = results(lab, "before", with_private_names(source))
    with pytest.raises((AssertionError, AttributeError, TypeError, ValueError)):
        torch.testing.assert_close(results(lab, "after", path.read_text()), compiled)


def test_python_has_each_operator_that_a_safe_fix_allows():
    assert all(callable(pkgutil.resolve_name(name)) for name in OPERATORS)


@pytest.mark.parametrize("code", UNFIXED)
def test_what_needs_torchscript_itself_gets_no_fix(folder, code):
    folder.write("net.py", HEAD + code)
    findings = folder.json(*NEWEST, "--select", "TSL004")["findings"]
    assert findings and not any(each["fix"] for each in findings)


BRANCHING = source_of(
    "@torch.jit.script\ndef helper(x):\n    if x.sum() > 0:\n        x = x.t()\n    return x"
)


def test_a_traced_helper_keeps_its_branches(folder, lab):
    path = folder.write("net.py", BRANCHING)
    assert folder.run(*NEWEST, "--fix").code == 0
    traced = torchscript.trace(lab.load(path).Net(), torch.ones(2, 3))
    assert traced(-torch.ones(2, 3)).shape == (2, 3)


def test_code_that_cannot_run_is_fixed_whatever_that_uncovers(folder):
    folder.write("net.py", BRANCHING)
    assert folder.found(*NEWEST, "--target", "onnx", "--fix") == ["net.py:5 TSL303"]


def test_where_torch_still_has_the_name_no_fix_is_safe(folder):
    path = folder.write("net.py", source := source_of(SAFE["decorator"]))
    assert folder.run("--fix").code == 0 and path.read_text() == source
    folder.run("--fix", "--unsafe-fixes", "--target", "onnx")
    assert "jit" not in path.read_text()


@pytest.mark.parametrize(("otherwise", "is_fixed"), [("2 * x", True), ("3 * x", False)])
def test_a_run_holds_the_fix_to_what_torchscript_computed(folder, otherwise, is_fixed):
    path = folder.write("net.py", source_of(UNSAFE["asks"].replace("2 * x", otherwise)))
    model = ("--model", "net.py:Net", "--input", "float32[batch,4]", "--probes", "2")
    outcome = folder.run(*NEWEST, "--dynamic", "--fix", "--unsafe-fixes", "--target=export", *model)
    assert ("jit.script" not in path.read_text()) == is_fixed
    assert ("it changes the eager result" in outcome.out) != is_fixed
    assert "Proven" not in outcome.out  # No export showed a fault, or its cure.
    assert ("Not proven: the fixes of TSL004" in outcome.out) == is_fixed


def test_a_notebook_is_fixed_to_the_end_of_a_cell(folder):
    cells = ["import torch\ndef f(x):\n    return x\nf = torch.jit.script(f)", "f(1)"]
    cells = [{"cell_type": "code", "source": text} for text in cells]
    path = folder.write("net.ipynb", json.dumps({"nbformat": 4, "cells": cells}))
    assert folder.run(*NEWEST, "--target", "onnx", "--fix").code == 0
    assert "jit" not in path.read_text() and "f(1)" in path.read_text()

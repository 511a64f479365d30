"""The harness of the dynamic pass: writes a model, then examines it here or in the sandbox."""

import importlib.util
import re
import sys
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from textwrap import dedent, indent

import pytest
import torch
import torchscript

from tslint.core.report import Report
from tslint.core.settings import ModelSettings, Settings
from tslint.dynamic import check_models
from tslint.dynamic.examining.examine import examine
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.scheduling.reconcile import reconcile
from tslint.static import lint_files

IMPORTS = "import torch\nfrom torch import nn\n"
MORE_IMPORTS = """\
import math, random
from dataclasses import dataclass
from typing import NamedTuple
import numpy as np
import torch.nn.functional as F
"""
SOUND = """
class Sound(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.conv = nn.Conv2d(3, width, 3)

    def forward(self, x):
        return self.conv(x).mean((2, 3))
"""
FROZEN = """
class Frozen(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 1)

    def forward(self, x):
        return self.conv(x).sum(3) / int(x.shape[3])
"""
SHAPES = ((2, 4, 8), (3, 4, 12))
NUMBERS = count()


def method_body(text):
    return indent(dedent(text).strip("\n"), " " * 8) + "\n"


@dataclass
class Checked:
    report: Report
    marks: set[tuple[int, str]]

    @property
    def verdict(self):
        (verdict,) = {model.verdict for model in self.report.models}
        return verdict

    @property
    def model(self):
        (model,) = self.report.models
        return model

    @property
    def finding(self):
        (finding,) = self.report.findings
        return finding

    def as_marked(self):
        """Exactly the lines that end with a code have a finding, and it has that code."""
        assert sorted((f.span.line, f.code) for f in self.report.findings) == sorted(self.marks)
        faulty = any(code != "TSL804" for _, code in self.marks)
        assert self.verdict == ("faulty" if faulty else "ready"), self.report.models
        return self


@dataclass
class Lab:
    """A folder of models, which is also the working directory."""

    folder: Path
    monkeypatch: pytest.MonkeyPatch
    path: Path = field(init=False)
    """The file that was loaded last."""

    def file(self, name, text=""):
        """Each gets the usual imports, and `SOUND` or `FROZEN` on request."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = dedent(text).replace("SOUND", SOUND).replace("FROZEN", FROZEN)
        path.write_text(IMPORTS + torchscript.runnable(text))
        return path

    def load(self, path):
        spec = importlib.util.spec_from_file_location(path.stem, path)
        self.path, self.module = path, importlib.util.module_from_spec(spec)
        self.monkeypatch.setitem(sys.modules, path.stem, self.module)
        exec(compile(path.read_text(), path, "exec"), vars(self.module))
        return self.module

    def write(self, forward, init="pass", signature="x", more=""):
        """Loads a class `Net` with this body of `forward`, and gives it."""
        head = "class Net(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        body = f"{method_body(init)}    def forward(self, {signature}):\n{method_body(forward)}"
        return self.load(self.file("net.py", MORE_IMPORTS + head + body + dedent(more))).Net

    def line(self, span):
        return self.path.read_text().splitlines()[span.line - 1].strip()

    def settings(self, **options):
        return Settings(self.folder, **{"cache": False, "jobs": 1, **options})

    # In this process.

    def subject(self, *examples, build=None, name="net", **fields):
        """An example is a shape, a list of arguments or an `Example`."""
        torch.manual_seed(0)
        given = [[torch.randn(e)] if isinstance(e, tuple) else e for e in examples]
        given = [Example(tuple(e)) if isinstance(e, list) else e for e in given]
        return Subject(name, build or self.module.Net, tuple(given), **fields)

    def outcome(self, *examples, settings=None, **fields):
        subject = self.subject(*examples, **fields)
        (outcome,) = examine(subject, self.settings(**settings or {})).outcomes
        return outcome

    def report(self, *subjects, static=None, **options):
        """Both passes, unless `static` stands for the first."""
        settings = self.settings(**options)
        static = static or lint_files([self.path], settings)
        return reconcile(
            static, [examine(s, settings, static.findings) for s in subjects], settings
        )

    def check(self, source, *targets, shapes=SHAPES, subject=None, suspects=None, **options):
        """`source` defines `Model`, or is the body of its `forward(self, x)`."""
        source = dedent(source).strip("\n") + "\n"
        if "class Model" not in source:
            source = "class Model(nn.Module):\n    def forward(self, x):\n" + method_body(source)
        module = self.load(self.file(f"exported_{next(NUMBERS)}.py", MORE_IMPORTS + source))
        fields = dict(subject or {})
        examples = fields.pop("examples", shapes)
        model = self.subject(*examples, build=module.Model, name="model", **fields)
        static = Report(findings=tuple(suspects(self.path)) if suspects else ())
        report = self.report(model, static=static, targets=targets, **{"probes": 0, **options})
        lines = enumerate(self.path.read_text().splitlines(), 1)
        marks = {(n, code) for n, line in lines for code in re.findall(r"# (TSL\d+)", line)}
        return Checked(report, marks)

    # In the sandbox, as the command does.

    def model(self, model, *inputs, **more):
        return ModelSettings(model, self.folder, inputs, **more)

    def run(self, *models, **options):
        settings = self.settings(**{"dynamic": True, "models": models, **options})
        return check_models(lint_files(sorted(self.folder.rglob("*.py")), settings), settings)

    def results(self, *models, **options):
        report = self.run(*models, **options)
        assert not report.errors
        return {model.name: model for model in report.models}

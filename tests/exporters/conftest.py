"""Examines a model written in the test, in this process, with the real exporters."""

import importlib.util
import re
import sys
from dataclasses import dataclass
from itertools import count
from textwrap import dedent, indent

import pytest
import torch

from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.dynamic.examine import examine
from tslint.dynamic.reconcile import reconcile
from tslint.dynamic.subject import Example, Subject

HEAD = """\
import math, random
from dataclasses import dataclass
from typing import NamedTuple
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
"""
SHAPES = ((2, 4, 8), (3, 4, 12))
NUMBERS = count()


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


@pytest.fixture
def check(tmp_path, monkeypatch):
    def run(source, *targets, shapes=SHAPES, subject=None, suspects=None, **settings):
        """`source` defines `Model`, or is the body of its `forward(self, x)`."""
        source = dedent(source).strip("\n")
        if "class Model" not in source:
            source = "class Model(nn.Module):\n    def forward(self, x):\n" + indent(
                source, " " * 8
            )
        path = tmp_path.resolve() / f"exported_{next(NUMBERS)}.py"
        path.write_text(HEAD + source + "\n")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, path.stem, module)
        spec.loader.exec_module(module)

        values = torch.Generator().manual_seed(0)
        examples = tuple(Example((torch.randn(shape, generator=values),)) for shape in shapes)
        chosen = Settings(tmp_path, targets=targets, **{"probes": 0, **settings})
        model = Subject("model", module.Model, **{"examples": examples, **(subject or {})})
        static = Report(findings=tuple(suspects(path)) if suspects else ())
        report = reconcile(static, [examine(model, chosen, static.findings)], chosen)
        lines = enumerate(path.read_text().splitlines(), 1)
        marks = {(n, code) for n, line in lines for code in re.findall(r"# (TSL\d+)", line)}
        return Checked(report, marks)

    return run

"""Examines a model that a test writes, in the test's own process."""

import importlib.util
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent, indent

import pytest
import torch

from tslint.core.settings import Settings
from tslint.dynamic.examine import examine
from tslint.dynamic.reconcile import reconcile
from tslint.dynamic.subject import Example, Subject
from tslint.static import lint_files

HEAD = """\
import math
import torch
import torch.nn.functional as F
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
"""


@dataclass
class Lab:
    folder: Path
    monkeypatch: pytest.MonkeyPatch

    @property
    def path(self):
        return self.folder / "net.py"

    def write(self, forward, init="pass", signature="x", more=""):
        """Gives the class."""
        body = f"\n    def forward(self, {signature}):\n" + indent(dedent(forward).strip(), " " * 8)
        source = HEAD + indent(dedent(init).strip(), " " * 8) + body + "\n" + dedent(more)
        self.path.write_text(source)
        spec = importlib.util.spec_from_file_location("net", self.path)
        self.module = importlib.util.module_from_spec(spec)
        self.monkeypatch.setitem(sys.modules, "net", self.module)
        exec(compile(source, self.path, "exec"), vars(self.module))
        return self.module.Net

    def subject(self, *examples, build=None, name="net", **fields):
        """An example is a shape, a list of arguments or an `Example`."""
        torch.manual_seed(0)
        given = [[torch.randn(e)] if isinstance(e, tuple) else e for e in examples]
        given = [Example(tuple(e)) if isinstance(e, list) else e for e in given]
        return Subject(name, build or self.module.Net, tuple(given), **fields)

    def outcome(self, *examples, settings=None, **fields):
        subject = self.subject(*examples, **fields)
        (outcome,) = examine(subject, Settings(self.folder, **settings or {})).outcomes
        return outcome

    def report(self, *subjects, **options):
        """Both passes."""
        settings = Settings(self.folder, cache=False, jobs=1, **options)
        report = lint_files([self.path], settings)
        return reconcile(
            report, [examine(s, settings, report.findings) for s in subjects], settings
        )

    def line(self, span):
        return self.path.read_text().splitlines()[span.line - 1].strip()


@pytest.fixture
def lab(tmp_path, monkeypatch):
    return Lab(tmp_path.resolve(), monkeypatch)

"""Fixtures for the tests that run the command."""

import json
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent, indent

import pytest
import stand_in_gpu

from tslint.cli import main

# Some tests import a runtime themselves, before tslint has turned its telemetry off.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
# A run in the background ignores Ctrl-C, as would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

MODEL_HEAD = (
    "import torch\nfrom torch import nn\n\n\nclass Net(nn.Module):\n    def forward(self, x):\n"
)


@pytest.fixture(autouse=True)
def _plain_terminal(monkeypatch):
    for name in ("COLUMNS", "FORCE_COLOR", "NO_COLOR", "CI_PROJECT_DIR", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def _no_leftover_modules(tmp_path):
    """Many tests import a `net.py` of their own, in this process or in a fork of it."""
    before = set(sys.modules)
    yield
    for name in sys.modules.keys() - before:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        if str(file).startswith(str(tmp_path)):
            del sys.modules[name]


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@dataclass
class Folder:
    """The working directory of a test, in which tslint runs within the test's own process."""

    path: Path
    capture: pytest.CaptureFixture

    def write(self, name: str, content: str | bytes = "") -> Path:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return file

    @staticmethod
    def source(body: str = "return x.cuda()") -> str:
        """A model whose `forward` has this body, from line 7."""
        return MODEL_HEAD + indent(dedent(body).strip("\n"), " " * 8) + "\n"

    def model(self, name: str = "net.py", body: str = "return x.cuda()") -> Path:
        return self.write(name, self.source(body))

    def run(self, *arguments: str) -> Outcome:
        self.capture.readouterr()
        code = main(list(arguments))
        return Outcome(code, *self.capture.readouterr())

    def json(self, *arguments: str) -> dict:
        outcome = self.run("--output-format", "json", *arguments)
        assert outcome.out, outcome.err
        report = json.loads(outcome.out)
        assert report["errors"] == []
        return report

    def found(self, *arguments: str) -> list[str]:
        """Each error and warning, as `path:line code`."""
        findings = self.json(*arguments)["findings"]
        return [f"{f['path']}:{f['line']} {f['code']}" for f in findings if f["severity"] != "note"]

    def flagged(self, *arguments: str) -> list[str]:
        return sorted({each.rpartition(":")[0] for each in self.found(*arguments)})


@pytest.fixture
def folder(tmp_path, monkeypatch, capsys):
    path = tmp_path.resolve() / "project"
    path.mkdir(exist_ok=True)
    monkeypatch.chdir(path)
    return Folder(path, capsys)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    from lab import Lab  # It imports torch, which the static tests do without.

    path = tmp_path.resolve() / "project"
    path.mkdir(exist_ok=True)
    monkeypatch.chdir(path)
    return Lab(path, monkeypatch)


@pytest.fixture
def stand_in_env():
    """The environment of a subprocess that has the stand-in GPU."""
    try:
        return stand_in_gpu.environment()
    except stand_in_gpu.Unavailable as reason:
        pytest.skip(str(reason))

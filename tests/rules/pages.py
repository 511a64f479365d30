"""Reads the rule pages, and turns their examples into files. The format is in rules/README.md."""

import importlib.util
import re
import shlex
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from types import ModuleType

import pytest
import torchscript
from packaging.version import Version

FOLDER = Path(__file__).parents[2] / "rules"
TARGETS = ("trace", "script", "export", "onnx")
RUNTIMES = ("aoti", "executorch", "openvino")
"""An example makes a claim about these only if it names them."""
HEADINGS = ("What it finds", "Why it hurts", "Example", "Use instead", "Not reported")
OPTIONS = {"shapes", "warm", "program", "flags", "needs", "file", "audit", "before"}
SHAPES = "2x4x8x12,3x4x13x7,5x4x20x26"

PRELUDE = """\
import copy
import functools
import math
import random
import time
from dataclasses import dataclass
from typing import NamedTuple, Optional

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

"""

_BLOCK = re.compile(r"^## (.+?)$|^```(python|cpp)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_MARK = re.compile(r"(?:#|//|;) (TSL\d{3}): ([a-z, ]+)")
_ONLY_FOR = re.compile(r"\A(?:#|//) For ([a-z, ]+)")
_FIRST_METHOD = re.compile(r"^(?:@.*\n)*def \w+\(self\b", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    page: Path
    line: int
    heading: str
    code: str
    language: str
    options: dict[str, str]

    @property
    def rule(self) -> str:
        return self.page.name[:6]

    @property
    def id(self) -> str:
        return f"{self.rule}-line{self.line}"

    @property
    def is_bad(self) -> bool:
        return self.heading == "Example"

    @property
    def targets(self) -> tuple[str, ...]:
        """The exporters that the example makes a claim about."""
        named = _ONLY_FOR.match(self.code)
        return _names(named[1]) if named else TARGETS

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        text = self.options.get("shapes", SHAPES)
        return [tuple(map(int, shape.split("x"))) for shape in text.split(",")]

    @property
    def source(self) -> str:
        """A whole file: the usual imports, and a class around the methods that have none."""
        if self.language != "python" or self.code.startswith("# coding"):
            return self.code
        method = _FIRST_METHOD.search(self.code)
        if method is None:
            return PRELUDE + self.code
        helpers, methods = self.code[: method.start()], self.code[method.start() :]
        return f"{PRELUDE}{helpers}class Model(nn.Module):\n{textwrap.indent(methods, '    ')}"

    @property
    def marks(self) -> set[tuple[int, str, str]]:
        """The line of `source`, the code and the target of everything that must be reported."""
        return {
            (number, code, target)
            for number, line in enumerate(self.source.splitlines(), start=1)
            for code, targets in _MARK.findall(line)
            for target in _names(targets)
        }

    def write(self, folder: Path) -> Path:
        suffix = "py" if self.language == "python" else self.language
        path = folder / self.options.get("file", f"{self.id.replace('-', '_').lower()}.{suffix}")
        is_only_read = self.rule.startswith("TSL0") or self.rule in ("TSL911", "TSL913")
        path.write_text(self.source if is_only_read else torchscript.runnable(self.source), "utf-8")
        return path


def as_parameter(example: Example):
    marks = [pytest.mark.runtimes] * bool(set(example.targets) & set(RUNTIMES))
    if mended := example.options.get("before"):
        package, release = mended.split()
        is_mended = any(Version(d.version) >= Version(release) for d in distributions(name=package))
        marks.append(pytest.mark.skipif(is_mended, reason=f"{mended} has mended this fault"))
    return pytest.param(example, id=example.id, marks=marks)


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def all_pages() -> list[Path]:
    return sorted(FOLDER.glob("TSL*.md"))


def examples_of(page: Path) -> Iterator[Example]:
    text, heading = page.read_text(encoding="utf-8"), ""
    for found in _BLOCK.finditer(text):
        if found[1]:
            heading = found[1]
            continue
        options = dict(word.partition("=")[::2] for word in shlex.split(found[3]))
        line = text.count("\n", 0, found.start()) + 1
        yield Example(page, line, heading, found[4], found[2], options)


def load(path: Path) -> ModuleType:
    """Import a file afresh. TorchScript needs it on disk, and in `sys.modules`."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

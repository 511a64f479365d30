"""From one example, the trace target finds each idiom's fault at its line, and nothing else."""

import gc
import importlib
import re
import sys
import textwrap
import time
from pathlib import Path

import pytest
import torch

from tslint.core.settings import Settings
from tslint.dynamic.examining.examine import examine
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject, TensorSpec

PRELUDE = """\
import copy, functools, math, random, time
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

CALLS = 0

@functools.lru_cache
def ramp(length):
    return torch.arange(length)

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 4, 1)
        self.down = nn.Conv2d(4, 4, 3, stride=2, padding=1)
        self.up = nn.ConvTranspose2d(4, 4, 3, stride=2, padding=1)
        self.gru = nn.GRU(4, 4, batch_first=True)
        self.attention = nn.MultiheadAttention(4, 2)
        self.register_buffer("steps", torch.zeros(1))
        self.history, self.cache = [], None
        self.generator = np.random.default_rng(0)

    def forward(self, x):
        n, c, h, w = x.shape
"""
_, *SECTIONS = (Path(__file__).parent / "idioms.txt").read_text().split("\n== ")
IDIOMS = dict(section.split("\n", 1) for section in SECTIONS)
_LONE_SIZE = "2.10", "TSL104", "TSL603"
CODES_BEFORE = {
    "convolution padding from size": _LONE_SIZE,
    "adaptive pool to a size": _LONE_SIZE,
    "max pool over the length": _LONE_SIZE,
    "two silent faults and a loud one": _LONE_SIZE,
    "unpooling": ("2.10", "TSL603", ""),
    "deep copy": ("2.2", "TSL304", "TSL606"),
    "transposed convolution to a size": ("2.2", "TSL104", "TSL101"),
}
"""Before this release of torch the tracer behaves otherwise, and so the code is another or none."""


@pytest.mark.parametrize("name", IDIOMS)
def test_idiom(name, tmp_path, monkeypatch):
    path = tmp_path / "idiom.py"
    source = PRELUDE + textwrap.indent(IDIOMS[name], " " * 8) + "\n"
    if name in CODES_BEFORE and torch.__version__ < CODES_BEFORE[name][0]:
        source = source.replace(*CODES_BEFORE[name][1:])
    path.write_text(re.sub("  # .*", "", source))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "idiom", raising=False)
    model = importlib.import_module("idiom").Model
    example = Example((torch.randn(2, 4, 8, 8, generator=torch.Generator().manual_seed(0)),))
    subject = Subject(name, model, (example,), specs=(TensorSpec(fixed=(1,)),))

    (outcome,) = examine(subject, Settings(tmp_path, device="cuda")).outcomes

    wanted = {
        (number, code)
        for number, line in enumerate(source.splitlines(), 1)
        for code in re.findall(r"TSL\d+", line)
    }
    assert {(fault.span.line, fault.code) for fault in outcome.faults} == wanted, outcome.faults
    assert outcome.unchecked is None


def test_a_clock_read_by_the_collector_is_not_the_models(tmp_path, monkeypatch):
    monkeypatch.setitem(IDIOMS, "litter", "litter = [[] for _ in range(3000)]\n" + IDIOMS["clock"])
    gc.callbacks.append(lambda phase, details: time.perf_counter())
    try:
        test_idiom("litter", tmp_path, monkeypatch)
    finally:
        gc.callbacks.pop()

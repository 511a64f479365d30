"""Lints source whose faulty lines end in a comment with the expected codes."""

import re
from textwrap import dedent, indent

import pytest

IMPORTS = """\
import copy, itertools, logging, math, random, time, warnings
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
"""
LAYERS = """\
class Net(nn.Module):
    def __init__(self, option=None):
        super().__init__()
        self.option = option
        self.conv = nn.Conv2d(3, 8, 3)
        self.conv1d = nn.Conv1d(3, 8, 3)
        self.fc = nn.Linear(8, 8)
        self.embed = nn.Embedding(10, 8)
        self.rnn = nn.GRU(8, 8, batch_first=True)
        self.weight = nn.Parameter(torch.ones(8, 8))
        self.register_buffer("table", torch.ones(1, 64, 8))
        self.cache, self.count, self.history, self.off = None, 0, [], False

    def forward(self, x, y):
"""


@pytest.fixture
def marked(folder):
    """Asserts that exactly the marked lines of these files are reported."""

    def check(files, *arguments):
        expected = []
        for name, text in files.items():
            lines = folder.write(name, IMPORTS + dedent(text)).read_text().splitlines()
            for number, line in enumerate(lines, 1):
                codes = re.findall(r"TSL\d+", line.partition("#")[2])
                expected += [f"{name}:{number} {code}" for code in codes]
        assert sorted(folder.found("--no-cache", *arguments)) == sorted(expected)

    return check


@pytest.fixture
def forward(marked):
    """The same, for the body of a `forward(self, x, y)`."""
    return lambda body, *flags: marked(
        {"net.py": LAYERS + indent(dedent(body).strip("\n"), " " * 8) + "\n"}, *flags
    )

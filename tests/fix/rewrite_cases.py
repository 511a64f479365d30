"""Reads rewrites.txt, and runs a model before and after its fix. Uses no part of tslint."""

import re
import textwrap
from dataclasses import dataclass, is_dataclass
from pathlib import Path

import torch

from corpus import oracle
from corpus.files import load

ROOT = Path(__file__).parents[2]
SHAPES = [(2, 4, 8, 12), (3, 4, 13, 7), (1, 4, 20, 27), (2, 4, 9, 16)]
HEAD = """\
import copy
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


"""
METHODS = """\
def __init__(self, k=4, zoom=1.25, flag=False):
    super().__init__()
    self.k, self.zoom, self.flag = k, zoom, flag
    self.conv = nn.Conv2d(4, 4, 1)

def forward(self, x):
    b, c, h, w = x.shape
"""


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    code: str
    expected: tuple[str, ...] = ()

    @property
    def file(self):
        return "case_" + re.sub(r"\W+", "_", self.name) + ".py"

    @property
    def source(self):
        method = re.search(r"^def \w+\(self", self.code, re.MULTILINE)
        helpers, methods = "", METHODS + textwrap.indent(self.code, "    ")
        if method:
            helpers, methods = self.code[: method.start()], self.code[method.start() :]
        if "def __init__" not in methods:
            methods = METHODS.partition("def forward")[0] + methods
        return f"{HEAD}{helpers}class Model(nn.Module):\n{textwrap.indent(methods, '    ')}"


def entries(file="rewrites.txt"):
    text = Path(__file__).with_name(file).read_text()
    for block in re.split("^== ", text, flags=re.MULTILINE)[1:]:
        title, *lines = block.splitlines()
        code = "".join(f"{line}\n" for line in lines if not line.startswith("-> "))
        expected = tuple(line[3:] for line in lines if line.startswith("-> "))
        yield Entry(*title.split(": "), code, expected)


def batches(shapes=SHAPES, dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    return [
        (torch.randn(shape, generator=generator, dtype=dtype) + (-1) ** number,)
        for number, shape in enumerate([shapes[0], *shapes])
    ]


def behaviour(path, dtype=torch.float32, shapes=SHAPES):
    """The keys, then in train mode each call's outputs and gradients. One model takes all calls."""
    model = oracle.seeded(load(path).Model).to(dtype)
    seen = []
    for (x,) in batches(shapes, dtype):
        model.zero_grad()
        output = oracle.seeded(lambda x=x: model(x))
        output = vars(output) if is_dataclass(output) else output
        outputs = [torch.as_tensor(leaf) for leaf in oracle.tree_leaves(output)]
        if losses := [each.square().sum() for each in outputs if each.requires_grad]:
            sum(losses).backward()
        seen.append(([each.detach() for each in outputs], [p.grad for p in model.parameters()]))
    return list(model.state_dict()), seen


def assert_same(before, after, *, exactly):
    assert after[0] == before[0]
    tolerance = {"rtol": 0, "atol": 0} if exactly else {"rtol": 1e-4, "atol": 1e-5}
    torch.testing.assert_close(after[1], before[1], check_device=False, **tolerance)


def trace_fault(path):
    with torch.no_grad():
        fault, pinned, _ = oracle.observe(load(path).Model, batches())
    return fault or ("pinned" if pinned else None)

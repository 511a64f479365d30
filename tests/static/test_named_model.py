"""`--model` without `--dynamic` reports only what that model reaches."""

import pytest

PARTS = """
import torch
from torch import nn

class Head(nn.Module):
    def forward(self, x):
        return x / int(x.shape[0])

class Loss(nn.Module):
    def forward(self, x):
        return x.cuda()  # tslint: ignore[TSL401]

class Matcher(nn.Module):
    def forward(self, x):
        return x.cuda()
"""
NET = """
import torch
from torch import nn
from parts import Head, Matcher

raise SystemExit("nothing may run")

class Net(nn.Module):
    def __init__(self, exact=False):
        super().__init__()
        self.head, self.exact = Head(), exact

    def forward(self, x: torch.Tensor, mask=None):
        if self.exact:
            x = x.cuda()
        if mask is not None:
            x = x * float(mask.sum())
        return self.head(x) * int(x.shape[2])

    def encode(self, x):
        return x.cuda()

class Wrapper(nn.Module):
    def __init__(self, names):
        super().__init__()
        self.layers = nn.ModuleList(globals()[name]() for name in names)
        self.has_head = any(isinstance(layer, Head) for layer in self.layers)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x

def build():
    return Net(exact=True)
"""
HEAD, CUDA, MASK, SIDE = (
    "parts.py:7 TSL101",
    "net.py:15 TSL401",
    "net.py:17 TSL301",
    "net.py:18 TSL101",
)


@pytest.fixture
def project(folder):
    folder.write("parts.py", PARTS)
    folder.write("net.py", NET)
    return folder


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("net.py:Net --input float32[n,3,w]", [SIDE, HEAD]),
        ("net.py:Net --input float32[n,3,8]", [HEAD]),
        ("net.py:Net --input float32[2,3,8]", []),
        ("net.py:Net --input float32[2,3,8] --input mask=bool[2,8]", [MASK]),
        ("net:Net(True) --input float32[2,3,8]", [CUDA]),
        ("net.py:build --input float32[2,3,8]", [CUDA]),
        ("net.py:Net --method encode", ["net.py:21 TSL401"]),
    ],
)
def test_only_what_the_model_reaches_with_those_shapes(project, flags, expected):
    assert project.found("--model", *flags.split()) == expected


def test_parts_that_the_source_does_not_show_are_not_passed_over(project):
    assert project.found("--model", "net.py:Wrapper") == [HEAD]
    (remark,) = project.json("--model", "net.py:Wrapper")["remarks"]
    assert remark.startswith("not checked: parts") and "net.py:31" in remark


@pytest.mark.parametrize("model", ["net.py:Nett", "net.py:Net.exact", "missing.py:Net"])
def test_a_model_that_cannot_be_found_is_an_error(project, model):
    outcome = project.run("--model", model)
    assert outcome.code == 2 and model in outcome.err and "--dynamic" in outcome.err

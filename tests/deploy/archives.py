"""Exports small models from text, so that their lines are known."""

import itertools
import re
import textwrap
import warnings
import zipfile

import torch
import torchscript
from pages import load

_NUMBERS = itertools.count()
_HEADER = """\
import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
{layers}

    def forward(self, x):
{body}
"""
_LAYERS = "self.fc = nn.Linear(4, 4)"


def write_model(folder, body, layers=_LAYERS):
    body, layers = (textwrap.indent(textwrap.dedent(t).strip(), " " * 8) for t in (body, layers))
    path = folder / f"deployed_{next(_NUMBERS)}.py"
    path.write_text(torchscript.runnable(_HEADER.format(body=body, layers=layers)), "utf-8")
    return path


def export(source, target="trace", shape=(3, 4)):
    """Save the file's `Model` beside it."""
    torch.manual_seed(0)
    model, example = load(source).Model().eval(), torch.randn(shape)
    path = source.with_suffix(".pt2" if target == "export" else ".pt")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if target == "export":
            torch.export.save(torch.export.export(model, (example,)), path)
        elif target == "script":
            torchscript.script(model).save(path)
        else:
            torchscript.trace(model, example, check_trace=False).save(path)
    return path


def marked(source):
    """The line and code of each `# TSLnnn` comment."""
    lines = enumerate(source.read_text(encoding="utf-8").splitlines(), start=1)
    return {(n, code) for n, line in lines for code in re.findall(r"# (TSL\d+)", line)}


def rewritten(path, change):
    """A copy of an archive in which `change(name, data)` gives each member, or None to drop it."""
    copy = path.with_stem("changed")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            if (data := change(name, old.read(name))) is not None:
                new.writestr(name, data)
    return copy


def as_if_traced_on_cuda(path):
    """What a trace on a GPU holds. Both names have one length, so the debug offsets hold."""

    def change(name, data):
        return data.replace(b'device("cpu"), ', b'device("cuda"),') if name.endswith("py") else data

    return rewritten(path, change)

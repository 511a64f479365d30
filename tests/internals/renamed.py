"""Runs the dynamic pass as if torch had renamed each private name that the fence uses.

Torch's own use of the name must go on working, so it is the fence's spelling that is changed.
Run as a program, with a folder to work in, it prints the verdicts for each name as JSON.
"""

import ast
import json
import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path

import torch
from private_names import FENCE, private_uses

MODELS = """\
import torch

class Sound(torch.nn.Module):
    def forward(self, x):
        return x.cumsum(1)

class Faulty(torch.nn.Module):
    def forward(self, x):
        if x.shape[1] > 700:
            x = x * 2
        return x.cumsum(1)

class Refused(torch.nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            x = x * 2
        return x.median(1).values
"""
TARGETS = {
    "Sound": ("trace", "script", "export", "onnx"),
    "Faulty": ("trace", "export", "onnx"),
    "Refused": ("onnx",),
}


def names():
    """Each as `file.py:name`. Those of the converters' runtimes take too long to try here."""
    for path in sorted(FENCE.glob("*.py")):
        uses = private_uses(ast.parse(path.read_text(encoding="utf-8")))
        words = (re.findall(r"\b_\w+", name)[-1:] for _, name in uses)
        if path.name != "runtimes.py":
            yield from dict.fromkeys(f"{path.name}:{word}" for [word] in filter(None, words))


def verdicts(renamed, folder):
    file, _, name = renamed.partition(":")
    compiled = SourceFileLoader.get_code

    def get_code(loader, module):
        if Path(loader.path) != FENCE / file:
            return compiled(loader, module)
        text = re.sub(rf"\b{name}\b", f"{name}_renamed", Path(loader.path).read_text("utf-8"))
        return compile(text, loader.path, "exec")

    SourceFileLoader.get_code = get_code
    from tslint.core.settings import Settings

    try:
        from tslint.dynamic.examining.examine import examine
    except (AttributeError, ImportError):
        return "nothing runs"
    from tslint.dynamic.records.example import Example
    from tslint.dynamic.records.subject import Subject

    classes, found = vars(import_module("models")), {}
    examples = tuple(Example((torch.randn(2, length),)) for length in (8, 12))
    for model, targets in TARGETS.items():
        settings = Settings(folder, targets=targets, probes=8 if model == "Faulty" else 0)
        outcomes = examine(Subject(model, classes[model], examples), settings).outcomes
        found[model] = {each.target: each.verdict for each in outcomes}
    return found


def main(folder, *chosen):
    os.chdir(folder)
    sys.path.insert(0, folder)
    Path("models.py").write_text(MODELS, encoding="utf-8")
    torch.onnx.export(torch.nn.ReLU().eval(), (torch.ones(2),), verbose=False)  # Its imports.
    found = {}
    for name in chosen:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            found[name] = child.submit(verdicts, name, Path.cwd()).result()
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Makes one case: exports it with plain torch, and judges the file with the plain runtime."""

import contextlib
import io
import itertools
import logging
import runpy
import warnings
from dataclasses import dataclass
from pathlib import Path
from random import Random

import onnxruntime
import torch
from torch.jit._serialization import load
from torch.jit._trace import trace

from benchmarks.mutation import families
from benchmarks.mutation.faults import KINDS, Fault

TARGETS = {"onnx": "onnx", "export": "pt2", "trace": "pt"}
WRONG, RIGHT = 0.005, 0.0005
"""A file is wrong if a channel is off by this share of its largest value, and right below that."""
ATTEMPTS = 50
_BUILDS = itertools.count()


@dataclass
class Case:
    name: str
    kind: str
    target: str
    entry: str
    """Its table in the settings."""


def make(folder: Path, seed: int, number: int, is_sound: bool) -> Case | None:
    """Writes the case's model and file. Kinds and targets take turns, and the rest is random."""
    name = f"{'b' if is_sound else 'a'}{number:04}"
    kind = None if is_sound else KINDS[number % len(KINDS)]
    target = list(TARGETS)[(number % len(KINDS) + number // len(KINDS)) % len(TARGETS)]
    for attempt in range(ATTEMPTS):
        random = Random(f"{seed} {name} {attempt}")
        family = families.drawn(random)
        fault = kind(random, family) if kind else Fault({}, is_in_the_model=random.random() < 0.3)
        if fault is None:
            continue
        weights = random.randrange(1000)
        changed = family.source(weights, **fault.change)
        model = folder / f"{name}.py"
        model.write_text(changed if fault.is_in_the_model else family.source(weights))
        file = folder / f"{name}.{TARGETS[target]}"
        with _quiet():
            twin = _built(changed, folder / f"{name}.twin")
            run = _exported(twin, family, file, fault, is_legacy=random.random() < 0.7)
            errors = [
                _error(_built(model.read_text(), model), run, each)
                for each in _witnesses(family, fault, is_sound)
            ]
        if max(errors) < RIGHT if is_sound else max(errors) > WRONG:
            artifact = "" if fault.is_in_the_model else f'artifact = "{file.name}"\n'
            return Case(
                name, kind.__name__ if kind else "sound", target, _entry(name, family) + artifact
            )
    model.unlink()
    return None


@contextlib.contextmanager
def _quiet():
    with (
        warnings.catch_warnings(),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        torch.no_grad(),
    ):
        warnings.simplefilter("ignore")
        logging.disable()
        yield


def _built(source, path):
    path.write_text(source)
    return runpy.run_path(str(path), run_name=f"{path.stem}_{next(_BUILDS)}")["build"]()


def _inputs(family, sizes):
    sizes = {name: each.example for name, each in family.ranges.items()} | sizes
    shapes = [[sizes.get(axis, axis) for axis in axes] for axes in family.inputs.values()]
    tensors = [torch.rand(shape) for shape in shapes]
    if family.vocabulary:
        tensors[0] = torch.randint(family.vocabulary // 2, shapes[0])
    if "mask" in family.inputs:
        tensors[1] = torch.ones_like(tensors[0])
    return tensors


def _witnesses(family, fault, is_sound):
    """Inputs within the declared ranges. A sound file must be right at the ends of them."""
    if is_sound:
        ends = [{n: size} for n, each in family.ranges.items() for size in (each.low, each.high)]
        yield from (_inputs(family, sizes) for sizes in ({}, *ends))
    elif all(
        family.ranges[n].low <= size <= family.ranges[n].high for n, size in fault.sizes.items()
    ):
        fault.values((tensors := _inputs(family, fault.sizes))[fault.changed_input])
        yield tensors
    else:
        yield _inputs(family, {})


def _exported(model, family, file, fault, is_legacy):
    """Saves the file. Gives a function that runs it, and returns its outputs by name."""
    example, names = tuple(_inputs(family, {})), list(family.inputs)
    axes = [
        {n: a for n, a in enumerate(each) if a in family.ranges} for each in family.inputs.values()
    ]
    shapes = [dict.fromkeys(each, torch.export.Dim.AUTO) for each in axes]
    if fault.swaps_inputs:
        names.reverse()
        if file.suffix != ".onnx":
            model.body, model.other = model.other, model.body
    if file.suffix == ".pt":
        trace(model, example, strict=False, check_trace=False).save(file)
        return _by_name(load(file))
    if file.suffix == ".pt2":
        torch.export.save(torch.export.export(model, example, dynamic_shapes=shapes), file)
        return _by_name(torch.export.load(file).module())
    outputs = list(_by_name(model)(*example))
    options = (
        {"dynamic_axes": dict(zip(names, axes, strict=True))}
        if is_legacy
        else {"dynamic_shapes": shapes}
    )
    torch.onnx.export(
        model,
        example,
        file,
        input_names=names,
        output_names=outputs,
        dynamo=not is_legacy,
        **options,
    )
    onnxruntime.set_default_logger_severity(4)
    session = onnxruntime.InferenceSession(file)

    def run(*tensors):
        feed = {name: each.numpy() for name, each in zip(family.inputs, tensors, strict=True)}
        return dict(zip(outputs, map(torch.from_numpy, session.run(outputs, feed)), strict=True))

    return run


def _by_name(model):
    def run(*tensors):
        result = model(*tensors)
        return result if isinstance(result, dict) else {"output": result}

    return run


def _error(model, run, tensors):
    """The file's largest error in any channel, as a share of that channel's largest value."""
    wanted = _by_name(model)(*tensors)
    try:
        got = run(*tensors)
    except Exception:
        return float("inf")
    gaps = ((own - got[name], own) for name, own in wanted.items())
    return max(float((_per_channel(gap) / _per_channel(own)).max()) for gap, own in gaps)


def _per_channel(tensor):
    return tensor.abs().flatten(0, -2).amax(0)


def _entry(name, family):
    inputs = ", ".join(f'"{spec}"' for spec in family.specs())
    dims = ", ".join(f"{n} = {{ min = {r.low}, max = {r.high} }}" for n, r in family.ranges.items())
    return f'[[models]]\nmodel = "{name}.py:build"\ninputs = [{inputs}]\ndims = {{ {dims} }}\n'

"""The record that goes with a saved file: what it is, and what it was shown to do."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from typing import Any

import torch

from tslint.audit.ports import Port
from tslint.core.version import VERSION
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.files.saving.folder import digest
from tslint.dynamic.files.saving.names import axis_names, input_names, output_names
from tslint.dynamic.judging import lossy
from tslint.dynamic.records.results import Outcome
from tslint.dynamic.records.shipped_file import ShippedFile
from tslint.dynamic.runtime import inputs
from tslint.dynamic.targets.recipes import Recipe


def record_of(
    bench: Bench, file: ShippedFile, recipe: Recipe, outcome: Outcome, error: lossy.Error
) -> dict[str, Any]:
    ports = file.interface if file.interface and file.interface.outputs else None
    return {
        "tslint": VERSION,
        "target": outcome.target,
        "versions": _versions(recipe.packages),
        "file": file.path.name,
        "sha256": digest(file.path),
        "recipe": outcome.recipe and outcome.recipe.name,
        "workarounds": [each.summary for each in bench.workarounds.parts],
        "untrained": file.is_untrained,
        "inputs": _listed(ports.inputs if ports else _model_inputs(bench, recipe)),
        "outputs": _listed(ports.outputs if ports else _model_outputs(bench, recipe)),
        "valid_for": outcome.valid_for and outcome.valid_for.as_json(),
        "inputs_tried": [list(each) for each in outcome.inputs],
        "largest_error": error.absolute,
        "largest_relative_error": error.share,
    }


def _versions(packages: Sequence[str]) -> dict[str, str]:
    found = {"python": platform.python_version(), "torch": str(torch.__version__)}
    for name in packages:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def _listed(ports: Sequence[Port]) -> list[dict[str, Any]]:
    return [{"name": each.name, "dtype": each.dtype, "shape": each.axes} for each in ports]


def _model_inputs(bench: Bench, recipe: Recipe) -> list[Port]:
    names = input_names(bench, bench.example, recipe)
    axes, tensors = axis_names(bench.dims, names), inputs.tensors_of(bench.example)
    return [
        Port(
            name, _dtype(tensors[n]), tuple(axes[n].get(*at) for at in enumerate(tensors[n].shape))
        )
        for n, name in names.items()
    ]


def _model_outputs(bench: Bench, recipe: Recipe) -> list[Port]:
    """The model's outputs as ports. An axis whose size differs between inputs is left open."""
    results = [bench.summary(example).shapes for example in bench.probes]
    ports = []
    named = output_names(bench, recipe), bench.eager(bench.example)
    for name, first, *shapes in zip(*named, *results, strict=False):
        sizes = zip(*shapes, strict=False)
        axes = tuple(seen[0] if len(set(seen)) == 1 else None for seen in sizes)
        ports.append(Port(name, _dtype(first), axes))
    return ports


def _dtype(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")

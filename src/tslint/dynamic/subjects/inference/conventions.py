"""Example inputs that a model or its file carries by convention."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from tslint.dynamic.probes.declared import as_example
from tslint.dynamic.records.example import Example, ExampleSource
from tslint.dynamic.runtime.inputs import tensors_in

_ON_THE_MODEL = (
    "example_input_array",
    "example_inputs",
    "dummy_inputs",
    "dummy_input",
    "get_inputs",
)
_IN_THE_FILE = ("get_inputs", "get_example_inputs", "example_inputs")


def conventional_examples(
    model: torch.nn.Module, seed: int
) -> Iterator[tuple[str, Example, ExampleSource | None]]:
    """The examples that the model or its file holds, each with its name there and its source."""
    file = sys.modules.get(type(model).__module__)
    places = [(model, name) for name in _ON_THE_MODEL]
    for holder, name in (*places, *((file, name) for name in _IN_THE_FILE)):
        if source := _read(holder, name):
            yield name, source.calls[0], source
    for name in ("pretrained_cfg", "default_cfg"):
        config = getattr(model, name, None)
        if isinstance(config, Mapping) and config.get("input_size"):
            generator = torch.Generator().manual_seed(seed)
            image = torch.randn(1, *config["input_size"], generator=generator)
            yield name, Example((image,)), None


def _read(holder: Any, name: str) -> ExampleSource | None:
    with contextlib.suppress(Exception):
        value = getattr(holder, name, None)
        module = None if isinstance(holder, torch.nn.Module) else holder
        text = f"{'' if module else 'model.'}{name}{'()' * callable(value)}"
        value = whole = value() if callable(value) else value
        if isinstance(value, list):  # The arguments, or a list of calls.
            value = value[0] if isinstance(value[0], tuple | Mapping) else tuple(value)
        if tensors_in(value):
            return ExampleSource(text, module, whole, (as_example(value),))
    return None

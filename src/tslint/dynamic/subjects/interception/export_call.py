"""A model as it stood when the script handed it to an exporter."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from tslint.core.finding import Span
from tslint.dynamic.files.saving.provenance import is_users_module
from tslint.dynamic.files.varying import FreeAxis
from tslint.dynamic.probes.dims import Axis
from tslint.dynamic.records.example import Example

_PLAIN = (bool, int, float, str, type(None))


class Flags:
    """The plain globals and class attributes around a model, such as a switch for export mode."""

    def __init__(self, model: Any) -> None:
        parts = model.modules() if isinstance(model, torch.nn.Module) else ()
        classes = {cls for part in parts for cls in type(part).__mro__}
        classes = {
            cls for cls in classes if cls.__module__.split(".")[0] not in ("torch", "builtins")
        }
        packages = {cls.__module__.split(".")[0] for cls in classes} | {"__main__"}
        modules = [
            module
            for name, module in list(sys.modules.items())
            if name.split(".")[0] in packages or is_users_module(module)
        ]
        self._values = [
            (holder, name, value)
            for holder in (*classes, *modules)
            for name, value in getattr(holder, "__dict__", {}).items()
            if type(value) in _PLAIN and not name.startswith("__")
        ]

    def restore(self) -> None:
        for holder, name, value in self._values:
            if vars(holder).get(name) is not value:
                setattr(holder, name, value)


@dataclass
class ExportCall:
    name: str
    target: str
    model: Any
    """A copy of the model, taken at the call."""
    method: str
    example: Example | None
    """The call's input. None until it is known: `torch.jit.script` takes none."""
    flags: Flags
    call: Span
    options: Mapping[str, Any] = field(default_factory=dict)
    free: Mapping[Axis, FreeAxis] | None = None
    """The axes that were declared dynamic. None for an exporter that takes no such declaration."""
    further: Sequence[Example] = ()
    """Other inputs that the call was given."""
    repeated: Mapping[int, int] = field(default_factory=dict)
    """For a tensor that the example holds twice, the index of its first place."""
    result: Any = None
    """What the exporter returned."""
    problem: str | None = None
    """Why no copy could be taken."""
    error: BaseException | None = None
    """What the script's own export raised."""
    optimised_at: Span | None = None

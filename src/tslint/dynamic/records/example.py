"""The arguments of one call of a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any


@dataclass(frozen=True, eq=False)
class Example:
    """The arguments of one call. Tensors may be nested in tuples, lists and dicts."""

    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ExampleSource:
    """The user's own code that gave the examples, which a saved script can call again."""

    expression: str
    module: ModuleType | None
    """Where the expression's names come from. None for an attribute of `model`."""
    value: Any
    """What the expression gave."""
    calls: tuple[Example, ...]
    """The examples in `value`."""

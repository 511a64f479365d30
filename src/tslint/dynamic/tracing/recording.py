"""What one traced call let out of the graph."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from tslint.dynamic.records.raised import is_deliberate
from tslint.locate import Site, is_user_file, only_checks

EscapeKind = Literal[
    "number", "branch", "numpy", "argument", "pieces", "alias", "update", "broadcast"
]
"""How a value left the graph."""
DeviceSource = Literal[
    "hardcoded", "host", "missing", "captured", "recurrent", "implicit", "cast", "index"
]
"""How an operator came by its device."""


class EscapeRoute(NamedTuple):
    """One way out of the graph, reached through one chain of calls."""

    stack: tuple[Site, ...]
    """The calls that led there, innermost first. Never empty."""
    kind: EscapeKind
    operator: str

    @property
    def site(self) -> Site:
        return self.stack[0]

    def steers(self, escape: "Escape") -> bool:
        """Whether the user's own code goes on with the value, for more than a check that raises."""
        is_users = self.kind == "pieces" or is_user_file(escape.inside)
        return is_users and not only_checks(self.site.span)


@dataclass(frozen=True)
class Escape:
    value: Any
    sizes: tuple[int, ...] | None
    """The sizes that it was computed from, or None if it depends on a tensor's values."""
    compared: tuple[float, float] | None = None
    """The two sides of the comparison that gave it."""
    inside: str = ""
    """The file of the frame that asked for it, which may be torch's or NumPy's."""


@dataclass(frozen=True)
class Workaround:
    """An operation that the tracer refuses, and that was done another way so as to go on."""

    stack: tuple[Site, ...]
    operator: str
    effect: str
    """What the tracer does instead, such as `raises TypeError: ...`."""


@dataclass
class Recording:
    escapes: dict[EscapeRoute, list[Escape]] = field(default_factory=dict)
    lines: set[tuple[str, int]] = field(default_factory=set)
    """Where tensor operations were called from, directly or not."""
    devices: dict[tuple[str, int], dict[DeviceSource, Site]] = field(default_factory=dict)
    reads_host: dict[tuple[str, int], bool] = field(default_factory=dict)
    """For each line that takes a device from tensors, whether all are on the CPU in any case."""
    workarounds: list[Workaround] = field(default_factory=list)
    largest: int = 0
    """The bytes of the largest tensor that was made."""
    steps: int = 0
    """A hash of the operators that ran, with the Python numbers that they were given."""
    calls: Counter[str] = field(default_factory=Counter)
    """How often each operator ran."""
    output: list[Tensor] | None = None
    error: Exception | None = None
    """What the model raised, if it did not return."""
    own_error: Exception | None = None
    """What the recorder raised by itself, which says nothing about the model."""

    @property
    def was_refused(self) -> bool:
        """Whether one of the model's own checks ended the call."""
        return self.error is not None and is_deliberate(self.error)

    def changed_sites(self, other: "Recording") -> list[Site]:
        """Where a value escaped in both recordings, and not the same one."""
        changed = (
            route.site
            for route, escapes in other.escapes.items()
            if self.first_change(route, escapes)
        )
        return list(dict.fromkeys(changed))

    def first_change(
        self, route: EscapeRoute, escapes: list[Escape]
    ) -> tuple[Escape, Escape] | None:
        pairs = zip(self.escapes.get(route, ()), escapes, strict=False)
        return next((pair for pair in pairs if not same(pair[0].value, pair[1].value)), None)


def same(one: Any, other: Any) -> bool:
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        return one.dtype == other.dtype and torch.equal(one, other)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if hasattr(one, "tobytes") and hasattr(other, "tobytes"):
        return bool(one.shape == other.shape and one.tobytes() == other.tobytes())
    return type(one) is type(other) and bool(one == other or repr(one) == repr(other))

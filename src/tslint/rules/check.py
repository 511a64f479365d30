"""What a check is: a function from one kind of event to the problem that it shows, if any."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from tslint.analysis.events import Event, Phase, Place
from tslint.catalogue.operators.cures import Cure
from tslint.core.rule import FROZEN_KINDS, Rule, Severity
from tslint.core.targets import Capture

TRACE: tuple[Capture, ...] = ("trace",)
JIT: tuple[Capture, ...] = ("trace", "script")
GRAPHS: tuple[Capture, ...] = ("trace", "export", "onnx")
"""The exporters that record one run of the model."""
EXPORTS: tuple[Capture, ...] = ("export", "onnx")
ONNX: tuple[Capture, ...] = ("onnx",)

Note = tuple[Place | None, str]
_E = TypeVar("_E", bound=Event)


class SizeFromValues(NamedTuple):
    """The note for a size that fixed input shapes do not fix."""

    place: Place | None
    text: str = "the size is read here, and depends on a tensor's values"


@dataclass(frozen=True)
class Problem:
    rule: Rule
    place: Place
    message: str
    captures: tuple[Capture, ...]
    """Those that this form of the fault harms."""
    notes: tuple[Note, ...] = ()
    help: str | None = None
    """The cure under trace, where there is a better one than the rule's own."""
    severity: Severity | None = None
    outermost_only: bool = False
    """No fault in a module that another model calls."""
    even_in_checks: bool = False
    """A fault even where the code only feeds an assert, a raise or a log."""
    fallback: bool = False
    """Gives way to another rule's finding about the same code."""
    matters_at: tuple[Place, ...] = ()
    """If any are given, one of these places too must do more than check or log."""
    subject: str | None = None
    """As for `Finding`."""
    targets: tuple[str, ...] = ()
    """If any are given, it harms these alone, and not all the targets of its captures."""
    cures: tuple[Cure, ...] = ()
    """What a fix may write in place of an operator."""
    for_any_target: bool = False
    """About a call that names its own exporter, so it stands whichever targets were chosen."""
    stops_eager: bool = False
    """The model raises on the device of the settings, so every exporter does."""

    @property
    def follows_values(self) -> bool:
        return any(isinstance(note, SizeFromValues) for note in self.notes)

    def harms(self, capture: Capture) -> bool:
        """The legacy ONNX exporter freezes what a trace does, but saves no TorchScript archive."""
        applies = capture != "onnx-legacy" or self.rule.kind in FROZEN_KINDS or bool(self.targets)
        is_captured = applies and self.place.activation.exporter in self.captures
        return self.for_any_target or self.stops_eager or is_captured


Found = Problem | Iterable[Problem | None] | None


@dataclass(frozen=True)
class Check:
    event: type[Event]
    function: Callable[[Any], Found]
    names: frozenset[str]
    phases: tuple[Phase, ...]
    dormant: bool


def check(
    event: type[_E],
    *names: str | Iterable[str],
    phases: tuple[Phase, ...] = ("forward",),
    dormant: bool = False,
) -> Callable[[Callable[[_E], Found]], Check]:
    """`names` limits a check of calls to those names; `numpy.*` stands for a whole package.

    With `dormant`, the check also sees code that TorchScript compiles and eval mode never runs.
    """
    listed = frozenset(n for name in names for n in ([name] if isinstance(name, str) else name))
    return lambda function: Check(event, function, listed, phases, dormant)


def operators(*names: str | Iterable[str]) -> list[str]:
    """The call names of these torch operators."""
    return [
        f"torch.{n}" for name in names for n in (name.split() if isinstance(name, str) else name)
    ]

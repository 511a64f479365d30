"""What a rule is, apart from how its faults are found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from tslint.core.targets import TARGETS, Capture

Severity = Literal["error", "warning", "note"]
Kind = Literal["source", "shape", "branch", "data", "device", "state", "export", "deploy"]


FROZEN_KINDS: frozenset[Kind] = frozenset({"shape", "branch", "data", "state"})
"""The kinds of fault that come from recording one run."""

_KIND_BY_DIGIT: dict[str, Kind] = {
    "0": "source",
    "1": "shape",
    "2": "branch",
    "3": "data",
    "4": "device",
    "5": "state",
    "6": "export",
    "7": "export",
    "8": "export",
    "9": "deploy",
}


@dataclass(frozen=True, eq=False)
class Rule:
    code: str
    name: str
    summary: str
    help: str
    captures: tuple[Capture, ...] = ("trace",)
    """Every one that some form of the fault harms. A finding may name fewer."""
    severity: Severity = "warning"
    """Of a finding from source alone."""
    capture_help: Mapping[Capture, str] = field(default_factory=dict)
    """Advice that replaces `help` for one capture."""
    needs_other_size: bool = False
    """It does no harm at the exported size, so fixed shapes rule it out."""
    escapes: Literal["always", "sometimes", "never"] = "never"
    """Whether the tracer sees a value leave the graph. Only then can a trace refute it."""
    leaves_guard: bool = False
    """`torch.export` adds a guard at its line, from which a run can refute it."""
    refused_by: tuple[Capture, ...] = ()
    """These fail on it at once, so an export that works refutes it."""
    changes_values: bool = False
    """It shows in the results alone, so an export whose results agree refutes it."""
    blamed_elsewhere: bool = False
    """A run may see it at the use, or at another write, where the source names the cause."""
    needs_own_kernels: bool = False
    """It is a runtime's doing, and so spares the targets that torch itself runs."""

    @property
    def kind(self) -> Kind:
        return _KIND_BY_DIGIT[self.code[3]]

    @property
    def targets(self) -> tuple[str, ...]:
        rows = (each for each in TARGETS.values() if each.own_kernels or not self.needs_own_kernels)
        return tuple(target.name for target in rows if target.capture in self.captures)

    def help_for(self, targets: tuple[str, ...]) -> str:
        """The advice for these targets, each named where they need different cures."""
        by_advice: dict[str, list[str]] = {}
        for name in targets:
            advice = self.capture_help.get(TARGETS[name].capture, self.help)
            by_advice.setdefault(advice, []).append(name)
        if len(by_advice) <= 1:
            return next(iter(by_advice), self.help)
        return "; ".join(f"for {', '.join(names)}: {text}" for text, names in by_advice.items())


size_rule = partial(Rule, needs_other_size=True, escapes="always", leaves_guard=True)
"""For a size that became a constant, or steered the code."""

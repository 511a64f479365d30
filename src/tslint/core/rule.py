"""What a rule is, apart from how its faults are found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Target = Literal["trace", "script", "export", "onnx"]
Severity = Literal["error", "warning", "note"]
Kind = Literal["source", "shape", "branch", "data", "device", "state", "export", "deploy"]

TARGETS: tuple[Target, ...] = ("trace", "script", "export", "onnx")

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
    targets: tuple[Target, ...] = ("trace",)
    """Every exporter that some form of the fault harms. A finding may name fewer."""
    severity: Severity = "warning"
    """Of a finding from source alone."""
    target_help: Mapping[Target, str] = field(default_factory=dict)
    """Advice that replaces `help` for one exporter."""

    @property
    def kind(self) -> Kind:
        return _KIND_BY_DIGIT[self.code[3]]

    def help_for(self, targets: tuple[Target, ...]) -> str:
        """The advice for these exporters, each named where they need different cures."""
        by_advice: dict[str, list[Target]] = {}
        for target in targets:
            by_advice.setdefault(self.target_help.get(target, self.help), []).append(target)
        if len(by_advice) <= 1:
            return next(iter(by_advice), self.help)
        return "; ".join(f"for {', '.join(names)}: {text}" for text, names in by_advice.items())

"""Which findings to read first, where there are too many to read all."""

from collections.abc import Iterable, Iterator
from enum import IntEnum

from tslint.core.finding import Finding
from tslint.core.rule import FROZEN_KINDS
from tslint.output.text import place
from tslint.output.view import View

_MANY = 20
_FIRST_FEW = 3


class Urgency(IntEnum):
    CONFIRMED = 0
    FAILS = 1
    SILENT = 2
    CONDITIONAL = 3
    DEVICE = 4
    NOTE = 5

    @property
    def label(self) -> str:
        return (
            "confirmed",
            "fails as written",
            "wrong at other sizes or values",
            "may fail",
            "fails on another device",
            "advice",
        )[self]


def urgency(finding: Finding) -> Urgency:
    if not finding.fails_run:
        return Urgency.NOTE
    if finding.status == "confirmed":
        return Urgency.CONFIRMED
    if finding.severity == "error":
        return Urgency.FAILS
    if finding.kind == "device":
        return Urgency.DEVICE
    return Urgency.SILENT if finding.kind in FROZEN_KINDS else Urgency.CONDITIONAL


def where_to_start(findings: Iterable[Finding], view: View) -> Iterator[str]:
    """The most urgent, and among those the ones that the most classes lead to."""
    failing = [each for each in findings if each.fails_run]
    if len(failing) < _MANY:
        return
    failing.sort(key=lambda each: (urgency(each), -len(each.owners)))
    yield "Start with these, or name the model that you ship with --model:"
    for each in failing[:_FIRST_FEW]:
        shared = f", in {len(each.owners)} classes" if len(each.owners) > 1 else ""
        yield f"- {place(each.span, view.base)} {each.code}: {urgency(each).label}{shared}"

"""What a child says of one model against a revision. Free of torch."""

from dataclasses import dataclass
from pathlib import Path

from tslint.core.finding import Span


@dataclass(frozen=True)
class Compared:
    agreed: int
    """On how many inputs, if on all."""
    entry: Span
    difference: str | None = None
    given: tuple[str, ...] = ()
    ran: frozenset[tuple[Path, int]] = frozenset()
    """The lines that this input ran."""


@dataclass(frozen=True)
class NotCompared:
    reason: str

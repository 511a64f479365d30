"""What the fixer asks of the models, when it may run them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from tslint.core.finding import Finding

Contents = Mapping[Path, bytes]
"""The files that have changed so far."""


class Proof(Protocol):
    def doubt(self, finding: Finding, contents: Contents) -> str | None:
        """Why no run could bear out a fix for this, if that is plain before one is tried."""

    def objection(self, finding: Finding, before: Contents, after: Contents) -> str | None:
        """Why to refuse this cure."""

    def harm(self, before: Contents, after: Contents) -> str | None:
        """How this change alters what any model does in eager mode."""

    def faults(self, contents: Contents) -> Sequence[Finding]:
        """What the models show in this state."""

    def trials(self, finding: Finding) -> Sequence[Finding]:
        """Copies of it, each with a fix that may cure it. Reads files with `read_source`."""

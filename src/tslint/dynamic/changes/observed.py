"""What a child reports of a model in one state of its source. Imports no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tslint.dynamic.records.results import Change


@dataclass(frozen=True)
class Observed(Change):
    outcomes: Mapping[tuple[Path, int], set[bool]] = field(default_factory=dict)
    """For each statement with a test, the ways that it went on the recorded inputs."""
    own_files: frozenset[Path] = frozenset()
    """The files that name the model, define its classes, or hold a line that it ran."""
    read_files: frozenset[Path] = frozenset()
    """All that were imported or opened while it was built and run."""

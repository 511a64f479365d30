"""Which line of a file became which, between two of its states."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

from tslint.core.source import decode_source
from tslint.fix.proof import Contents


def former_lines(path: Path, before: Contents, after: Contents) -> dict[int, int]:
    """For each line afterwards, the line that it was or that it took the place of."""
    return {
        new + 1: max(old_end - (new_end - new), old_start) + 1
        for _, old_start, old_end, new_start, new_end in _blocks(path, before, after)
        for new in range(new_start, new_end)
    }


def lines_lost(path: Path, before: Contents, after: Contents) -> set[int]:
    """The lines that were changed or removed. A new indentation is no change."""
    edits = (block for block in _blocks(path, before, after) if block[0] != "equal")
    return {line + 1 for _, start, end, _, _ in edits for line in range(start, end)}


def _blocks(
    path: Path, before: Contents, after: Contents
) -> Sequence[tuple[str, int, int, int, int]]:
    data = (each[path] if path in each else path.read_bytes() for each in (before, after))
    old, new = ([line.strip() for line in decode_source(path, each).lines] for each in data)
    return SequenceMatcher(None, old, new, autojunk=False).get_opcodes()

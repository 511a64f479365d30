"""Finds the file of a revision that a new one was moved, split or copied from."""

import re
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

from tslint.core.source import UnreadableSourceError, decode_source
from tslint.dynamic.changes.git import Commit
from tslint.fix.proof import Contents

_DEFINITION = re.compile(r"^(class|def) (\w+)", re.MULTILINE)
_MOVED, _COPIED = 0.5, 0.7
"""The share of their lines that the two files must have in common."""


def origin_of(path: Path, commit: Commit, changed: Contents) -> Path | None:
    """Git itself follows only a move that is staged, and that leaves most lines as they were."""
    text = _text(path, path.read_bytes())
    defined = _definitions(text)
    classes = {each for each in defined if each[0] == "class"}
    namesakes = commit.defining([name for _, name in classes])
    found = []
    for other in (each for each in {*changed, *namesakes} if each.suffix == path.suffix):
        old = _text(other, changed[other] if other in changed else commit.read(other))
        is_deleted = not other.is_file()
        left = set() if is_deleted else _definitions(_text(other, other.read_bytes()))
        taken = (defined & _definitions(old)) - left
        if not (taken or is_deleted or other in namesakes):
            continue
        likeness = SequenceMatcher(None, _lines(old), _lines(text)).ratio()
        if taken or likeness >= (_MOVED if is_deleted else _COPIED):
            found.append((len(taken & classes), is_deleted, likeness, other))
    return max(found)[-1] if found else None


def _text(path: Path, data: bytes) -> str:
    with suppress(UnreadableSourceError):
        return decode_source(path, data).text
    return ""


def _definitions(text: str) -> set[tuple[str, str]]:
    return set(_DEFINITION.findall(text)) - {("def", "main")}


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]

"""Writes a settled change to its file, or shows it as a patch."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from tslint.core.writing import write_whole
from tslint.fix.engine import Change
from tslint.fix.line_changes import LineChanges

READ_ONLY = "the file is read-only"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def is_read_only(path: Path) -> bool:
    try:
        return not path.stat().st_mode & stat.S_IWUSR or not os.access(path, os.W_OK)
    except OSError:
        return False  # Saving it will say what is wrong.


def save(change: Change) -> None:
    """A file that cannot be written safely is left alone, and its fixes say why."""
    path = change.before.path
    try:
        stored = path.read_bytes()
        if stored == change.after.data:
            return  # It was saved under another of its hard links.
        if stored != change.before.data:
            change.abandon("the file changed while tslint was working")
        elif is_read_only(path):
            change.abandon(READ_ONLY)
        else:
            write_whole(path, change.after.data)
    except OSError as error:
        change.abandon(f"the file cannot be written: {error.strerror}")


def patch(change: Change, name: str) -> bytes:
    """A unified diff of the stored bytes, which `git apply` and `patch -p1` apply."""
    path = os.fsencode(name.lstrip("/"))
    heading = b"--- %b\n+++ %b\n" % (_quoted(b"a/" + path), _quoted(b"b/" + path))
    # Latin-1 gives each byte a character of its own.
    old, new = (
        _LINE.findall(each.data.decode("latin-1")) for each in (change.before, change.after)
    )
    ending = "\n\\ No newline at end of file\n"
    lines = (line if line.endswith("\n") else line + ending for line in _hunks(old, new))
    return heading + "".join(lines).encode("latin-1")


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for hunk in LineChanges(old, new).get_grouped_opcodes():
        first, last = hunk[0], hunk[-1]
        yield f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@\n"
        for tag, start, end, new_start, new_end in hunk:
            yield from (("-", " ")[tag == "equal"] + line for line in old[start:end])
            if tag != "equal":
                yield from (f"+{line}" for line in new[new_start:new_end])


def _range(start: int, end: int) -> str:
    count = end - start
    return f"{end}" if count == 1 else f"{start + 1 if count else start},{count}"


def _quoted(name: bytes) -> bytes:
    if not re.search(rb'[\x00-\x20"\\]', name):
        return name
    return b'"%b"' % re.sub(rb'[\x00-\x1f"\\]', lambda match: b"\\%03o" % match[0][0], name)

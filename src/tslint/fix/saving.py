"""Writes a settled change to its file, or shows it as a patch."""

import os
import re
import stat
from collections.abc import Iterator
from difflib import diff_bytes, unified_diff
from pathlib import Path

from tslint.core.writing import write_whole
from tslint.fix.engine import Change

READ_ONLY = "the file is read-only"
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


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
    return b"".join(_patch_lines(change, os.fsencode(name.lstrip("/"))))


def _patch_lines(change: Change, name: bytes) -> Iterator[bytes]:
    before, after = (_LINE.findall(source.data) for source in (change.before, change.after))
    old, new = _quoted(b"a/" + name), _quoted(b"b/" + name)
    for line in diff_bytes(unified_diff, before, after, old, new):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(name: bytes) -> bytes:
    if not re.search(rb'[\x00-\x20"\\]', name):
        return name
    return b'"%b"' % re.sub(rb'[\x00-\x1f"\\]', lambda match: b"\\%03o" % match[0][0], name)

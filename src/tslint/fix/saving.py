"""Writes a settled change to its file, or shows it as a patch."""

import os
import re
import stat
from collections.abc import Iterator
from difflib import diff_bytes, unified_diff

from tslint.core.writing import write_atomically
from tslint.fix.engine import Change

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


def save(change: Change) -> None:
    """A file that cannot be written safely is left alone, and its fixes say why."""
    path = change.before.path
    try:
        if path.read_bytes() != change.before.data:
            change.abandon("the file changed while tslint was working")
        elif not path.stat().st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
            change.abandon("the file is read-only")
        else:
            write_atomically(path, change.after.data)
    except OSError as error:
        change.abandon(f"the file cannot be written: {error.strerror}")


def patch(change: Change, name: str) -> bytes:
    """A unified diff of the stored bytes, which `patch -p0` applies."""
    return b"".join(_patch_lines(change, os.fsencode(name)))


def _patch_lines(change: Change, name: bytes) -> Iterator[bytes]:
    if re.search(rb'[\x00-\x20"\\]', name):
        name = b'"%b"' % re.sub(rb'[\x00-\x1f"\\]', lambda match: b"\\%03o" % match[0][0], name)
    before, after = (_LINE.findall(source.data) for source in (change.before, change.after))
    for line in diff_bytes(unified_diff, before, after, name, name):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"

"""Keeps the folders of this machine out of what is saved."""

import mmap
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_ABSOLUTE = re.compile(r"""(?:^|(?<=['"]))(?:[A-Za-z]:[\\/]|/)[^'":]+""")
"""A path at the start of a model's name, or as a literal in its expression."""
_SHOWN = re.compile(rb"[\w./\\:-]{0,80}")


def relative_path(path: Path, start: Path) -> str:
    """The path from `start`. One on another drive stays absolute."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return path.as_posix()


def is_local_path(text: object) -> bool:
    """Whether the text names a place on this machine, and does not merely start with a slash."""
    if not isinstance(text, str) or not Path(text).is_absolute():
        return False
    with suppress(OSError):
        return any(each.name and each.exists() for each in (Path(text), Path(text).parent))
    return False


def with_relative_paths(text: str, start: Path) -> str:
    """A model's name or expression, with its paths leading from `start`."""
    return _ABSOLUTE.sub(
        lambda found: relative_path(Path(found[0]), start) if is_local_path(found[0]) else found[0],
        text,
    )


def path_in(file: Path, folders: Iterable[Path]) -> str | None:
    """A path below `folders` that a file holds, in any member if it is an archive."""
    starts = {os.fsencode(each) for folder in folders for each in _telling(folder)}
    if not starts or not file.stat().st_size:
        return None
    # In a script, the folder's name may also be the end of a relative path.
    before = rb"(?<!\w)" if file.suffix in (".py", ".json") else b""
    pattern = re.compile(before + b"(?:%s)" % b"|".join(map(re.escape, sorted(starts))))
    for data in _contents(file):
        if found := pattern.search(data):
            rest = _SHOWN.match(data, found.end())
            return os.fsdecode(found[0] + (rest[0] if rest else b""))
    return None


def _telling(folder: Path) -> list[Path]:
    """A folder such as `/model` could be the name of an ONNX node, so its entries stand for it."""
    if folder.parent.name:
        return [folder]
    with suppress(OSError):
        return list(folder.iterdir()) if folder.name else []
    return []


def _contents(file: Path) -> Iterator[bytes | mmap.mmap]:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        yield from map(archive.read, archive.infolist())
        return
    with file.open("rb") as opened:
        yield mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)

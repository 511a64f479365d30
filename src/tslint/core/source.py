"""A Python file, notebook or C++ file, read as text."""

import codecs
import io
import stat
import tokenize
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from tslint.core.files import ARCHIVE_SUFFIXES, CPP_SUFFIXES

if TYPE_CHECKING:
    from tslint.core.notebook import Cell

MAX_SOURCE_BYTES = 5 * 2**20
MAX_NOTEBOOK_BYTES = 200 * 2**20
"""With its outputs. The code in it is held to the limit for source."""

_overlay: ContextVar[Mapping[Path, bytes] | None] = ContextVar("overlay", default=None)


class UnreadableSourceError(Exception):
    """The file holds no text that can be linted. The message names the cause and the cure."""


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    """Decoded, with `\\n` line ends and no byte-order mark. Of a notebook, its code cells."""
    data: bytes = field(default=b"", repr=False)
    """The file as it is stored."""
    encoding: str = "utf-8"
    cells: "tuple[Cell, ...] | None" = None

    @cached_property
    def lines(self) -> list[str]:
        # Not `splitlines`, which also breaks at form feeds.
        return self.text.split("\n")

    def cell_at(self, line: int) -> "Cell | None":
        if not self.cells:
            return None
        return self.cells[max(bisect_right(self.cells, line, key=lambda c: c.first_line) - 1, 0)]


class Sources:
    """Keeps the files last read, for those who only show or search them and can do without."""

    def __init__(self) -> None:
        self.get = lru_cache(maxsize=16)(try_source)

    def lines(self, path: Path, cell: int | None = None) -> Sequence[str]:
        """The lines that a span with this path and cell counts."""
        source = self.get(path)
        if source is None or cell is None:
            return source.lines if source else ()
        return next((each.lines for each in source.cells or () if each.number == cell), ())


@contextmanager
def overlay(contents: Mapping[Path, bytes]) -> Iterator[None]:
    """Within this, `read_source` sees these contents, so a fix can be linted before it is saved."""
    token = _overlay.set({**(_overlay.get() or {}), **contents})
    try:
        yield
    finally:
        _overlay.reset(token)


def read_source(path: Path) -> Source:
    pending = _overlay.get()
    return decode_source(path, pending[path] if pending and path in pending else _read(path))


def try_source(path: Path) -> Source | None:
    try:
        return None if path.suffix.lower() in ARCHIVE_SUFFIXES else read_source(path)
    except UnreadableSourceError:
        return None


def decode_source(path: Path, data: bytes) -> Source:
    suffix = path.suffix.lower()
    if suffix == ".ipynb":
        return _notebook(path, data)
    if suffix in CPP_SUFFIXES:
        encoding, text = "utf-8", data.decode("utf-8-sig", "replace")
    else:
        encoding, text = _decode_python(data)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Source(path, text, data, encoding)


def _read(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # Reading a pipe or a device might never end.
            raise UnreadableSourceError("this is not a regular file")
        notebook = path.suffix.lower() == ".ipynb"
        _check_size(status.st_size, MAX_NOTEBOOK_BYTES if notebook else MAX_SOURCE_BYTES)
        return path.read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UnreadableSourceError(f"the file cannot be read: {reason}") from error


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise UnreadableSourceError(
            f"the file has {size / 2**20:.1f} MB, over the limit of {limit // 2**20} MB; "
            "split it, or exclude it"
        )


def _decode_python(data: bytes) -> tuple[str, str]:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UnreadableSourceError("the file is UTF-16, which Python cannot run; save it as UTF-8")
    if b"\0" in data:
        raise UnreadableSourceError("the file is binary: it holds a null byte")
    encoding = _declared_encoding(data)
    try:
        text = data.decode(encoding)
        if encoding not in ("utf-8", "utf-8-sig"):
            text.encode()  # An escape codec can make lone surrogates, which no parser takes.
    except LookupError:
        raise UnreadableSourceError(f"the file declares an unknown encoding, {encoding}") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise UnreadableSourceError(
            f"line {line} is not valid {encoding.removesuffix('-sig')}; "
            "save the file as UTF-8, or declare its encoding with `# coding: NAME`"
        ) from None
    return encoding, text


def _declared_encoding(data: bytes) -> str:
    # Python accepts a Latin-1 comment above the coding line, and a lone `\r` as a line's end.
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace")
    try:
        return tokenize.detect_encoding(lambda: lines.readline().encode())[0]
    except SyntaxError as error:
        raise UnreadableSourceError(
            f"Python refuses the file's `# coding:` line ({error}); correct or remove it"
        ) from None


def _notebook(path: Path, data: bytes) -> Source:
    import json

    from tslint.core.notebook import parse_notebook

    encoding = json.detect_encoding(data)
    try:
        text, cells = parse_notebook(data.decode(encoding)) if data.strip() else ("", ())
    except (ValueError, RecursionError) as error:
        raise UnreadableSourceError(f"the file is not a valid notebook: {error}") from None
    _check_size(len(text), MAX_SOURCE_BYTES)
    return Source(path, text, data, encoding, cells)

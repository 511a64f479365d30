"""Edits a notebook's cells, leaving every other byte of its JSON alone."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tslint.core.finding import Edit
from tslint.core.notebook import cell_source
from tslint.core.source import Source
from tslint.fix.edits import UnfixableError, apply_edits

_DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[\s,:]*")


def edit_notebook(document: str, source: Source, edits: Sequence[Edit]) -> str:
    cells = _items(document, _member(document, len(document) - len(document.lstrip()), "cells"))
    starts = [start for start, _ in cells]
    for number, own in sorted(_by_cell(source, edits).items(), reverse=True):
        start = _member(document, starts[number - 1], "source")
        value, end = _DECODER.raw_decode(document, start)
        code = apply_edits(cell_source({"source": value}), own)
        document = document[:start] + _spelled(code, document[start:end]) + document[end:]
    return document


def _by_cell(source: Source, edits: Sequence[Edit]) -> dict[int, list[Edit]]:
    by_cell = defaultdict(list)
    for edit in edits:
        cell = source.cell_at(edit.line)
        if cell is None or cell is not source.cell_at(edit.end_line):
            raise UnfixableError("an edit crosses from one cell to another")
        shift = cell.first_line - 1
        written = cell.lines[edit.line - 1 - shift : edit.end_line - shift]
        is_magic = list(written) != source.lines[edit.line - 1 : edit.end_line]
        if is_magic and (edit.line != edit.end_line or edit.end_column > 1):
            raise UnfixableError("it would change a magic")
        # Nothing may come before a cell magic.
        if any(line.lstrip().startswith("%%") for line in cell.lines[edit.line - 1 - shift :]):
            raise UnfixableError("it would displace a cell magic")
        moved = replace(edit, line=edit.line - shift, end_line=edit.end_line - shift)
        by_cell[cell.number].append(moved)
    return by_cell


def _spelled(code: str, old: str) -> str:
    """`code` as JSON, laid out as `old` is. A line that did not change keeps its escapes."""
    if not old.startswith("["):
        return json.dumps(code, ensure_ascii=old.isascii())
    spans = list(_items(old, 0))
    if not spans:
        return json.dumps([code])
    known = {json.loads(old[start:end]): old[start:end] for start, end in spans}
    opening, closing = old[: spans[0][0]], old[spans[-1][1] :]
    separator = old[spans[0][1] : spans[1][0]] if spans[1:] else "," + opening[1:]
    lines = re.findall(r"[^\n]*\n|[^\n]+", code)
    spelled = (known.get(line) or json.dumps(line, ensure_ascii=old.isascii()) for line in lines)
    return opening + separator.join(spelled) + closing


def _items(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Where each item of the array at `start` lies; of an object, each key and each value."""
    position = start + 1
    while True:
        gap = _PUNCTUATION.match(text, position)
        position = gap.end() if gap else position
        if text[position] in "]}":
            return
        end = _DECODER.raw_decode(text, position)[1]
        yield position, end
        position = end


def _member(text: str, start: int, key: str) -> int:
    spans = list(_items(text, start))
    pairs = zip(spans[::2], spans[1::2], strict=True)
    found = [value for (left, right), (value, _) in pairs if json.loads(text[left:right]) == key]
    if not found:
        raise UnfixableError("the cell is empty")
    return found[-1]

"""A Jupyter notebook's code cells as one Python text, with IPython's own syntax blanked out."""

import json
import re
from dataclasses import dataclass
from typing import Any

from tslint.core.lexing import python_statement

_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#[^\n]*)?\n)*[ \t]*%%(\w+)")
_RUN_PYTHON = {"capture", "debug", "prun", "time", "timeit"}
_AUTOMAGICS = "cat|cd|conda|cp|env|load_ext|ls|matplotlib|mkdir|mv|pip|pwd|rm|run|time|timeit"
_REST = r"(?:\\\n|[^\n])*"
_MAGIC = re.compile(
    rf"""([ \t]*)(?:
        (?P<assigned>[\w.,()\[\] \t]+=[ \t]*)[%!]{_REST}
      | [%!?]{_REST}
      | [\w.*\[\]]+\?\??[ \t]*$
      | (?:{_AUTOMAGICS})[ \t]+(?!(?:if|in|is|and|or|not)\b)(?:[\w~"']|--?\w|\.*/|\.\.){_REST}
    )""",
    re.VERBOSE | re.MULTILINE,
)


@dataclass(frozen=True)
class Cell:
    number: int
    """From 1, and counting every kind of cell, as ruff does."""
    first_line: int
    """Where it starts in the joined text."""
    lines: tuple[str, ...]
    """As written, magics included."""


def parse_notebook(text: str) -> tuple[str, tuple[Cell, ...]]:
    """The joined code, and the cells. Raises ValueError for what is not a notebook."""
    document = json.loads(text)
    if not isinstance(document, dict) or not isinstance(document.get("cells"), list):
        raise ValueError("it has no list of cells, as format 4 has")
    code: list[str] = []
    cells: list[Cell] = []
    line = 1
    for number, cell in enumerate(document["cells"], 1):
        if not isinstance(cell, dict):
            raise ValueError(f"cell {number} is not an object")
        if cell.get("cell_type") == "code" and _is_python(document, cell):
            source = re.sub(r"\r\n?", "\n", cell_source(cell))
            source = re.sub("[\ud800-\udfff\0]", "\ufffd", source)
            cells.append(Cell(number, line, tuple(source.split("\n"))))
            code.append(_without_magics(source) + "\n")
            line += len(cells[-1].lines)
    return "".join(code), tuple(cells)


def cell_source(cell: dict[str, Any]) -> str:
    source = cell.get("source", "")
    parts = source if isinstance(source, list) else [source]
    if not all(isinstance(part, str) for part in parts):
        raise ValueError("a cell's source is not text")
    return "".join(parts)


def _is_python(document: object, cell: object) -> bool:
    language = (
        _lookup(cell, "metadata", "vscode", "languageId")
        or _lookup(document, "metadata", "kernelspec", "language")
        or _lookup(document, "metadata", "language_info", "name")
    )
    return "python" in str(language or "python").lower()


def _lookup(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _without_magics(source: str) -> str:
    """Keeps the number of lines. Only the start of a statement can be a magic."""
    cell_magic = _CELL_MAGIC.match(source)
    if cell_magic and cell_magic[1] not in _RUN_PYTHON:
        return "\n" * source.count("\n")
    statements, start = [], 0
    while start <= len(source):
        if magic := _MAGIC.match(source, start):
            end = magic.end()
            code = f"{magic['assigned']}..." if magic["assigned"] else "pass"
            statements.append(magic[1] + code + "\n" * magic[0].count("\n"))
        else:
            end, _ = python_statement(source, start)
            statements.append(source[start:end])
        start = end + 1
    return "\n".join(statements)

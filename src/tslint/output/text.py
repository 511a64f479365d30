"""Lines of styled text, in which whatever came from the user's files stays inert."""

import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from tslint.core.escaping import inert
from tslint.core.files import display_path
from tslint.core.finding import Span

Line = list[tuple[str, str]]
"""Pieces of text, each with a rich style or none."""

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}


def made_inert(line: Line) -> Line:
    pieces = [(inert(text), style) for text, style in line]
    starts_command = "".join(text for text, _ in pieces).lstrip().startswith("::")
    return [("\\", ""), *pieces] if starts_command else pieces


def plain(lines: Iterable[Line]) -> str:
    return "".join("".join(text for text, _ in made_inert(line)) + "\n" for line in lines)


def cell_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(unicodedata.normalize("NFC", text))


def prose(lead: Line, text: str, width: int | None, style: str = "") -> Iterator[Line]:
    """`text` after `lead`, with its later lines indented. A long word, such as a path, is whole."""
    used = sum(len(piece) for piece, _ in lead)
    indent = min(used, 5)
    for paragraph in text.strip("\n").expandtabs(4).split("\n"):
        parts = [paragraph]
        if width and used + len(paragraph) > width:
            parts = _wrapped(paragraph, width - used, max(width - indent, 10))
        for part in parts:
            yield [*lead, (part, style)]
            lead, used = [(" " * indent, "")], indent


def _wrapped(text: str, first: int, rest: int) -> list[str]:
    lines, room = [""], first
    for word in text.split():
        if cell_width(f"{lines[-1]} {word}".lstrip()) > room and (lines[-1] or room < rest):
            lines.append(word)
            room = rest
        else:
            lines[-1] = f"{lines[-1]} {word}".lstrip()
    return lines


def place(span: Span, base: Path) -> str:
    cell = "" if span.cell is None else f":cell {span.cell}"
    return f"{display_path(span.path, base)}{cell}:{span.line}:{span.column}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"

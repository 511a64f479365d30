"""A finding's source with a mark under it, and the line as its fix would leave it."""

from collections.abc import Iterator, Sequence

from tslint.core.escaping import inert
from tslint.core.finding import Edit, Fix, Span
from tslint.output.text import Line, cell_width
from tslint.output.view import View

GUTTER_STYLE = "bold blue"
_MOST_LINES = 3
_MOST_SUGGESTED = 12
_WIDEST = 200


def marked_source(
    span: Span, lines: Sequence[str], gutter: int, style: str, view: View
) -> Iterator[Line]:
    last = min(max(span.end_line, span.line), span.line + _MOST_LINES - 1, len(lines))
    for number in range(max(span.line, 1), last + 1):
        line = lines[number - 1]
        start = span.column - 1 if number == span.line else 0
        end = span.end_column - 1 if number == span.end_line else len(line)
        if end <= start == 0:
            end = len(line)  # Only the line is known.
        start = max(start, len(line) - len(line.lstrip()))
        before, marked, after = _fitted(line, start, end, gutter, view)
        yield [(f"{number:>{gutter}} | ", GUTTER_STYLE), (before + marked + after, "")]
        if line.strip():
            carets = " " * cell_width(before) + "^" * max(cell_width(marked), 1)
            yield [(" " * gutter + " | ", GUTTER_STYLE), (carets, style)]


def suggested_source(
    fix: Fix, cell: int | None, lines: Sequence[str], gutter: int, view: View
) -> Iterator[Line]:
    shown = 0
    for edits in _runs([edit for edit in fix.edits if edit.cell == cell]):
        first = edits[0]
        if not 1 <= first.line <= len(lines):
            continue
        for offset, line in enumerate(_rewritten(edits, lines).split("\n")):
            start = 0 if offset else first.column - 1
            text = "".join(_fitted(line, start, len(line), gutter, view))
            if line.strip() and (shown := shown + 1) <= _MOST_SUGGESTED:
                label = "" if offset else first.line
                yield [(f"{label:>{gutter}} + ", "bold green"), (text, "green")]


def _runs(edits: Sequence[Edit]) -> list[list[Edit]]:
    """Edits in order, grouped where they share a line."""
    runs: list[list[Edit]] = []
    for edit in sorted(edits):
        if runs and edit.line <= runs[-1][-1].end_line:
            runs[-1].append(edit)
        else:
            runs.append([edit])
    return runs


def _rewritten(edits: Sequence[Edit], lines: Sequence[str]) -> str:
    def line_of(number: int) -> str:
        return lines[number - 1] if number <= len(lines) else ""

    text, column = "", 1
    for edit in edits:
        text += line_of(edit.line)[column - 1 : edit.column - 1] + edit.text
        column = edit.end_column
    # A line that was only pushed down by an insertion is not part of the suggestion.
    return (
        text if column == 1 and text.endswith("\n") else text + line_of(edit.end_line)[column - 1 :]
    )


def _fitted(line: str, start: int, end: int, gutter: int, view: View) -> tuple[str, str, str]:
    """The line in three parts, cut down to the screen so that the middle one stays in sight."""
    room = max((view.width or _WIDEST) - gutter - 3, 12)
    end = max(start, end)
    before, marked, after = (
        _shown(part, view) for part in (line[:start], line[start:end], line[end:])
    )
    if cell_width(before + marked + after) <= room:
        return before, marked, after
    kept = max(room - cell_width(marked) - 3, room // 4)
    if cell_width(before) > kept:
        code = before.lstrip()
        before = code if cell_width(code) <= kept else "..." + _head(code[::-1], kept - 3)[::-1]
    room -= cell_width(before)
    if cell_width(marked + after) <= room:
        return before, marked, after
    marked = _head(marked, room - 3)
    return before, marked, _head(after, room - 3 - cell_width(marked)) + "..."


def _head(text: str, room: int) -> str:
    text = text[: max(room, 0)]
    while text and cell_width(text) > room:
        text = text[:-1]
    return text


def _shown(text: str, view: View) -> str:
    text = inert(text.replace("\t", "    ").replace("\f", " "))
    return text.encode(view.encoding, "backslashreplace").decode(view.encoding)

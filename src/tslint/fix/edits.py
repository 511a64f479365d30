"""Text edits: which can be made together, and making them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from tslint.core.finding import Edit

_LINE_END = re.compile(r"\r\n?|\n")


class UnfixableError(Exception):
    """A fix cannot be made without loss. The message says why."""


class Chosen:
    """Edits that can be made together."""

    def __init__(self, edits: Iterable[Edit] = ()) -> None:
        self.edits: dict[Edit, None] = {}
        self._by_line: defaultdict[int, list[Edit]] = defaultdict(list)
        self.add(edits)

    def add(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            if edit not in self.edits:
                self.edits[edit] = None
                for line in range(edit.line, edit.end_line + 1):
                    self._by_line[line].append(edit)

    def fits(self, edits: Sequence[Edit]) -> bool:
        """Whether these can join. If not, they wait for the file to be linted again."""
        lines = ((edit, line) for edit in edits for line in range(edit.line, edit.end_line + 1))
        return not any(_clash(edit, other) for edit, line in lines for other in self._by_line[line])


def is_idle(edit: Edit, lines: Sequence[str]) -> bool:
    """Whether it puts back the very text that it replaces."""
    old = list(lines[edit.line - 1 : edit.end_line]) or [""]
    old[-1] = old[-1][: edit.end_column - 1]
    return "\n".join(old)[edit.column - 1 :] == edit.text


def _clash(one: Edit, other: Edit) -> bool:
    if one == other and _inserts_lines(one):
        return False  # Several fixes need the same import.
    # Edits that only touch clash too: their order, or how they bind, would be a guess.
    return _start(one) <= _end(other) and _start(other) <= _end(one)


def _inserts_lines(edit: Edit) -> bool:
    return _start(edit) == _end(edit) and (edit.text.endswith("\n") or edit.text.startswith("\n"))


def _start(edit: Edit) -> tuple[int, int]:
    return edit.line, edit.column


def _end(edit: Edit) -> tuple[int, int]:
    return edit.end_line, edit.end_column


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """`text` keeps its own line ends, and a new line ends as the line that it was put in does."""
    breaks = list(_LINE_END.finditer(text))
    starts = [0, *(match.end() for match in breaks)]
    ends = [*(match.start() for match in breaks), len(text)]

    def offset(line: int, column: int) -> int:
        if not (1 <= line <= len(starts) and 0 <= column - 1 <= ends[line - 1] - starts[line - 1]):
            raise UnfixableError("its edits lie outside the text")
        return starts[line - 1] + column - 1

    pieces, done = [], 0
    for edit in sorted(dict.fromkeys(edits), key=lambda edit: (_start(edit), _end(edit))):
        start, end = offset(*_start(edit)), offset(*_end(edit))
        if not done <= start <= end:
            raise UnfixableError("its edits overlap")
        line_end = breaks[min(edit.line, len(breaks)) - 1][0] if breaks else "\n"
        pieces += [text[done:start], edit.text.replace("\n", line_end)]
        done = end
    return "".join(pieces) + text[done:]

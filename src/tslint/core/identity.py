"""What identifies a finding after lines have moved: its rule, its scope and its statement."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tslint.core.files import CPP_SUFFIXES
from tslint.core.finding import Finding, Span
from tslint.core.lexing import python_statement
from tslint.core.source import Sources

_DEFINITION = re.compile(r"(?:async\s+def|def|class)\s+(\w+)")
_LONGEST_TEXT = 200


class Identity(NamedTuple):
    code: str
    scope: str
    text: str


def identify(finding: Finding, sources: Sources) -> Identity:
    lines = sources.lines(finding.span.path, finding.span.cell)
    if not 0 < finding.span.line <= len(lines):
        return Identity(finding.code, "", finding.message)
    start, stop = _rows(finding.span, lines)
    code = " ".join(_without_comment(line).removesuffix("\\") for line in lines[start:stop])
    # As on one line, however a formatter wrapped it.
    code = re.sub(r"(?<=[(\[{]) |,? (?=[)\]}])| (?=\.\w)", "", " ".join(code.split()))
    return Identity(finding.code, _scope(lines, start), code[:_LONGEST_TEXT])


def is_alike(one: str, other: str) -> bool:
    """Whether two texts differ only in what a formatter changes."""
    bare, other_bare = (re.sub(r"[\s(),]", "", text).replace("'", '"') for text in (one, other))
    if _LONGEST_TEXT in (len(one), len(other)):
        return bare.startswith(other_bare) or other_bare.startswith(bare)
    return bare == other_bare


def _rows(span: Span, lines: Sequence[str]) -> tuple[int, int]:
    """The slice of `lines` that holds the statement, or the header of a compound one."""
    if span.path.suffix.lower() in CPP_SUFFIXES:
        return span.line - 1, max(span.end_line, span.line)
    starts = _statement_starts("\n".join(lines))
    following = bisect_right(starts, span.line - 1)
    return starts[following - 1], starts[following]


@lru_cache(maxsize=4)
def _statement_starts(text: str) -> list[int]:
    starts, offset = [0], 0
    while offset <= len(text):
        end, _ = python_statement(text, offset)
        starts.append(starts[-1] + text.count("\n", offset, end) + 1)
        offset = end + 1
    return starts


def _without_comment(line: str) -> str:
    _, comments = python_statement(line, 0)
    return line[: comments[0].start()] if comments else line


def _scope(lines: Sequence[str], index: int) -> str:
    """The enclosing classes and functions, told by indentation."""
    names = []
    depth = len(lines[index]) - len(lines[index].lstrip())
    for number in range(index - 1, -1, -1):
        if depth == 0:
            break
        code = lines[number].lstrip()
        indent = len(lines[number]) - len(code)
        if indent < depth and code[:1].isalpha():
            depth = indent
            if definition := _DEFINITION.match(code):
                names.append(definition[1])
    return ".".join(reversed(names))

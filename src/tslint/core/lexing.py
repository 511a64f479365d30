"""Finds comments and statements without parsing, so it works on any version's syntax."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_QUOTED = r""""(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?"""
_TRIPLE = "|".join(rf"{q * 3}(?:[^{q}\\]+|\\.|{q}(?!{q * 2}))*(?:{q * 3})?" for q in "\"'")
_PYTHON = re.compile(rf"(?P<comment>#[^\n]*)|{_TRIPLE}|{_QUOTED}|\\\n|[][(){{}}\n]", re.DOTALL)
_CPP = re.compile(rf"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))|{_QUOTED}|[;{{}}\n]", re.DOTALL)


@dataclass(frozen=True)
class Comment:
    line: int
    column: int
    text: str
    statement: range
    """The lines of the statement that it is in. Of a compound statement, only the header."""


def python_comments(text: str) -> Iterator[Comment]:
    start, line = 0, 1
    while start < len(text):
        end, found = python_statement(text, start)
        last = line + text.count("\n", start, end)
        for match in found:
            yield _comment(text, match, start, range(line, last + 1))
        start, line = end + 1, last + 1


def python_statement(text: str, start: int) -> tuple[int, list[re.Match[str]]]:
    """The offset at which the logical line from `start` ends, and the comments in it."""
    depth = 0
    found: list[re.Match[str]] = []
    for match in _PYTHON.finditer(text, start):
        token = match[0]
        if token == "\n" and depth <= 0:
            return match.start(), found
        if match["comment"]:
            found.append(match)
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
    return len(text), found


def cpp_comments(text: str) -> Iterator[Comment]:
    start, line, closed, found = 0, 1, False, []
    for match in _CPP.finditer(text + "\n;\n"):
        token = match[0]
        if match["comment"]:
            found.append(match)
            closed |= not text[start : match.start()].strip()
        elif token != "\n":
            closed |= token in (";", "{", "}")
        elif closed or not text[start : match.start()].strip():
            last = line + text.count("\n", start, match.start())
            yield from (_comment(text, each, start, range(line, last + 1)) for each in found)
            start, line, closed, found = match.end(), last + 1, False, []


def _comment(text: str, match: re.Match[str], start: int, statement: range) -> Comment:
    line = statement.start + text.count("\n", start, match.start())
    column = match.start() - text.rfind("\n", 0, match.start())
    return Comment(line, column, match[0], statement)

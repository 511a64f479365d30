"""What identifies a finding after lines have moved: its rule, its scope and its line's text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tslint.core.finding import Finding
from tslint.core.lexing import python_statement
from tslint.core.source import Sources

_DEFINITION = re.compile(r"(?:async\s+def|def|class)\s+(\w+)")


class Identity(NamedTuple):
    code: str
    scope: str
    text: str


def identify(finding: Finding, sources: Sources) -> Identity:
    lines = sources.lines(finding.span.path, finding.span.cell)
    index = finding.span.line - 1
    if not 0 <= index < len(lines):
        return Identity(finding.code, "", finding.message)
    code = " ".join(map(_without_comment, lines[index : max(finding.span.end_line, index + 1)]))
    # As on one line, however a formatter wrapped it.
    code = re.sub(r"(?<=[(\[{]) |,? (?=[)\]}])", "", " ".join(code.split()))
    return Identity(finding.code, _scope(lines, index), code[:200])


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

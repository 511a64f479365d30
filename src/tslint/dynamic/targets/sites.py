"""The expression that a frame of the user's code was evaluating."""

import ast
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any

from tslint.core.finding import Span
from tslint.core.source import UnreadableSourceError, read_source
from tslint.dynamic.locate import is_own_file, is_user_file, resolved, span_at
from tslint.dynamic.positions import Position, position_of


@dataclass(frozen=True)
class Site:
    path: Path
    line: int
    position: Position | None = None
    """Not always known under Python 3.10."""
    callee: str | None = None
    """The name of the Python function that this expression called."""
    names: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The globals of its module."""

    @property
    def nodes(self) -> list[ast.AST]:
        """The expression, or where that is not known, all that starts on the line."""
        exact = self._exact()
        return [exact] if exact else nodes_on(self.path, self.line)

    @property
    def span(self) -> Span:
        exact = self._exact()
        if isinstance(exact, ast.If | ast.While | ast.Assert | ast.IfExp):
            return span_of(self.path, exact.test)
        if isinstance(exact, ast.For):
            return span_of(self.path, exact.iter)
        return span_of(self.path, exact) if exact else span_at(self.path, self.line)

    def _exact(self) -> ast.expr | ast.stmt | None:
        if self.position is None:
            return None
        # A method call on a later line than its object starts at the method's name.
        ending = [
            node
            for node in all_nodes(self.path)
            if (node.end_lineno, node.end_col_offset) == self.position[1::2]
        ]
        exact = (node for node in ending if (node.lineno, node.col_offset) == self.position[::2])
        calls = (node for node in reversed(ending) if isinstance(node, ast.Call))
        return next(exact, None) or next(calls, None)


def current_sites() -> tuple[Site, ...]:
    frames = walk_stack(sys._getframe())
    return _sites((frame, line, frame.f_lasti) for frame, line in frames)


def error_sites(error: BaseException) -> tuple[Site, ...]:
    """The user's frames that an error passed through, innermost first."""
    frames, entry = [], error.__traceback__
    while entry:
        frames.append((entry.tb_frame, entry.tb_lineno, entry.tb_lasti))
        entry = entry.tb_next
    return _sites(reversed(frames))


def error_locals(error: BaseException) -> Iterator[Mapping[str, Any]]:
    """The variables of each frame that an error passed through, innermost first."""
    return (frame.f_locals for frame, _ in reversed(list(walk_tb(error.__traceback__))))


def _sites(frames: Iterable[tuple[FrameType, int, int]]) -> tuple[Site, ...]:
    sites: list[Site] = []
    callee = None
    for frame, line, offset in frames:
        code = frame.f_code
        if code.co_name == "export" and is_own_file(code.co_filename):
            break  # What lies beyond called tslint, and is no part of the model.
        if line and is_user_file(code.co_filename):
            path = resolved(code.co_filename)
            position = position_of(code, offset, line, partial(all_nodes, path))
            sites.append(Site(path, line, position, callee, frame.f_globals))
        callee = code.co_name
    return tuple(sites)


def all_nodes(path: Path) -> list[ast.expr | ast.stmt]:
    """Every expression and statement of a file, each before its parts."""
    try:
        return _parse(read_source(path).text)
    except (UnreadableSourceError, SyntaxError, ValueError):
        return []


@lru_cache(maxsize=32)
def _parse(text: str) -> list[ast.expr | ast.stmt]:
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.expr | ast.stmt)]


def nodes_on(path: Path, line: int) -> list[ast.AST]:
    return [node for node in all_nodes(path) if node.lineno == line]


def span_of(path: Path, node: ast.expr | ast.stmt | ast.arg) -> Span:
    lines = read_source(path).lines
    end_line, end_byte = node.end_lineno or node.lineno, node.end_col_offset or 0

    def column(line: int, byte: int) -> int:
        return len(lines[line - 1].encode()[:byte].decode(errors="ignore")) + 1

    start = column(node.lineno, node.col_offset)
    return Span(path, node.lineno, start, end_line, column(end_line, end_byte))

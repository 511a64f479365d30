"""One frame of a stack, whether it is running or was written down by torch."""

import ast
import dis
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from tslint.core.finding import Span
from tslint.locate.files import is_own_file, may_be_users, resolved
from tslint.locate.positions import Position, position_of
from tslint.locate.syntax import all_nodes, column_at, nodes_by_end, span_at, span_of

_CACHE, _PRECALL = dis.opmap.get("CACHE"), dis.opmap.get("PRECALL")


@dataclass(frozen=True, slots=True)
class Site:
    file: str
    line: int
    function: str = ""
    text: str = ""
    """The line as a saved model quotes it."""
    code: CodeType | None = None
    """With `offset`, the instruction. Only a frame that ran here has one."""
    offset: int = 0
    callee: str | None = None
    """The name of the Python function that the instruction called."""
    names: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The globals of its module."""

    @classmethod
    def of(cls, frame: FrameType) -> "Site":
        return cls.at(frame, frame.f_lineno, frame.f_lasti)

    @classmethod
    def at(cls, frame: FrameType, line: int, offset: int, callee: str | None = None) -> "Site":
        code = frame.f_code
        # Once code is hot, the interpreter reports the same call at a neighbouring offset.
        instructions = code.co_code
        while offset > 0 and instructions[offset] == _CACHE:
            offset -= 2
        if instructions[offset] == _PRECALL:
            offset += 2
            while instructions[offset] == _CACHE:
                offset += 2
        line = line or code.co_firstlineno
        return cls(code.co_filename, line, code.co_name, "", code, offset, callee, frame.f_globals)

    @property
    def path(self) -> Path:
        return resolved(self.file)

    @property
    def is_plumbing(self) -> bool:
        """Whether it only passes a call on, on behalf of tslint or of a function mode."""
        return self.function == "__torch_function__" or is_own_file(self.file)

    @property
    def is_users(self) -> bool:
        # Asking for Python files keeps a saved model from having any other file shown.
        is_source = self.file.endswith((".py", ".ipynb")) and self.file.isprintable()
        return is_source and may_be_users(self.file) and not self.is_plumbing

    @property
    def position(self) -> Position | None:
        """The position of the instruction. Not always known under Python 3.10."""
        nodes = partial(all_nodes, self.path)
        return self.code and position_of(self.code, self.offset, self.line, nodes)

    @property
    def span(self) -> Span:
        """The part of its line that was being evaluated."""
        whole = span_at(self.file, max(self.line, 1))
        line, end_line, start, end = self.position or (None,) * 4
        if line != self.line or start is None or end is None:
            return whole
        column = column_at(whole.path, line, start)
        end_column = column_at(whole.path, line, end) if end_line == line else whole.end_column
        return Span(whole.path, line, column, line, end_column) if column < end_column else whole

    @property
    def nodes(self) -> list[ast.AST]:
        """The expression, or where that is not known, all that starts on the line."""
        exact = self._exact()
        return [exact] if exact else [n for n in all_nodes(self.path) if n.lineno == self.line]

    @property
    def expression(self) -> Span:
        """All the lines of what was being evaluated."""
        exact = self._exact()
        if isinstance(exact, ast.If | ast.While | ast.Assert | ast.IfExp):
            return span_of(self.path, exact.test)
        if isinstance(exact, ast.For):
            return span_of(self.path, exact.iter)
        return span_of(self.path, exact) if exact else span_at(self.path, self.line)

    def _exact(self) -> ast.expr | ast.stmt | None:
        if (position := self.position) is None:
            return None
        # A method call on a later line than its object starts at the method's name.
        ending = nodes_by_end(self.path).get(position[1::2], [])
        exact = (node for node in ending if (node.lineno, node.col_offset) == position[::2])
        calls = (node for node in reversed(ending) if isinstance(node, ast.Call))
        return next(exact, None) or next(calls, None)

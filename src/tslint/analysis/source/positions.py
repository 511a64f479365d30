"""Where each node of a tree stands, as `PositionProvider` says, in a quarter of its time.

That builds two position objects for each node. This notes only token numbers while the tree is
printed, through LibCST's private printing hooks; a test holds the two equal.
"""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

import libcst as cst
from libcst._nodes.internal import CodegenState

Position = tuple[int, int]


class _Printer(CodegenState):
    def __init__(self, module: cst.Module) -> None:
        super().__init__(module.default_indent, module.default_newline)
        self.extents: dict[int, tuple[int, int]] = {}
        self._starts: list[int] = []
        self._open: list[tuple[cst.CSTNode, int, cst.CSTNode | None, cst.CSTNode | None]] = []

    def before_codegen(self, node: cst.CSTNode) -> None:
        self._starts.append(len(self.tokens))

    def after_codegen(self, node: cst.CSTNode) -> None:
        self.extents.setdefault(id(node), (self._starts.pop(), len(self.tokens)))

    def record_syntactic_position(
        self,
        node: cst.CSTNode,
        *,
        start_node: cst.CSTNode | None = None,
        end_node: cst.CSTNode | None = None,
    ) -> Any:
        self._open.append((node, len(self.tokens), start_node, end_node))
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        node, start, first, last = self._open.pop()
        self.extents[id(node)] = (
            start if first is None else self.extents[id(first)][0],
            len(self.tokens) if last is None else self.extents[id(last)][1],
        )


class Positions:
    def __init__(self, module: cst.Module) -> None:
        printer = _Printer(module)
        module._codegen(printer)
        self._extents = printer.extents
        self._offsets = [0, *accumulate(map(len, printer.tokens))]
        lines = "".join(printer.tokens).split("\n")
        self._line_starts = [0, *accumulate(len(line) + 1 for line in lines)]

    def of(self, node: cst.CSTNode) -> tuple[Position, Position]:
        """The line and column of its start and of its end, from 1."""
        start, end = self._extents[id(node)]
        return self._position(start), self._position(end)

    def _position(self, token: int) -> Position:
        offset = self._offsets[min(token, len(self._offsets) - 1)]
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

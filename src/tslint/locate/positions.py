"""The part of a line that an instruction evaluates."""

import ast
import dis
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice
from types import CodeType
from typing import Any

Position = tuple[int | None, int | None, int | None, int | None]
"""First and last line, first and last byte."""

_KINDS = {"CALL_": ast.Call, "BINARY_SUBSCR": ast.Subscript, "BINARY_": ast.BinOp}
_OWN_FRAME = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def position_of(
    code: CodeType, offset: int, line: int, nodes: Callable[[], Iterable[ast.AST]]
) -> Position | None:
    """An instruction's position. Python 3.10 has no columns, and needs the file's `nodes`."""
    if positions := getattr(code, "co_positions", None):
        return next(islice(positions(), max(offset, 0) // 2, None), None)
    steps = _steps(code, line)
    if (kind := steps.get(offset)) is None:
        return None
    offsets = [each for each in steps if steps[each] is kind]
    here: list[Any] = [node for node in nodes() if getattr(node, "lineno", None) == line]
    alike: list[Any] = [node for node in here if not _is_stored(node) and type(node) is kind]
    if len(alike) != len(offsets) or any(isinstance(node, _OWN_FRAME) for node in here):
        return None
    # The expressions of a line are evaluated in the order in which they end, inner ones first.
    alike.sort(key=lambda node: (node.end_lineno, node.end_col_offset, -node.col_offset))
    node = alike[offsets.index(offset)]
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


@lru_cache(maxsize=1024)
def _steps(code: CodeType, line: int) -> dict[int, type | None]:
    """For each instruction of a line, the kind of expression that it completes."""
    ranges = [range(start, end) for start, end, number in code.co_lines() if number == line]
    return {
        step.offset: next((v for k, v in _KINDS.items() if step.opname.startswith(k)), None)
        for step in dis.get_instructions(code)
        if any(step.offset in each for each in ranges)
    }

"""Looks for the test of a size that narrowed an axis, in the source files that a model names.

A bound that the export call declared leaves the very same file, so only the source can tell.
"""

import ast
from collections.abc import Collection, Iterator
from pathlib import Path

import onnx

from tslint import locate
from tslint.audit.onnx.nodes import all_nodes, frames_of
from tslint.core.finding import Span

_ORDERINGS = ast.Lt | ast.LtE | ast.Gt | ast.GtE


def own_sources(model: onnx.ModelProto) -> list[Path]:
    """The model's source files on this machine, without libraries, which test many sizes."""
    files = dict.fromkeys(site.file for node in all_nodes(model) for site in frames_of(node))
    return [
        Path(file) for file in files if locate.is_user_file(file) and not locate.is_installed(file)
    ]


def branch_at(sources: Collection[Path], bounds: Collection[int]) -> Span | None:
    """A branch on a size that may have set one of these bounds."""
    for path in sources:
        for function in locate.all_nodes(path):
            for test in _size_tests(function) if isinstance(function, ast.FunctionDef) else ():
                span = locate.span_of(path, test)
                if _may_set(test, bounds) and not locate.only_checks(span):
                    return span
    return None


def _size_tests(function: ast.FunctionDef) -> Iterator[ast.Compare]:
    nodes = list(ast.walk(function))
    sizes: set[str] = set()
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    for assignment in sorted(assignments, key=lambda node: node.lineno):
        if _reads_size(assignment.value, sizes):
            targets = (node for target in assignment.targets for node in ast.walk(target))
            sizes |= {
                n.id for n in targets if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
            }
    branches = (node for node in nodes if isinstance(node, ast.If | ast.IfExp | ast.While))
    for test in (part for branch in branches for part in ast.walk(branch.test)):
        if isinstance(test, ast.Compare) and isinstance(test.ops[0], _ORDERINGS):
            yield from [test] * _reads_size(test, sizes)


def _reads_size(expression: ast.expr, sizes: Collection[str]) -> bool:
    return any(
        getattr(node, "attr", None) in ("shape", "size", "numel")
        or getattr(node, "id", None) in sizes
        for node in ast.walk(expression)
    )


def _may_set(test: ast.Compare, bounds: Collection[int]) -> bool:
    sides = (test.left, *test.comparators)
    numbers = [s.value for s in sides if isinstance(s, ast.Constant) and isinstance(s.value, int)]
    if not numbers or any(isinstance(side, ast.BinOp) for side in sides):
        return True
    return any(abs(number - bound) <= 1 for number in numbers for bound in bounds)

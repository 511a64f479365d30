"""An axis's size in terms of named dimensions, such as `past+cur`. No torch here."""

import ast
import operator
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_LARGEST_SIZE = 2**31


@dataclass(frozen=True)
class Formula:
    text: str
    names: tuple[str, ...]
    tree: ast.expr = field(compare=False, repr=False)

    @classmethod
    def named(cls, name: str) -> "Formula":
        """A lone name, which may be a Python keyword or hold any character."""
        return cls(name, (name,), ast.Name(name))

    @property
    def is_name(self) -> bool:
        return isinstance(self.tree, ast.Name)

    def at(
        self, sizes: Mapping[str, Any], divide: Callable[[Any, Any], Any] = operator.floordiv
    ) -> Any:
        """Its value, for sizes that are numbers or symbols."""

        def value(node: ast.expr) -> Any:
            if isinstance(node, ast.BinOp):
                return _OPERATORS.get(type(node.op), divide)(value(node.left), value(node.right))
            return sizes[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node)

        return value(self.tree)

    def spelt(self, labels: Mapping[str, str]) -> str:
        """As Python, with a label in place of each name that has one."""

        def renamed(node: ast.expr) -> ast.expr:
            if isinstance(node, ast.BinOp):
                return ast.BinOp(renamed(node.left), node.op, renamed(node.right))
            return ast.Name(labels.get(node.id, node.id)) if isinstance(node, ast.Name) else node

        return ast.unparse(renamed(self.tree))


def parse_formula(text: str) -> Formula | None:
    """None unless it joins names and whole numbers with `+`, `-`, `*` and `// number`."""
    try:
        tree = ast.parse(text, mode="eval").body
        names = sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)})
        if names and _is_arithmetic(tree):
            return Formula(ast.unparse(tree).replace(" ", ""), tuple(names), tree)
    except (SyntaxError, ValueError, RecursionError):
        pass
    return None


@cache
def formula_of(text: str) -> Formula:
    """What an entry of `TensorSpec.dims` stands for."""
    return parse_formula(text) or Formula.named(text)


def _is_arithmetic(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(left, ast.FloorDiv(), ast.Constant(int(divisor))):
            return divisor > 0 and _is_arithmetic(left)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            return _is_arithmetic(left) and _is_arithmetic(right)
        case ast.Constant(number):
            return type(number) is int
    return isinstance(node, ast.Name)


def solved(
    axes: Iterable[tuple[Formula, int]], known: Mapping[str, int] | None = None
) -> dict[str, int]:
    """The sizes of the names, from those of the axes. A name that they leave open is left out."""
    sizes = dict(known or {})
    pending = sorted(axes, key=lambda axis: (not axis[0].is_name, "//" in axis[0].text))
    while ready := [axis for axis in pending if len(set(axis[0].names) - sizes.keys()) == 1]:
        formula, size = ready[0]
        (name,) = set(formula.names) - sizes.keys()
        sizes[name] = size if formula.is_name else _inverse(formula, name, size, sizes)
    return sizes


def _inverse(formula: Formula, name: str, size: int, others: Mapping[str, int]) -> int:
    return bisect_left(range(_LARGEST_SIZE), size, key=lambda n: formula.at({**others, name: n}))

"""Walks `ast` trees without their contexts and operators, several times as fast as `ast.walk`."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeVar

_Node = TypeVar("_Node", bound=ast.AST)
_LEAF_FIELDS = frozenset(("ctx", "op", "ops", "id", "attr", "arg", "type_comment"))


class _ChildFields(dict[type, tuple[str, ...]]):
    def __missing__(self, kind: type) -> tuple[str, ...]:
        names = kind._fields if issubclass(kind, ast.AST) and kind is not ast.Constant else ()
        self[kind] = tuple(name for name in names if name not in _LEAF_FIELDS)
        return self[kind]


_FIELDS = _ChildFields()


def children(node: ast.AST) -> list[ast.AST]:
    found: list[ast.AST] = []
    for name in _FIELDS[type(node)]:
        value = getattr(node, name)
        if type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST)]
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def nodes_in(code: Iterable[ast.AST], kind: type[_Node]) -> list[_Node]:
    """Those of one kind in some statements or expressions, in the order of `ast.walk`."""
    return [node for part in code for node in ast.walk(part) if isinstance(node, kind)]


def nodes_by_type(root: ast.AST) -> defaultdict[type, list[Any]]:
    """The node and all below it, each kind in the order of `ast.walk`."""
    found = defaultdict(list)
    pending: list[Any] = [root]
    for node in pending:
        kind = type(node)
        found[kind].append(node)
        for name in _FIELDS[kind]:
            value = getattr(node, name, None)
            if type(value) is list:
                pending += value
            elif value is not None:
                pending.append(value)
    return found

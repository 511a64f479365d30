"""What a constructor does with an argument that has no annotation."""

import argparse
import ast
from typing import Any, Literal

from tslint.dynamic.subjects.inference.hints import source_of, tree_of

_TAKE_SEQUENCES = ("len", "zip", "enumerate", "sum", "list", "tuple", "reversed", "sorted")


def annotation_from_use(maker: Any, name: str) -> Any:
    """The annotation that an argument's use implies: `Literal`, `list`, `type` or `Namespace`."""
    tree = tree_of(source_of(maker.__init__))

    def is_it(node: ast.AST) -> bool:
        return isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in (
            name,
            f"self.{name}",
        )

    uses = [_use(node, is_it) for node in ast.walk(tree)]
    if _is_normalised(tree, name):
        uses = [use for use in uses if use is not list]
    return next(filter(None, uses), None) or _as_namespace(tree, is_it)


def _as_namespace(tree: ast.AST, is_it: Any) -> Any:
    """`Namespace`, if several fields of the argument are read and no method is called."""
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    reads = [n for n in ast.walk(tree) if isinstance(n, ast.Attribute) and is_it(n.value)]
    is_data = called.isdisjoint(reads) and len({node.attr for node in reads}) > 1
    return argparse.Namespace if is_data else None


def _use(node: ast.AST, is_it: Any) -> Any:
    match node:
        case ast.Compare(left=left, comparators=[options]) if is_it(left):
            return _first_text(options)
        case ast.Subscript(value=ast.Dict(keys=[ast.expr() as key, *_]), slice=index) if is_it(
            index
        ):
            return _first_text(key)
        case ast.Subscript(value=value, slice=index) if is_it(value):
            return None if _first_text(index) else list
        case ast.For(iter=value) | ast.comprehension(iter=value) | ast.Starred(value=value):
            return list if is_it(value) else None
        case ast.Call(func=ast.Name(id=function), args=args) if function in _TAKE_SEQUENCES:
            return list if any(map(is_it, args)) else None
        case ast.Call(func=ast.Name() as function) if is_it(function):
            return type
    return None


def _first_text(node: ast.AST) -> Any:
    values = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return next((Literal[value] for value in values if isinstance(value, str)), None)


def _is_normalised(tree: ast.AST, name: str) -> bool:
    """Whether the argument is rebound, as in `size = pair(size)`, so that a number serves."""
    targets = (each for each in ast.walk(tree) if isinstance(each, ast.Name))
    return any(each.id == name and isinstance(each.ctx, ast.Store) for each in targets)

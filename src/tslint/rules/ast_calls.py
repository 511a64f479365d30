"""Reads a call as `ast` holds it."""

import ast
from collections.abc import Iterable


def called_name(node: ast.AST) -> str:
    """`view` for `x.view(...)`; empty for what is no call."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def argument(call: ast.Call, position: int | None, *keywords: str) -> ast.expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((each.value for each in call.keywords if each.arg in keywords), None)


def given_to(call: ast.Call) -> list[ast.expr]:
    """Every argument, by position and by keyword."""
    return [*call.args, *(each.value for each in call.keywords)]


def by_parameter(call: ast.Call, names: Iterable[str]) -> dict[str, ast.expr]:
    """The keywords, and the positional arguments under these names."""
    named = dict(zip(names, call.args, strict=False))
    return named | {str(each.arg): each.value for each in call.keywords}


def is_open_ended(call: ast.Call) -> bool:
    starred = any(isinstance(each, ast.Starred) for each in call.args)
    return starred or any(each.arg is None for each in call.keywords)

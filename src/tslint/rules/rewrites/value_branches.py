"""A branch on a tensor's value that only rescales it, as a `torch.where`."""

import ast

from tslint.analysis.values import Const, Plain
from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import Draft, Unsuitable, require
from tslint.rules.rewrites.facts.tensor_kinds import (
    seen_tensors,
)
from tslint.rules.rewrites.syntax_tree import number, same

_BOUNDS = (
    "clamp",
    "clip",
    "clamp_min",
    "clamp_max",
    "abs",
    "sigmoid",
    "tanh",
    "relu",
    "nan_to_num",
)


def where(draft: Draft) -> str:
    statement = draft.syntax.statement_of(draft.node)
    match statement:
        case ast.If(test, [ast.Assign([ast.Name() as target], chosen)], []):
            other: ast.expr = target
        case ast.If(
            test, [ast.Assign([ast.Name() as target], chosen)], [ast.Assign([twin], other)]
        ):
            require(same(target, twin))
        case _:
            raise Unsuitable
    require(test is draft.node and draft.syntax.text(statement).startswith("if"))
    require(isinstance(test, ast.Compare) or called_name(test) in ("any", "all"))
    require(seen_tensors(draft, test) and len(getattr(test, "ops", [0])) == 1)
    require(called_name(test) or "any(" not in ast.unparse(test))
    sources = {
        _only_tensor(draft, chosen),
        target.id if other is target else _only_tensor(draft, other),
    }
    require(len(sources) == 1)
    parts = ", ".join(draft.code(each) for each in (test, chosen, other))
    draft.replace(statement, f"{target.id} = {module_name(draft, 'torch')}.where({parts})")
    draft.assume(f"`{sources.pop()}` holds floating-point numbers")
    return "choose with `torch.where`"


def _only_tensor(draft: Draft, node: ast.expr) -> str:
    """The one tensor in arithmetic that keeps its shape, and has a finite gradient everywhere."""
    match node:
        case ast.Name(id=name) if seen_tensors(draft, node):
            return name
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            return _only_tensor(draft, inner)
        case ast.BinOp(left, ast.Div(), right) if number(right):
            return _only_tensor(draft, left)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            varying = [side for side in (left, right) if not _is_setting(draft, side)]
            names = {_only_tensor(draft, side) for side in varying}
            require(len(names) == 1)
            return names.pop()
        case ast.Call(ast.Attribute(owner, name), args, keywords) if name in _BOUNDS:
            operands = [*args, *(each.value for each in keywords)]
            tensor, *rest = operands if draft.callee(node) else [owner, *operands]
            require(all(_is_setting(draft, each) for each in rest))
            return _only_tensor(draft, tensor)
    raise Unsuitable


def _is_setting(draft: Draft, node: ast.expr) -> bool:
    seen = draft.values(node)
    is_plain = bool(seen) and all(isinstance(value, Const | Plain) for value in seen)
    return number(node) is not None or (is_plain and isinstance(node, ast.Attribute))

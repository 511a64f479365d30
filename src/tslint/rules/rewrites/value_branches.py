"""A branch on a tensor's value, as a `torch.where` or a `torch.cond`."""

import ast
import re

from tslint.analysis.values import Const, Plain
from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.additions import helper, module_name
from tslint.rules.rewrites.choices import Choice, choice_of
from tslint.rules.rewrites.draft import Draft, Unsuitable, require
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import number

_BOUNDS = frozenset("clamp clip clamp_min clamp_max abs sigmoid tanh relu nan_to_num".split())
_CHANGES_THE_SHAPE = re.compile(
    r"view|reshape|flatten|(un)?squeeze|cat|stack|pad|interpolate|\w*pool\w*|transpose|permute"
    r"|nonzero|unique|masked_select|repeat|expand|narrow|topk"
)
_CHOOSE = '''def {name}(test, if_true, if_false):
    """`if_true() if test else if_false()`, with both sides in an exported graph."""
    if {torch}.jit.is_tracing():
        return {torch}.where(test, if_true(), if_false())
    if {torch}.compiler.is_exporting():  # `cond` refuses a result that aliases an input.
        return {torch}.cond(test, lambda: if_true().clone(), lambda: if_false().clone())
    return if_true() if test else if_false()
'''


def where(draft: Draft) -> str:
    choice = choice_of(draft)
    test, chosen, other = _oriented(draft, choice)
    sources = {_only_tensor(draft, side) for side in (chosen, other)}
    require(len(sources) == 1)
    parts = ", ".join([test, draft.code(chosen), draft.code(other)])
    choice.become(draft, f"{module_name(draft, 'torch')}.where({parts})")
    draft.assume(f"`{sources.pop()}` holds floating-point numbers")
    return "choose with `torch.where`"


def both_sides(draft: Draft) -> str:
    """Eager mode still runs one side alone, so layers keep their state and gradients stay finite.

    `torch.cond` itself would compile both sides there, and refuse a batch norm that trains.
    """
    draft.not_for("script")
    choice = choice_of(draft)
    test, chosen, other = _oriented(draft, choice)
    for side in (chosen, other):
        require(isinstance(side, ast.Name) or seen_tensors(draft, side))
        for node in ast.walk(side):
            require(not isinstance(node, ast.NamedExpr | ast.Yield | ast.Await))
            require(not re.fullmatch(r"super|\w*[a-z]_", called_name(node)))
    require(_is_tensor(draft, chosen) and _is_tensor(draft, other))
    if not draft.on_trial:
        require(_reshapings(draft, chosen) == _reshapings(draft, other))
    name = helper(draft, "_choose", _CHOOSE)
    choice.become(
        draft, f"{name}({test}, lambda: {draft.code(chosen)}, lambda: {draft.code(other)})"
    )
    draft.assume("both sides give one shape and dtype, and either can run for any input")
    return "put both sides into the graph, with `torch.where` or `torch.cond`"


def _reshapings(draft: Draft, side: ast.expr) -> list[str]:
    """The steps that may give it another shape than its operands have."""
    found = []
    for node in ast.walk(side):
        if isinstance(node, ast.Subscript) and seen_tensors(draft, node.value):
            found.append(f"[{ast.unparse(node.slice)}]")
        elif _CHANGES_THE_SHAPE.fullmatch(called_name(node)):
            found.append(called_name(node))
    return sorted(found)


def _oriented(draft: Draft, choice: Choice) -> tuple[str, ast.expr, ast.expr]:
    """The test as a tensor of one truth value, and the sides to go with it."""
    test, chosen, other = choice.test, choice.chosen, choice.other
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test, chosen, other = test.operand, other, chosen
    return _truth_tensor(draft, test), chosen, other


def _truth_tensor(draft: Draft, test: ast.expr) -> str:
    match draft.syntax.definition(test):
        case ast.BoolOp(sign, parts) as whole if whole is test:
            joint = " & " if isinstance(sign, ast.And) else " | "
            return joint.join(f"({_truth_tensor(draft, each)})" for each in parts)
        case ast.Compare(ops=[_]) as compared:
            calls = (node for node in ast.walk(compared) if isinstance(node, ast.Call))
            require(not any(draft.callee(each) in ("any", "all") for each in calls))
        case ast.Call(ast.Attribute(attr="any" | "all")):
            pass
        case _:
            raise Unsuitable
    require(seen_tensors(draft, test))
    return draft.code(test)


def _is_tensor(draft: Draft, node: ast.expr) -> bool:
    """The target of an assignment has no value of its own, but its other mentions do."""
    if isinstance(node, ast.Name) and not draft.values(node):
        return any(seen_tensors(draft, each) for each in draft.syntax.reads(node))
    return bool(seen_tensors(draft, node))


def _only_tensor(draft: Draft, node: ast.expr) -> str:
    """The one tensor in arithmetic that keeps its shape, and has a finite gradient everywhere."""
    match node:
        case ast.Name(id=name) if _is_tensor(draft, node):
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

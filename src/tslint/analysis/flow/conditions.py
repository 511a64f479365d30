"""Comparisons, and the places where Python asks whether a value is true."""

import operator
from collections.abc import Callable
from typing import Any

import libcst as cst

from tslint.analysis.events import Branch
from tslint.analysis.flow import expressions, operators
from tslint.analysis.flow.state import Frame
from tslint.analysis.joining import join
from tslint.analysis.library import tensors
from tslint.analysis.shapes import Dim, Origin, Varies
from tslint.analysis.values import (
    FALSE,
    PLAIN,
    TRUE,
    UNKNOWN,
    Const,
    Maybe,
    Object,
    OneOf,
    Plain,
    Seq,
    Size,
    Sizes,
    Table,
    Tensor,
    Value,
    integer,
    is_none,
    live_tensor,
    present,
    sizes_in,
    truth,
    varying_size,
)

_ORDERINGS: dict[type, Callable[[Any, Any], bool]] = {
    cst.Equal: operator.eq,
    cst.NotEqual: operator.ne,
    cst.LessThan: operator.lt,
    cst.LessThanEqual: operator.le,
    cst.GreaterThan: operator.gt,
    cst.GreaterThanEqual: operator.ge,
}
_EQUALITIES = (cst.Equal, cst.NotEqual, cst.In, cst.NotIn)


def test(frame: Frame, node: cst.CSTNode, *, loops: bool = False) -> tuple[Value, list[Branch]]:
    """Evaluate a condition. Also returns the questions about sizes or values that it asked."""
    start = len(frame.run.events)
    value = expressions.evaluate(frame, node)
    _ask(frame, node, value)
    asked = [event for event in frame.run.events[start:] if type(event) is Branch]
    for branch in asked:
        branch.loops |= loops and branch.place.activation is frame.activation
    return (TRUE if _truth_of(value) else value), asked


def _ask(frame: Frame, node: cst.CSTNode, value: Value) -> None:
    if type(value) is Maybe and type(value.value) is Tensor and not value.value.live:
        return  # `if self.bias:` works only where there is none.
    value = present(value)
    if isinstance(value, Plain) and value.frozen_by:
        value.frozen_by.steers = True
    elif isinstance(value, Size | Tensor) and frame.in_forward:
        frame.record(Branch(frame.place(node), value))


def evaluate_logic(frame: Frame, node: cst.BooleanOperation) -> Value:
    """Python asks about the left side here, but the author sees one test, where it is used."""
    decisive = type(node.operator) is cst.Or
    events = frame.run.events
    start = len(events)
    left, end = expressions.evaluate(frame, node.left), len(events)
    outcome = _truth_of(left)
    if outcome is decisive:
        return left
    if outcome is not None:
        return expressions.evaluate(frame, node.right)
    with frame.run.uncertain():
        right = expressions.evaluate(frame, node.right)
    if isinstance(right, Const) and right.value is decisive:
        if frame.activation.exporter != "script":
            # Whatever the left side gives, the outcome is the same.
            here = frame.activation
            events[start:end] = [e for e in events[start:end] if e.place.activation is not here]
        return right
    recorded = [side for side in (present(left), present(right)) if _is_recorded(side)]
    if recorded:
        return next((side for side in recorded if _is_hazard(side)), recorded[0])
    return join(present(left), right)


def _truth_of(value: Value) -> bool | None:
    return True if isinstance(value, Object) and value.children is None else truth(value)


def _is_recorded(value: Value) -> bool:
    return isinstance(value, Size | Tensor) or (isinstance(value, Plain) and bool(value.frozen_by))


def _is_hazard(value: Value) -> bool:
    return bool(varying_size(value) or live_tensor(value))


def evaluate_comparison(frame: Frame, node: cst.Comparison) -> Value:
    left = expressions.evaluate(frame, node.left)
    results = []
    for target in node.comparisons:
        right = expressions.evaluate(frame, target.comparator)
        results.append(_compare(frame, node, type(target.operator), left, right))
        left = right
    undecided = [result for result in results if truth(result) is not True]
    if any(truth(result) is False for result in undecided):
        return FALSE
    recorded = (result for result in undecided if isinstance(result, Size | Tensor))
    return next(recorded, undecided[0] if undecided else TRUE)


def _compare(frame: Frame, node: cst.CSTNode, sign: type, left: Value, right: Value) -> Value:
    if sign in (cst.Is, cst.IsNot) or (sign in _EQUALITIES[:2] and is_none(right)):
        frame.run.mode_queries += 1
        same = _identical(left, right)
        return PLAIN if same is None else Const(same is (sign in (cst.Is, cst.Equal)))
    left, right = present(left), present(right)
    if sign in (cst.In, cst.NotIn):
        return _contains(left, right, negated=sign is cst.NotIn)
    if type(left) is Const and type(right) is Const:
        try:
            return Const(_ORDERINGS[sign](left.value, right.value))
        except TypeError:
            return PLAIN
    sizes = [*sizes_in(left), *sizes_in(right)]
    if _is_tensor_beside(left, right, sizes) or _is_tensor_beside(right, left, sizes):
        result = tensors.elementwise(frame.place(node), left, right)
        result.boolean, result.dtype = True, "bool"
        operators.mark_inputs(frame, result)
        return result
    if not sizes:
        return operators.plain_from(PLAIN, *(v for v in (left, right) if v is not UNKNOWN))
    if _tests_for_empty(sign, left, right) or _tests_for_empty(sign, right, left):
        return PLAIN
    return _compare_sizes(sign, left, right, sizes)


def _is_tensor_beside(value: Value, other: Value, sizes: list[Size]) -> bool:
    named = isinstance(other, Const) and isinstance(other.value, str)
    return type(value) is Tensor and not named and (value.sure or not sizes)


def _compare_sizes(sign: type, left: Value, right: Value, sizes: list[Size]) -> Value:
    ours, theirs = _axes(left), _axes(right)
    if ours and ours == theirs:
        return PLAIN
    if isinstance(left, Sizes) and isinstance(right, Sizes) and _compares_layouts(left, right):
        return PLAIN
    unseen = any(isinstance(side, Tensor) or side is UNKNOWN for side in (left, right))
    if unseen and sign in _EQUALITIES:
        return PLAIN  # Most likely another size of the same input, and so always equal.
    one_sided = isinstance(left, Plain | Const) or isinstance(right, Plain | Const)
    doubtful = len(sizes) == 2 and all(Varies.NO < size.likelihood < Varies.YES for size in sizes)
    is_match = sign in _EQUALITIES and (one_sided or doubtful) and sizes[0].form == "axis"
    return operators.size_from(*sizes, form="match" if is_match else "test")


def _compares_layouts(left: Sizes, right: Sizes) -> bool:
    """The whole shapes of two inputs are compared to tell, say, labels from one-hot rows."""
    whole = all(side.start == 0 and side.shape.origin is Origin.INPUT for side in (left, right))
    return whole or left.shape is right.shape


def _axes(value: Value) -> list[Dim] | None:
    items = value.items if isinstance(value, Seq) else [value]
    axes = [item.dims[0] for item in items if isinstance(item, Size) and item.form == "axis"]
    return axes if len(axes) == len(items) else None


def _tests_for_empty(sign: type, size: Value, bound: Value) -> bool:
    """No deployment sends an input with no elements, though a mask can select none."""
    if not isinstance(size, Size) or not size.is_as_read or size.follows_data:
        return False
    limit = integer(bound)
    return limit == 0 or (limit == 1 and sign in (cst.LessThan, cst.GreaterThanEqual))


def _identical(left: Value, right: Value) -> bool | None:
    if type(left) is Const and type(right) is Const:
        return left.value == right.value and type(left.value) is type(right.value)
    other = left if is_none(right) else right if is_none(left) else None
    if other is None or other is UNKNOWN or isinstance(other, Plain | Maybe | OneOf):
        return None
    return None if isinstance(other, Tensor) and other.polymorphic else False


def _contains(item: Value, container: Value, *, negated: bool) -> Value:
    if isinstance(item, Const):
        if isinstance(container, Table) and container.other is None and container.branch:
            return PLAIN if item.value in container.entries else Const(negated)
        if isinstance(container, Seq) and container.exact:
            known = [entry.value for entry in container.items if isinstance(entry, Const)]
            if len(known) == len(container.items):
                return Const((item.value in known) is not negated)
    if isinstance(item, Size) and isinstance(container, Seq):
        return operators.size_from(item, form="match" if item.form == "axis" else "test")
    return PLAIN


def assume(frame: Frame, node: cst.CSTNode, holds: bool) -> None:
    """Learn from a check that raises otherwise: a size that must equal a constant is fixed."""
    if frame.run.conditional or not frame.in_forward:
        return
    if isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Not):
        assume(frame, node.expression, not holds)
    elif isinstance(node, cst.BooleanOperation):
        if isinstance(node.operator, cst.And) is holds:
            assume(frame, node.left, holds)
            assume(frame, node.right, holds)
    elif isinstance(node, cst.Comparison) and len(node.comparisons) == 1:
        sign = type(node.comparisons[0].operator)
        if sign in ((cst.Equal, cst.In) if holds else (cst.NotEqual, cst.NotIn)):
            start = len(frame.run.events)
            left = expressions.operand(frame, node.left)
            right = expressions.operand(frame, node.comparisons[0].comparator)
            del frame.run.events[start:]
            _fix_axes(left, right)
            _fix_axes(right, left)


def _fix_axes(sizes: Value, wanted: Value) -> None:
    constant = isinstance(wanted, Plain | Const | Seq) and not any(sizes_in(wanted))
    if constant or (isinstance(wanted, Size) and not wanted.likelihood):
        for axis in _axes(sizes) or ():
            axis.fix()

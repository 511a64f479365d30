"""Arithmetic on constants, sizes, tensors and sequences."""

import operator
from collections.abc import Callable
from typing import Any, Literal

import libcst as cst

from tslint.analysis.events import Arithmetic, Operation
from tslint.analysis.flow import conditions, expressions
from tslint.analysis.flow.state import Frame
from tslint.analysis.library import dtypes, tensors
from tslint.analysis.shapes import Origin
from tslint.analysis.values import (
    FLOAT,
    PLAIN,
    UNKNOWN,
    Const,
    Plain,
    Seq,
    Size,
    Sizes,
    Tensor,
    Value,
    integer,
    truth,
)

_FOLDED: dict[type, Callable[[Any, Any], object]] = {
    cst.Add: operator.add,
    cst.Subtract: operator.sub,
    cst.Multiply: operator.mul,
    cst.FloorDivide: operator.floordiv,
    cst.Modulo: operator.mod,
}
_SYMBOLS: dict[type, str] = {
    cst.Add: "+",
    cst.Subtract: "-",
    cst.Multiply: "*",
    cst.Divide: "/",
    cst.FloorDivide: "//",
    cst.Modulo: "%",
    cst.Power: "**",
    cst.MatrixMultiply: "@",
    cst.BitAnd: "&",
    cst.BitOr: "|",
    cst.BitXor: "^",
    cst.LeftShift: "<<",
    cst.RightShift: ">>",
}
_LOGICAL = (cst.BitAnd, cst.BitOr, cst.BitXor)
_TELLING = (cst.FloorDivide, cst.LeftShift, cst.RightShift, *_LOGICAL)
"""These can fail whatever the dtype."""
_LARGE_EXPONENTS = range(24, 64)
"""Smaller powers are widths and strides, whose values seldom matter."""
_LONGEST_REPEAT = 8


def evaluate_binary(frame: Frame, node: cst.BinaryOperation) -> Value:
    left, right = expressions.operand(frame, node.left), expressions.operand(frame, node.right)
    return combine(frame, node, type(node.operator), left, right)


def combine(
    frame: Frame, node: cst.CSTNode, sign: type[cst.CSTNode], left: Value, right: Value
) -> Value:
    if isinstance(left, Seq | Sizes) or isinstance(right, Seq | Sizes):
        return _with_sequence(frame, node, sign, left, right)
    if type(left) is Tensor or type(right) is Tensor:
        return _of_tensors(frame, node, sign, left, right)
    if type(left) is Size or type(right) is Size:
        if sign is cst.Modulo and type(left) is Const and isinstance(left.value, str):
            return PLAIN
        return _of_sizes(frame, node, sign, left, right)
    small = (integer(left), integer(right))
    if sign in _FOLDED and all(number is not None and abs(number) < 2**64 for number in small):
        by_zero = small[1] == 0 and sign in (cst.FloorDivide, cst.Modulo)
        return PLAIN if by_zero else Const(_FOLDED[sign](*small))
    if (sign, small[0]) in ((cst.Power, 2), (cst.LeftShift, 1)) and small[1] in _LARGE_EXPONENTS:
        return Const(1 << (small[1] or 0))
    result = plain_from(left, right)
    is_float = sign is cst.Divide or dtypes.is_float(left) or dtypes.is_float(right)
    return FLOAT if result is PLAIN and is_float else result


def _of_sizes(
    frame: Frame, node: cst.CSTNode, sign: type[cst.CSTNode], left: Value, right: Value
) -> Size:
    result = size_from(left, right, form=_form(sign, left, right))
    negated = type(left) is Size and left.negated
    if sign is cst.FloorDivide and negated != ((integer(right) or 0) < 0):
        frame.record(Operation(frame.place(node), sign, left, right))
    is_small = abs(integer(right) or 0) == 1 and sign in (cst.Add, cst.Subtract)
    result.negated = negated and (is_small or (sign is cst.Multiply and (integer(right) or 0) > 0))
    return result


def _of_tensors(
    frame: Frame, node: cst.CSTNode, sign: type[cst.CSTNode], left: Value, right: Value
) -> Tensor:
    place, symbol = frame.place(node), _SYMBOLS[sign]
    if sign not in (cst.Add, cst.Multiply):
        mark_inputs(frame, left, right)
    if sign is cst.MatrixMultiply:
        result = tensors.multiply_matrices(place, left, right)
    else:
        result = tensors.elementwise(place, left, right, keeps_bool=sign in _LOGICAL)
    dtype = dtypes.promoted(symbol, (left, right))
    result.dtype = None if sign is cst.Divide and dtype in dtypes.INTEGERS else dtype
    result.signed = dtypes.is_signed(symbol, left, right)
    result.floating = sign is cst.Divide or dtypes.is_float(left) or dtypes.is_float(right)
    is_telling = sign in _TELLING or (sign is cst.Power and type(right) is Size)
    if dtype or (is_telling and result.certain):
        frame.record(Arithmetic(place, symbol, dtype, left, right, result))
    if type(node) is cst.AugAssign and type(left) is Tensor:
        result.dtype = left.dtype
    return result


def mark_inputs(frame: Frame, *operands: Value) -> None:
    """An exporter passes tensors or containers of them, and no container does arithmetic."""
    for operand in operands if frame.run.whole_model else ():
        if isinstance(operand, Tensor) and operand.shape.origin is Origin.INPUT:
            operand.sure = True


def _form(
    sign: type, left: Value, right: Value
) -> Literal["shifted", "number", "fraction", "test"]:
    if (
        sign is cst.Subtract
        and isinstance(left, Size)
        and (left.form, integer(right)) == ("axis", 1)
    ):
        return "shifted"
    if sign in _LOGICAL:
        return "test"
    inexact = any(
        (isinstance(side, Size) and side.form == "fraction")
        or (isinstance(side, Const) and isinstance(side.value, float))
        for side in (left, right)
    )
    return "fraction" if inexact or sign is cst.Divide else "number"


def size_from(
    *values: Value,
    form: Literal["count", "shifted", "number", "fraction", "test", "match"] = "number",
) -> Size:
    sizes = [value for value in values if type(value) is Size]
    dims = sizes[0].dims
    if len(sizes) > 1:
        dims = tuple(dict.fromkeys([dim for size in sizes for dim in size.dims]))
    return Size(dims, next((size.read for size in sizes if size.varies), sizes[0].read), form)


def plain_from(*values: Value) -> Value:
    """The result of Python arithmetic, which remembers a frozen size that went into it."""
    for value in values:
        if type(value) is Plain and value.frozen_by:
            return value
    return UNKNOWN if UNKNOWN in values else PLAIN


def _with_sequence(
    frame: Frame, node: cst.CSTNode, sign: type[cst.CSTNode], left: Value, right: Value
) -> Value:
    if sign is cst.Add:
        return _concatenate(frame, left, right)
    sequence, count = (left, right) if isinstance(left, Seq) else (right, left)
    if sign is not cst.Multiply or not isinstance(sequence, Seq):
        return PLAIN
    if isinstance(count, Size | Tensor):
        frame.record(Operation(frame.place(node), sign, sequence, count))
    times = integer(count)
    if times is not None and times * len(sequence.items) <= _LONGEST_REPEAT:
        return Seq(sequence.items * times, sequence.exact, sequence.kind, frame.run.branch)
    return Seq(list(sequence.items), False, sequence.kind, frame.run.branch)


def _concatenate(frame: Frame, left: Value, right: Value) -> Seq:
    result = Seq([], branch=frame.run.branch)
    for side in (left, right):
        if isinstance(side, Seq):
            result.items += side.items
            result.exact &= side.exact
            result.kind = side.kind if result.kind == "tuple" else result.kind
        else:
            result.items.append(side if isinstance(side, Sizes | Tensor) else PLAIN)
            result.exact = False
            result.kind = "size" if isinstance(side, Sizes) else result.kind
    if len(result.items) > 4 * _LONGEST_REPEAT:
        result.items, result.exact = result.items[: 4 * _LONGEST_REPEAT], False
    return result


def evaluate_unary(frame: Frame, node: cst.UnaryOperation) -> Value:
    if type(node.operator) is cst.Not:
        outcome = truth(conditions.test(frame, node.expression)[0])
        return PLAIN if outcome is None else Const(not outcome)
    value = expressions.operand(frame, node.expression)
    if isinstance(value, Const):
        negates = type(node.operator) is cst.Minus and isinstance(value.value, int | float)
        return Const(-value.value) if negates else PLAIN  # type: ignore[operator]
    if isinstance(value, Size):
        size = size_from(value, form="fraction" if value.form == "fraction" else "number")
        size.negated = type(node.operator) is cst.Minus and not value.negated
        return size
    return value

"""Evaluates expressions: names, literals, containers and comprehensions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import libcst as cst

from tslint.analysis.events import Compile, Operation
from tslint.analysis.flow import (
    attributes,
    calls,
    conditions,
    indexing,
    iteration,
    names,
    narrowing,
    operators,
    targets,
)
from tslint.analysis.flow.state import Frame
from tslint.analysis.joining import join, join_all
from tslint.analysis.values import (
    FALSE,
    NONE,
    PLAIN,
    TRUE,
    UNKNOWN,
    Const,
    Function,
    Maybe,
    Seq,
    Size,
    Sizes,
    Table,
    Value,
    contents,
    truth,
)

_KEYWORDS = {"None": NONE, "True": TRUE, "False": FALSE}
_ELLIPSIS = Const(...)


def evaluate(frame: Frame, node: cst.CSTNode) -> Value:
    value = _HANDLERS.get(type(node), _unlisted)(frame, node)
    activation = frame.activation
    frame.run.evaluated[activation.fragment].append((node, value))
    if activation.exporter == "script":
        note_compiled(frame, node, value)
    return value


def note_compiled(frame: Frame, node: cst.CSTNode, value: Value) -> None:
    if frame.in_forward:
        if node not in frame.activation.values:
            frame.record(Compile(frame.place(node)))
        frame.activation.values[node] = value


def operand(frame: Frame, node: cst.CSTNode) -> Value:
    """The value of an expression that is used, and so is not None."""
    value = evaluate(frame, node)
    return value.value if type(value) is Maybe else value


def _name(frame: Frame, node: cst.Name) -> Value:
    scope: Frame | None = frame
    while scope is not None:
        value = scope.variables.get(node.value)
        if value is not None:
            if type(value) is Size and value.updated_by:
                _note_alias(frame, node, value.updated_by)
            return value
        scope = scope.outer
    return _KEYWORDS.get(node.value) or names.lookup(frame.run, frame.module, node.value)


def _note_alias(frame: Frame, name: cst.Name, update: Operation) -> None:
    """The updated name itself holds the old size only in a branch that skips the update."""
    match update.place.node:
        case cst.AugAssign(target=cst.Name(value=updated)) if updated == name.value:
            if update.place.activation is frame.activation:
                return
    update.used_at = update.used_at or frame.place(name)


def _integer(frame: Frame, node: cst.Integer) -> Value:
    return Const(int(node.value, 0)) if len(node.value) < 20 else PLAIN


def _string(frame: Frame, node: cst.SimpleString) -> Value:
    return PLAIN if "\\" in node.value else Const(node.raw_value)


def _formatted(frame: Frame, node: cst.FormattedString) -> Value:
    first = node.parts[0] if node.parts else None
    if isinstance(first, cst.FormattedStringText) and first.value == "cuda:":
        return Const("cuda")
    return PLAIN


def _sequence(frame: Frame, node: cst.Tuple | cst.List | cst.Set) -> Value:
    result = Seq([], kind="tuple" if type(node) is cst.Tuple else "list", branch=frame.run.branch)
    for element in node.elements:
        if type(element) is cst.Element:
            result.items.append(evaluate(frame, element.value))
            continue
        spread = operand(frame, element.value)
        if isinstance(spread, Sizes):
            result.items.append(spread)
            result.exact, result.kind = False, "size"
        else:
            inner = iteration.elements(frame, element.value, spread)
            result.items += inner.items
            result.exact &= inner.exact
    return result


def _dict(frame: Frame, node: cst.Dict) -> Value:
    table = Table({}, branch=frame.run.branch)
    for element in node.elements:
        value = evaluate(frame, element.value)
        if isinstance(element, cst.DictElement):
            indexing.put(table, evaluate(frame, element.key), value)
        elif isinstance(value, Table):
            table.entries.update(value.entries)
            table.other = table.other or value.other
        else:
            table.other = table.other or PLAIN
    return table


def _rounds(frame: Frame, loop: cst.CompFor | None, result: Seq) -> Iterator[None]:
    """Binds the variables of a comprehension, and yields for each element that it may make."""
    if loop is None:
        yield
        return
    source = iteration.elements(frame, loop.iter, operand(frame, loop.iter))
    each, exact = iteration.rounds(frame, source)
    result.exact &= exact
    frame.run.unrolled += len(each) > 1
    for item in each:
        targets.assign(frame, loop.target, item)
        if _passes(frame, loop.ifs, result):
            yield from _rounds(frame, loop.inner_for_in, result)
    frame.run.unrolled -= len(each) > 1


def _passes(frame: Frame, filters: Sequence[cst.CompIf], result: Seq) -> bool:
    for condition in filters:
        outcome = truth(conditions.test(frame, condition.test)[0])
        if outcome is False:
            return False
        result.exact &= outcome is True
    return True


def _comprehension(frame: Frame, node: cst.ListComp | cst.GeneratorExp | cst.SetComp) -> Value:
    inner, result = frame.inner(), Seq([], kind="list", branch=frame.run.branch)
    result.items = [evaluate(inner, node.elt) for _ in _rounds(inner, node.for_in, result)]
    return result


def _dict_comprehension(frame: Frame, node: cst.DictComp) -> Value:
    inner, table, extent = frame.inner(), Table({}, branch=frame.run.branch), Seq([])
    for _ in _rounds(inner, node.for_in, extent):
        indexing.put(table, evaluate(inner, node.key), evaluate(inner, node.value))
    if not extent.exact:
        return Table({}, join_all(contents(table), PLAIN))
    return table


def _lambda(frame: Frame, node: cst.Lambda) -> Value:
    frame.run.closed_over.append(frame)
    return Function("lambda", frame.module, local=(frame.activation.fragment, node, frame))


def _named(frame: Frame, node: cst.NamedExpr) -> Value:
    value = evaluate(frame, node.value)
    targets.assign(frame, node.target, value)
    return value


def _yield(frame: Frame, node: cst.Yield) -> Value:
    if isinstance(node.value, cst.From):
        frame.yields += iteration.elements(frame, node, operand(frame, node.value.item)).items
    else:
        frame.yields.append(evaluate(frame, node.value) if node.value else NONE)
    return UNKNOWN


def _choice(frame: Frame, node: cst.IfExp) -> Value:
    outcome = truth(conditions.test(frame, node.test)[0])
    if outcome is not None:
        return evaluate(frame, node.body if outcome else node.orelse)
    arms = zip((node.body, node.orelse), narrowing.not_none(frame, node.test), strict=True)
    with frame.run.uncertain():
        body, other = (_arm(frame, arm, known) for arm, known in arms)
    return join(body, other)


def _arm(frame: Frame, node: cst.BaseExpression, known: narrowing.Known) -> Value:
    value = evaluate(frame, node)
    return known.get(node.value, value) if type(node) is cst.Name else value


_HANDLERS: dict[type, Callable[[Frame, Any], Value]] = {}


def _unlisted(frame: Frame, node: cst.CSTNode) -> Value:
    if _HANDLERS:
        return UNKNOWN
    _HANDLERS.update(_handlers())
    return _HANDLERS.get(type(node), _unlisted)(frame, node)


def _handlers() -> dict[type, Callable[[Frame, Any], Value]]:
    """Built on first use, because the interpreter's modules import one another."""
    return {
        cst.Name: _name,
        cst.Integer: _integer,
        cst.Float: lambda _, node: Const(float(node.value)),
        cst.Imaginary: lambda _, node: PLAIN,
        cst.SimpleString: _string,
        cst.ConcatenatedString: lambda _, node: PLAIN,
        cst.FormattedString: _formatted,
        cst.Ellipsis: lambda _, node: _ELLIPSIS,
        cst.Tuple: _sequence,
        cst.List: _sequence,
        cst.Set: _sequence,
        cst.Dict: _dict,
        cst.ListComp: _comprehension,
        cst.SetComp: _comprehension,
        cst.GeneratorExp: _comprehension,
        cst.DictComp: _dict_comprehension,
        cst.Lambda: _lambda,
        cst.NamedExpr: _named,
        cst.Yield: _yield,
        cst.IfExp: _choice,
        cst.Attribute: attributes.evaluate_attribute,
        cst.Subscript: indexing.evaluate_subscript,
        cst.Call: calls.evaluate_call,
        cst.BinaryOperation: operators.evaluate_binary,
        cst.UnaryOperation: operators.evaluate_unary,
        cst.Comparison: conditions.evaluate_comparison,
        cst.BooleanOperation: conditions.evaluate_logic,
    }

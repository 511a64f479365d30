"""Executes statements. Both sides of an undecided branch run, and their variables are joined."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import libcst as cst
from libcst.helpers import get_full_name_for_node

from tslint.analysis.compiling import may_be_static
from tslint.analysis.events import Operation
from tslint.analysis.flow import (
    attributes,
    calls,
    conditions,
    expressions,
    indexing,
    iteration,
    names,
    narrowing,
    operators,
    targets,
)
from tslint.analysis.flow.caches import CacheGuard
from tslint.analysis.flow.state import Frame
from tslint.analysis.joining import join
from tslint.analysis.source.fragment import walk
from tslint.analysis.source.outline import Imported
from tslint.analysis.values import (
    NONE,
    PLAIN,
    UNKNOWN,
    Const,
    Function,
    Seq,
    Size,
    Table,
    Tensor,
    Value,
    leaves,
    truth,
)

Variables = dict[str, Value]
_BINARY_FORMS: dict[str, type[cst.CSTNode]] = {
    name: getattr(cst, name.removesuffix("Assign"))
    for name in dir(cst)
    if name.endswith("Assign") and hasattr(cst, name.removesuffix("Assign"))
}


def execute(frame: Frame, body: Sequence[cst.CSTNode]) -> bool:
    """Returns whether control can reach the end of the block."""
    for statement in body:
        frame.statement = statement
        handler = _HANDLERS.get(type(statement))
        if handler and handler(frame, statement) is False:
            return False
    return True


def _expression(frame: Frame, node: cst.Expr) -> None:
    if type(node.value) is cst.Call:
        result = calls.evaluate_call(frame, node.value, discarded=True)
        if frame.activation.exporter == "script":
            expressions.note_compiled(frame, node.value, result)
    elif type(node.value) is not cst.SimpleString:
        expressions.evaluate(frame, node.value)


def _assign(frame: Frame, node: cst.Assign) -> None:
    value = expressions.evaluate(frame, node.value)
    for target in node.targets:
        targets.assign(frame, target.target, value)


def _annotated(frame: Frame, node: cst.AnnAssign) -> None:
    if node.value:
        targets.assign(frame, node.target, expressions.evaluate(frame, node.value))


def _augmented(frame: Frame, node: cst.AugAssign) -> None:
    sign, target = _BINARY_FORMS[type(node.operator).__name__], node.target
    left, right = expressions.operand(frame, target), expressions.operand(frame, node.value)
    if isinstance(left, Seq) and left.kind == "list" and sign is cst.Add:
        more = iteration.elements(frame, node.value, right)
        left.exact &= more.exact and left.branch is frame.run.branch
        left.items += more.items[:8]
        return
    value = operators.combine(frame, node, sign, left, right)
    if isinstance(left, Size) and frame.in_forward:
        update = Operation(frame.place(node), sign, left, right, in_place=True)
        frame.record(update)
        if isinstance(target, cst.Name):
            left.updated_by = update
    if isinstance(target, cst.Attribute):
        owner, in_place = expressions.operand(frame, target.value), isinstance(left, Tensor)
        attributes.write(frame, node, owner, target.attr.value, value, in_place=in_place)
    elif isinstance(target, cst.Subscript):
        indexing.write(frame, target, value, augmented=True)
    else:
        targets.assign(frame, target, value)


def _return(frame: Frame, node: cst.Return) -> bool:
    value = expressions.evaluate(frame, node.value) if node.value else NONE
    if not frame.run.dormant:
        place = frame.place(node.value or node)
        # A last `return None` is as doubtful as one under `else`.
        place.conditional |= bool(frame.returns) and all(type(v) is Const for v in leaves(value))
        frame.returns.append((value, place))
    return False


def _leave_round(frame: Frame, node: cst.Break | cst.Continue) -> bool:
    frame.loop_exits.append(frame.variables)
    return False


def _assert(frame: Frame, node: cst.Assert) -> bool:
    value, _ = conditions.test(frame, node.test)
    conditions.assume(frame, node.test, holds=True)
    return not (isinstance(node.test, cst.Name | cst.Integer) and truth(value) is False)


def _merge(frame: Frame, outcomes: list[Variables]) -> bool:
    if outcomes:
        merged = frame.variables = outcomes[0]
        for other in outcomes[1:]:
            for name, value in other.items():
                ours = merged.setdefault(name, value)
                if ours is not value:
                    merged[name] = join(ours, value)
    return bool(outcomes)


def _either(
    frame: Frame, blocks: Sequence[Sequence[cst.CSTNode]], known: Sequence[Variables] = ()
) -> bool:
    """Run blocks of which exactly one will. `known` is what each one's test tells it."""
    before, outcomes = frame.variables, []
    for number, block in enumerate(blocks):
        frame.variables = before | known[number] if known else dict(before)
        with frame.run.uncertain():
            if execute(frame, block):
                outcomes.append(frame.variables)
    return _merge(frame, outcomes)


def else_block(node: cst.If) -> Sequence[cst.CSTNode]:
    if isinstance(node.orelse, cst.If):
        return [node.orelse]
    return node.orelse.body.body if node.orelse else ()


def _if(frame: Frame, node: cst.If) -> bool:
    run = frame.run
    logged, queries = len(run.attribute_log), run.mode_queries
    value, asked = conditions.test(frame, node.test)
    tested, outcome = run.attribute_log[logged:], truth(value)
    blocks = [node.body.body, else_block(node)]
    if outcome is None and any(_ends_in(block, cst.Return) for block in blocks):
        # A model that has a way of its own for a tensor is exported with one.
        outcome = narrowing.for_a_tensor_input(frame, node.test)
        if outcome is not None and ends_in_raise(blocks[not outcome]):
            outcome = None
    if outcome is not None:
        if frame.in_forward and run.mode_queries == queries:
            _compile_only(frame, node.test, blocks[outcome])
        return execute(frame, blocks[not outcome])
    known = narrowing.not_none(frame, node.test)
    if ends_in_raise(blocks[0]):
        conditions.assume(frame, node.test, holds=False)
        _aside(frame, blocks[0])
        frame.variables.update(known[1])
        return execute(frame, blocks[1])
    if any(isinstance(branch.value, Size) for branch in asked):
        tested = run.attribute_log[frame.first_read :]  # It may have come through a variable.
    written, returned = len(run.writes), len(frame.returns)
    continues = _either(frame, blocks, known)
    if tested:
        guard = CacheGuard(set(tested), asked)
        guard.cover(run.writes[written:])
        if len(frame.returns) > returned:
            frame.early_returns.append((guard, written))
    return continues


def ends_in_raise(block: Sequence[cst.CSTNode]) -> bool:
    return _ends_in(block, cst.Raise)


def _ends_in(block: Sequence[cst.CSTNode], kind: type[cst.CSTNode]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, cst.SimpleStatementLine):
        last = last.body[-1]
    return isinstance(last, kind)


def _compile_only(frame: Frame, test: cst.CSTNode, block: Sequence[cst.CSTNode]) -> None:
    """TorchScript compiles the side of a branch that eval mode never takes."""
    activation = frame.activation
    if block and activation.exporter == "script" and not may_be_static(activation, test):
        _aside(frame, block, dormant=True)


def _aside(frame: Frame, block: Sequence[cst.CSTNode], *, dormant: bool = False) -> None:
    before, frame.variables = frame.variables, dict(frame.variables)
    exits = len(frame.loop_exits)
    with frame.run.uncertain(dormant=dormant):
        execute(frame, block)
    frame.variables = before
    del frame.loop_exits[exits:]


@lru_cache(maxsize=128)
def _assigned_names(loop: cst.For | cst.While) -> frozenset[str]:
    stores = (node for node in walk(loop.body) if type(node) in (cst.AssignTarget, cst.AugAssign))
    parts = (part for store in stores for part in walk(store.target))  # type: ignore[attr-defined]
    return frozenset(part.value for part in parts if type(part) is cst.Name)


def _widen(frame: Frame, loop: cst.For | cst.While) -> None:
    """What the body assigns is no constant in the second round."""
    for name in _assigned_names(loop):
        if type(frame.variables.get(name)) is Const:
            frame.variables[name] = PLAIN


def _round(frame: Frame, body: cst.BaseSuite, *, skippable: bool) -> bool:
    outer, frame.loop_exits = frame.loop_exits, []
    before = [dict(frame.variables)] if skippable else []
    if skippable:
        with frame.run.uncertain(conditional=False):
            continues = execute(frame, body.body)
    else:
        continues = execute(frame, body.body)
    outcomes = [*([frame.variables] if continues else []), *frame.loop_exits, *before]
    frame.loop_exits = outer
    return _merge(frame, outcomes)


def _for(frame: Frame, node: cst.For) -> bool:
    source = iteration.elements(frame, node.iter, expressions.operand(frame, node.iter))
    each, exact = iteration.rounds(frame, source)
    if not exact:
        _widen(frame, node)
    frame.run.unrolled += len(each) > 1
    for item in each:
        frame.statement = node
        targets.assign(frame, node.target, item)
        if not _round(frame, node.body, skippable=not exact):
            break
    frame.run.unrolled -= len(each) > 1
    return _either(frame, [node.orelse.body.body, ()]) if node.orelse else True


def _while(frame: Frame, node: cst.While) -> bool:
    _widen(frame, node)
    if truth(conditions.test(frame, node.test, loops=True)[0]) is not False:
        _round(frame, node.body, skippable=True)
    return True


def _with(frame: Frame, node: cst.With) -> bool:
    for item in node.items:
        expressions.evaluate(frame, item.item)
        if item.asname:
            targets.assign(frame, item.asname.name, PLAIN)
    return execute(frame, node.body.body)


def _try(frame: Frame, node: cst.Try | cst.TryStar) -> bool:
    """Handlers are for what goes wrong, so they count only if nothing else can continue."""
    continues = execute(frame, [*node.body.body, *(node.orelse.body.body if node.orelse else ())])
    if not continues and not frame.returns:
        continues = _either(frame, [handler.body.body for handler in node.handlers])
    return (execute(frame, node.finalbody.body.body) if node.finalbody else True) and continues


def _match(frame: Frame, node: cst.Match) -> bool:
    expressions.evaluate(frame, node.subject)
    return _either(frame, [*(case.body.body for case in node.cases), ()])


def _define(frame: Frame, node: cst.FunctionDef) -> None:
    written = tuple(get_full_name_for_node(item.decorator) or "" for item in node.decorators)
    decorators = names.decorator_names(frame.run, frame.module, written)
    local = (frame.activation.fragment, node, frame)
    name = node.name.value
    frame.variables[name] = Function(name, frame.module, decorators=decorators, local=local)
    frame.run.closed_over.append(frame)


def _define_class(frame: Frame, node: cst.ClassDef) -> None:
    around = frame.activation.fragment.region
    for outline in frame.module.outline.classes:
        inside = around.line <= outline.region.line <= around.end_line
        if inside and outline.name == node.name.value:
            frame.variables[outline.name] = names.class_of(frame.run, frame.module, outline)


def _import(frame: Frame, node: cst.Import | cst.ImportFrom) -> None:
    for alias in () if isinstance(node.names, cst.ImportStar) else node.names:
        name = alias.evaluated_name
        if isinstance(node, cst.ImportFrom):
            module = get_full_name_for_node(node.module) if node.module else ""
            imported = Imported(module or "", name, len(node.relative))
        else:
            name = name if alias.asname else name.partition(".")[0]
            imported = Imported(name, None)
        value = names.imported_value(frame.run, frame.module, imported)
        frame.variables[alias.evaluated_alias or name] = value


def _delete(frame: Frame, node: cst.Del) -> None:
    if isinstance(node.target, cst.Subscript):
        container = expressions.operand(frame, node.target.value)
        if isinstance(container, Seq):
            container.exact = False
        elif isinstance(container, Table):
            indexing.delete(frame, node.target, container)
    elif isinstance(node.target, cst.Name):
        frame.variables[node.target.value] = UNKNOWN


_HANDLERS: dict[type, Callable[[Frame, Any], bool | None]] = {
    cst.SimpleStatementLine: lambda frame, node: execute(frame, node.body),
    cst.Expr: _expression,
    cst.Assign: _assign,
    cst.AnnAssign: _annotated,
    cst.AugAssign: _augmented,
    cst.Return: _return,
    cst.Raise: lambda frame, node: False,
    cst.Assert: _assert,
    cst.Break: _leave_round,
    cst.Continue: _leave_round,
    cst.If: _if,
    cst.For: _for,
    cst.While: _while,
    cst.With: _with,
    cst.Try: _try,
    cst.TryStar: _try,
    cst.Match: _match,
    cst.FunctionDef: _define,
    cst.ClassDef: _define_class,
    cst.Import: _import,
    cst.ImportFrom: _import,
    cst.Del: _delete,
}

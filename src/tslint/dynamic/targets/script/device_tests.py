"""Whether a test of the device, as in `if x.is_cuda: mask = mask.cuda()`, controls a pin."""

import ast
from collections.abc import Iterator

from tslint.core.finding import Span
from tslint.locate import called_name, functions_around, holds_line, last_name

_FLAGS = {"is_cuda": "cuda", "is_cpu": "cpu"}
_OTHER = {"cuda": "cpu", "cpu": "cuda"}
_MOVES = frozenset({"to", "cuda", "cpu", "type", "type_as"})
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


def is_controlled(span: Span, device: str) -> bool:
    """Whether the line runs only where its `device` is the right one, or a test then moves it."""
    for function in functions_around(span):
        holders = _holders(function, span.line)
        for node in ast.walk(function):
            if not isinstance(node, ast.If | ast.IfExp | ast.Assert):
                continue
            test = _written_out(node.test, function)
            if not any(last_name(part) in (*_FLAGS, "device") for part in ast.walk(test)):
                continue
            if _moves(node, holders, span.line) or device in _served(node, test, span, function):
                return True
    return False


def _served(
    node: ast.If | ast.IfExp | ast.Assert, test: ast.expr, span: Span, function: ast.AST
) -> Iterator[str | None]:
    """The devices that this test leaves for the line, if it leaves only one."""
    follows = span.line > (node.end_lineno or 0) and _shares_block(node, span.line, function)
    if isinstance(node, ast.Assert):
        if follows:
            yield _device_if(test, holds=True)
        return
    for side, holds in ((node.body, True), (node.orelse, False)):
        parts = side if isinstance(side, list) else [side]
        if any(holds_line(part, span.line) for part in parts):
            yield _device_if(test, holds=holds)
        elif follows and parts and isinstance(parts[-1], _EXITS):
            yield _device_if(test, holds=not holds)


def _device_if(test: ast.expr, *, holds: bool) -> str | None:
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _device_if(operand, holds=not holds)
        case ast.BoolOp(op=operator, values=parts) if isinstance(operator, ast.And) is holds:
            return next(filter(None, (_device_if(part, holds=holds) for part in parts)), None)
        case ast.Attribute(attr=flag) if flag in _FLAGS:
            return _FLAGS[flag] if holds else _OTHER[_FLAGS[flag]]
        case ast.Compare(ops=[sign]):
            texts = (str(part.value) for part in ast.walk(test) if isinstance(part, ast.Constant))
            named = [name for text in texts for name in _OTHER if name in text]
            if len(set(named)) == 1:
                is_same = isinstance(sign, ast.Eq | ast.In) is holds
                return named[0] if is_same else _OTHER[named[0]]
    return None


def _moves(node: ast.If | ast.IfExp | ast.Assert, holders: set[str], line: int) -> bool:
    """Whether one side moves what an earlier line made."""
    calls = (part for part in ast.walk(node) if isinstance(part, ast.Call))
    moved = (call.func for call in calls if called_name(call) in _MOVES)
    return node.lineno > line and any(_names(each) & holders for each in moved)


def _holders(function: ast.AST, line: int) -> set[str]:
    """The variables that are set on a line, and those that are later computed from them."""
    names: set[str] = set()
    assignments = (n for n in ast.walk(function) if isinstance(n, ast.Assign | ast.AnnAssign))
    for node in sorted(assignments, key=lambda each: each.lineno):
        if holds_line(node, line) or _names(node) & names:
            names |= _names(node, ast.Store)
    return names


def _written_out(test: ast.expr, function: ast.AST) -> ast.expr:
    """The test, with what a variable such as `on_gpu` was set to in place of its name."""
    match test:
        case ast.UnaryOp(op=operator, operand=operand):
            return ast.UnaryOp(operator, _written_out(operand, function))
        case ast.BoolOp(op=joiner, values=parts):
            return ast.BoolOp(joiner, [_written_out(part, function) for part in parts])
        case ast.Name(id=name):
            stores = (node for node in ast.walk(function) if isinstance(node, ast.Assign))
            values = [node.value for node in stores if name in _names(node, ast.Store)]
            return values[0] if len(values) == 1 else test
    return test


def _shares_block(node: ast.AST, line: int, function: ast.AST) -> bool:
    for parent in ast.walk(function):
        for block in (getattr(parent, "body", None), getattr(parent, "orelse", None)):
            if isinstance(block, list) and node in block:
                return any(holds_line(each, line) for each in block)
    return False


def _names(node: ast.AST, context: type[ast.expr_context] = ast.Load) -> set[str]:
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, context)}

"""Whether code has allowed for a torch that lacks TorchScript's names."""

import ast
import re
from collections.abc import Iterator

from tslint.catalogue.removed import ADVICE
from tslint.core.torch_releases import release
from tslint.core.torchscript_names import REMOVED_IN
from tslint.rules.ast_calls import called_name
from tslint.rules.references import Definition, definitions, full_name, references
from tslint.rules.rewrites.syntax_tree import COMPARISONS, Function, Syntax, is_store

_TORCH_VERSION = re.compile(r"(?i)torch[._]*version")
_IMPORTED_GUARD = re.compile(r"(?i)has_(\w*script|jit|ts)\b|(script|jit)_available|2_?16")
_EXITS = (ast.Return, ast.Raise, ast.Continue)
_MOST_STEPS = 3


def allows_for_removal(syntax: Syntax, node: ast.AST) -> bool:
    """Whether torch 2.16 never gets to this node, or its error is handled."""
    is_import = isinstance(node, ast.alias)
    for around in syntax.ancestors(node):
        if _handles_absence(around, node, is_import=is_import) or _follows_probe(syntax, node):
            return True
        for test, wanted in _conditions(syntax, around, node):
            value = _value(syntax, test)
            is_open = value is None or wanted is None
            if _asks_for_it(syntax, test) if is_open else value != wanted:
                return True
        node = around
    return False


def _conditions(
    syntax: Syntax, around: ast.AST, node: ast.AST
) -> Iterator[tuple[ast.expr, bool | None]]:
    """The tests on the way from `around` to its child, each with the result that leads there."""
    match around:
        case ast.If(test, body) if node is not test:
            yield test, node in body
        case ast.IfExp(test, chosen) if node is not test:
            yield test, node is chosen
        case ast.BoolOp(op, values) if isinstance(node, ast.expr):
            yield from ((each, type(op) is ast.And) for each in values[: values.index(node)])
        case ast.FunctionDef() | ast.ClassDef() if node in around.body:
            yield from ((each, None) for each in around.decorator_list)
    if isinstance(node, ast.stmt):
        tests = (each for each in syntax.block_of(node) if isinstance(each, ast.If))
        exits = (each for each in tests if isinstance(each.body[-1], _EXITS))
        yield from ((each.test, False) for each in exits if each.lineno < node.lineno)


def _handles_absence(around: ast.AST, node: ast.AST, *, is_import: bool) -> bool:
    error = "ImportError" if is_import else "AttributeError"
    match around:
        case ast.Try(body, handlers) if node in body:
            return any(_goes_on(each, error) for each in handlers)
        case ast.With(items):
            managers = (each.context_expr for each in items)
            return any(called_name(e) == "suppress" and error in ast.unparse(e) for e in managers)
    return False


def _goes_on(handler: ast.ExceptHandler, error: str) -> bool:
    """A catch-all with no fallback only logs that the export failed, which it now always does."""
    named = re.findall(r"\w+", ast.unparse(handler.type)) if handler.type else ["Exception"]
    last = handler.body[-1]
    falls_back = isinstance(last, ast.Assign | ast.Return) and isinstance(last.value, ast.Name)
    catches_all = "Exception" in named and (falls_back or error == "ImportError")
    return (error in named or catches_all) and not isinstance(last, ast.Raise)


def _follows_probe(syntax: Syntax, node: ast.AST) -> bool:
    """Whether it lies in the `else` of a `try` that asks for a removed name."""
    holder = syntax.parent(node)
    return isinstance(holder, ast.Try) and node in holder.orelse and _is_probe(syntax, holder)


def _is_probe(syntax: Syntax, node: ast.AST) -> bool:
    if not isinstance(node, ast.Try):
        return False
    first, last = node.body[0].lineno, node.body[-1].end_lineno or 0
    return any(first <= each.node.lineno <= last for each in references(syntax, ADVICE))


def _value(syntax: Syntax, test: ast.expr, steps: int = _MOST_STEPS) -> bool | None:
    """What a test gives on torch 2.16, where that decides it."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            inner = _value(syntax, operand, steps)
            return None if inner is None else not inner
        case ast.BoolOp(op, values):
            parts, decisive = {_value(syntax, each, steps) for each in values}, type(op) is ast.Or
            return decisive if decisive in parts else None if None in parts else not decisive
        case ast.Compare(left, [op], [right]) if type(op) in COMPARISONS:
            wanted = _release_in(right)
            is_torch = _TORCH_VERSION.search(ast.unparse(left)) and "cuda" not in ast.unparse(left)
            if wanted and (is_torch or wanted == REMOVED_IN):
                return COMPARISONS[type(op)](REMOVED_IN, wanted)
            number = _version_part(syntax, left)
            if number and type(right) is ast.Constant and type(right.value) is int:
                return COMPARISONS[type(op)](number, right.value)
        case ast.Call(ast.Attribute(owner, "startswith"), [ast.Constant(str(start))]):
            if full_name(syntax, owner) == "torch.__version__":
                return "{}.{}.0".format(*REMOVED_IN).startswith(start)
    if _looks_up_removed(syntax, test) or full_name(syntax, test) == "typing.TYPE_CHECKING":
        return False
    meanings = _meanings(syntax, test) if steps else []
    return _value(syntax, meanings[0], steps - 1) if len(meanings) == 1 else None


def _asks_for_it(syntax: Syntax, test: ast.expr, steps: int = _MOST_STEPS) -> bool:
    """Whether a test that cannot be worked out looks for a removed name, or for that release."""
    return any(
        _looks_up_removed(syntax, node)
        or _release_in(node) == REMOVED_IN
        or any(_is_probe(syntax, each) for each in _around_stores(syntax, node))
        or _IMPORTED_GUARD.search(full_name(syntax, node))
        or (steps and any(_asks_for_it(syntax, e, steps - 1) for e in _meanings(syntax, node)))
        for node in ast.walk(test)
    )


def _looks_up_removed(syntax: Syntax, node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("hasattr" | "getattr"), [owner, ast.Constant(str(name)), *_]):
            return f"{full_name(syntax, owner)}.{name}" in ADVICE
        case ast.Compare(ast.Constant(str(name)), [ast.In()], [ast.Call(ast.Name("dir"), [owner])]):
            return f"{full_name(syntax, owner)}.{name}" in ADVICE
    return False


def _release_in(node: ast.AST) -> tuple[int, ...]:
    match node:
        case ast.Constant(str(text)) | ast.Call(args=[ast.Constant(str(text))]):
            return release(text) if re.match(r"\d+\.\d", text) else ()
        case ast.Tuple([ast.Constant(int(major)), ast.Constant(int(minor)), *_]):
            return major, minor
    return ()


def _version_part(syntax: Syntax, node: ast.expr) -> int | None:
    """The major or minor number, where it is split from `torch.__version__`."""
    stores = [each for each in _definitions(syntax, node) if isinstance(each, ast.Name)]
    holder = syntax.parent(stores[0]) if len(stores) == 1 else None
    value = (syntax.assigned(stores[0]) if holder else None) or node
    if found := re.fullmatch(r"int\(torch.__version__.split\('.'\)\[([01])]\)", ast.unparse(value)):
        return REMOVED_IN[int(found[1])]
    if isinstance(holder, ast.Tuple) and stores[0] in holder.elts[:2]:
        whole = syntax.assigned(holder)
        if whole and "torch.__version__.split" in ast.unparse(whole):
            return REMOVED_IN[holder.elts.index(stores[0])]
    return None


def _definitions(syntax: Syntax, node: ast.AST) -> list[Definition]:
    """What binds a flag, an attribute of `self`, or a function that takes nothing."""
    match node:
        case ast.Name():
            return definitions(syntax, node)
        case ast.Call(ast.Name() as name, []):
            return definitions(syntax, name)
        case ast.Attribute(ast.Name("self"), word):
            return [*filter(is_store, syntax.mentions(syntax.tree, f".{word}"))]
    return []


def _around_stores(syntax: Syntax, node: ast.AST) -> Iterator[ast.AST]:
    """The statements in which a flag is set to true or false."""
    for each in _definitions(syntax, node):
        if isinstance(each, ast.Name) and isinstance(syntax.assigned(each), ast.Constant):
            yield from syntax.ancestors(each)


def _meanings(syntax: Syntax, node: ast.AST) -> list[ast.expr]:
    return [_meaning(syntax, each) or ast.Constant(None) for each in _definitions(syntax, node)]


def _meaning(syntax: Syntax, definition: Definition) -> ast.expr | None:
    if isinstance(definition, Function):
        returns = [each.value for each in ast.walk(definition) if isinstance(each, ast.Return)]
        return returns[0] if len(returns) == 1 else None
    return syntax.assigned(definition) if isinstance(definition, ast.expr) else None

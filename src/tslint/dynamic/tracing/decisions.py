"""What the source does with a value once it is plain Python, where the recorder cannot see."""

import ast
import dis
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from types import CodeType

from tslint import locate
from tslint.locate import Site, called_name, holds_line

_LOADS_A_LITERAL = ("LOAD_CONST", "LOAD_SMALL_INT")
_CONVERSIONS = frozenset({"int", "float", "str", "abs", "len", "item", "size", "tolist", "numpy"})
_LOGGING_CALLS = frozenset({"print", "debug", "info", "warn", "warning", "error", "log"})
_DECIDES = (ast.Compare, ast.BoolOp, ast.IfExp, ast.comprehension, ast.Lambda)
_STEERS = (ast.If, ast.While, ast.For, ast.Match)


def may_decide(stack: Sequence[Site]) -> bool:
    """Whether the value, or one made from it, may reach a test, a lookup or unseen code.

    No number of tries clears such a value: `min(h, w) > 96` turns only when two change at once.
    """
    for site in filter(lambda each: locate.is_user_file(each.file), stack):
        start, statements = locate.statement_at(site.span), _statements_around(site)
        if start is None:
            return True
        carriers = _carriers(start, statements)
        reached = [each for each in statements if each is start or _names(each) & carriers]
        if any(_decides(each, carriers, site) for each in reached):
            return True
        if not any(isinstance(each, ast.Return) for each in reached):
            return False
    return False


def _statements_around(site: Site) -> list[ast.stmt]:
    """The statements of the outermost function that holds the site."""
    nodes = (node for each in locate.functions_around(site.span)[:1] for node in ast.walk(each))
    lines = sorted({each.lineno for each in nodes if isinstance(each, ast.stmt)})
    return list(filter(None, (locate.statement_at(locate.span_at(site.file, n)) for n in lines)))


def _own_nodes(statement: ast.stmt) -> Iterator[ast.AST]:
    """The nodes of a statement, without those of the statements in its body."""
    for child in ast.iter_child_nodes(statement):
        if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield from ast.walk(child)


def _names(statement: ast.stmt, context: type[ast.expr_context] = ast.Load) -> set[str]:
    names = (node for node in _own_nodes(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, context)}


def _carriers(start: ast.stmt, statements: Sequence[ast.stmt]) -> set[str]:
    carriers, count = _names(start, ast.Store), -1
    while len(carriers) > count:
        count = len(carriers)
        for statement in statements:
            if _names(statement) & carriers:
                carriers |= _names(statement, ast.Store)
    return carriers


def _decides(statement: ast.stmt, carriers: set[str], site: Site) -> bool:
    if locate.only_checks(locate.span_at(site.span.path, statement.lineno)):
        return False
    if isinstance(statement, ast.Expr) and called_name(statement.value) in _LOGGING_CALLS:
        return False

    def carries(node: ast.AST) -> bool:
        return any(
            (isinstance(each, ast.Name) and each.id in carriers) or _is_at(each, site)
            for each in ast.walk(node)
        )

    def takes_it(node: ast.AST) -> bool:
        match node:
            case ast.Call(args=args, keywords=keywords) if called_name(node) not in _CONVERSIONS:
                return any(map(carries, (*args, *keywords)))
            case ast.Subscript(slice=index, ctx=ast.Load()):
                return carries(index)
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                return True  # Whatever reads it later is out of sight.
        return isinstance(node, _DECIDES) and carries(node)

    return isinstance(statement, _STEERS) or any(map(takes_it, _own_nodes(statement)))


def _is_at(node: ast.AST, site: Site) -> bool:
    """Whether the node may be the expression that let the value out of the graph."""
    return isinstance(node, ast.Call) and holds_line(node, site.line)


def tested_numbers(code: CodeType, modules: Iterable[object]) -> Iterator[float]:
    """The literals and attributes that this code compares something with, or takes it modulo."""
    for load, test in pairwise(dis.get_instructions(code)):
        if (
            test.opname not in ("COMPARE_OP", "CONTAINS_OP", "BINARY_MODULO")
            and test.argrepr != "%"
        ):
            continue
        held = [load.argval] if load.opname in _LOADS_A_LITERAL else []
        if load.opname == "LOAD_ATTR":
            held = [vars(module).get(load.argval) for module in modules]
        for value in held:
            items = value if isinstance(value, (tuple, list, set, frozenset)) else (value,)
            yield from sorted(item for item in items if type(item) in (int, float))

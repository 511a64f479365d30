"""Which statements of a function only check or log, and so cannot change what it computes."""

import ast
import re
from collections.abc import Sequence

from tslint.analysis.diagnostics import REPORTING
from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.facts.reaching import readers
from tslint.rules.rewrites.syntax_tree import Function, Syntax, is_store

_CHECKS = re.compile(r"(?i)_*(assert|check|validate|verify|warn|log_|print).*|_?exit|quit")
_DEBUGS = ("set_trace", "breakpoint")
_EXITS = (ast.Return, ast.Break, ast.Continue)
_DEEPEST = 4


def always_raises(block: Sequence[ast.stmt]) -> bool:
    match block[-1:]:
        case [ast.Raise() | ast.Assert(ast.Constant(False))]:
            return not any(isinstance(each, _EXITS) for each in nodes_in(block, ast.stmt))
    return False


def raising_side(syntax: Syntax, branch: ast.If) -> bool | None:
    """The outcome of its test that ends in an error, if one does."""
    block = syntax.block_of(branch)
    leaves = isinstance(branch.body[-1], _EXITS)
    other = branch.orelse or (block[block.index(branch) + 1 :] if leaves else [])
    return True if always_raises(branch.body) else False if always_raises(other) else None


def is_idle(syntax: Syntax, statement: ast.stmt) -> bool:
    """Whether it only checks or logs, or computes something for statements that do."""
    return _Idleness(syntax, result_used=True).of(statement)


def only_guards(syntax: Syntax, statement: ast.stmt) -> bool:
    """Whether every call that returns gives the same, whichever way its test goes."""
    raises = isinstance(statement, ast.If) and raising_side(syntax, statement) is not None
    return raises or is_idle(syntax, statement)


class _Idleness:
    def __init__(self, syntax: Syntax, *, result_used: bool, depth: int = _DEEPEST) -> None:
        self._syntax, self._result_used, self._depth = syntax, result_used, depth
        self._open: set[ast.stmt] = set()

    def of(self, statement: ast.stmt) -> bool:
        if statement in self._open:
            return True
        self._open.add(statement)  # One working statement ends the whole question.
        if any(map(_has_an_effect, ast.walk(statement))):
            return False
        match statement:
            case ast.If(_, body, orelse) | ast.For(_, _, body, orelse):
                return self._block(body) and self._block(orelse) and self._binds_idly(statement)
            case ast.With(_, body):
                return self._block(body)
            case ast.Expr(ast.Call() as call):
                return self._only_reports(call)
            case ast.Expr(ast.Tuple(parts)):
                return all(self._only_reports(n) for n in parts if isinstance(n, ast.Call))
            case ast.Assign() | ast.AnnAssign():
                targets = filter(is_store, ast.walk(statement))
                is_local = not any(isinstance(n, ast.Attribute | ast.Subscript) for n in targets)
                return is_local and self._binds_idly(statement, must_be_read=True)
            case ast.Return() | ast.Break() | ast.Continue():
                return not self._result_used
        return isinstance(statement, ast.Assert | ast.Raise | ast.Pass | ast.Import | ast.Expr)

    def _block(self, block: Sequence[ast.stmt]) -> bool:
        return always_raises(block) or all(map(self.of, block))

    def _binds_idly(self, statement: ast.stmt, *, must_be_read: bool = False) -> bool:
        """A result that nobody reads shows that a call is made for its effect."""
        stores = filter(is_store, nodes_in([statement], ast.Name))
        reads = [read for store in stores for read in readers(self._syntax, store)]
        return bool(reads or not must_be_read) and all(map(self._reads_idly, reads))

    def _reads_idly(self, read: ast.Name) -> bool:
        return self.of(self._syntax.statement_of(read))

    def _only_reports(self, call: ast.Call) -> bool:
        name = called_name(call)
        is_own = re.fullmatch(r"((self|cls)\.)?\w+", ast.unparse(call.func))
        functions = self._syntax.facts.nodes[ast.FunctionDef] if is_own else ()
        if found := [each for each in functions if each.name == name]:
            inner = _Idleness(self._syntax, result_used=False, depth=self._depth - 1)
            return self._depth > 0 and all(inner._block(each.body) for each in found)
        return name in (*REPORTING, *_DEBUGS) or bool(_CHECKS.fullmatch(name))


def _has_an_effect(node: ast.AST) -> bool:
    is_in_place = re.fullmatch(r"\w*[a-z]_", called_name(node))
    return bool(is_in_place) or isinstance(node, ast.NamedExpr | ast.Yield | ast.Await | Function)

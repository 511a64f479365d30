"""Turns `fork` and `wait` into plain calls, which is all that they were in eager mode."""

import ast

from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import children
from tslint.rules.references import Reference, references
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, enclosed, require
from tslint.rules.rewrites.syntax_tree import Located, Syntax, end, is_store, start

_FORKS = ("torch.jit.fork", "torch.jit._fork")
_WAITS = ("torch.jit.wait", "torch.jit._wait")
_TYPES = ("torch.jit.Future", "torch.futures.Future", "torch.Future")


def calls_in_turn(draft: Draft, reference: Reference) -> str:
    """All of one function's at once. Each future must be made there, and waited for there."""
    syntax = draft.syntax
    scope = syntax.scope_of(reference.node)
    forks, waits, types = (_holders(syntax, scope, names) for names in (_FORKS, _WAITS, _TYPES))
    require(forks and all(isinstance(each, ast.Call) and each.args for each in (*forks, *waits)))
    flow = _Flow(syntax, waits)
    for fork in forks:
        flow.follow(fork)
    require(flow.waited.issuperset(waits) and flow.holds_only_these())

    def text(node: Located) -> str:
        if isinstance(node, ast.Subscript) and node in types:
            return text(node.slice)
        if isinstance(node, ast.Call) and node in forks:
            function, *rest = node.args
            given: list[Located] = sorted([*rest, *node.keywords], key=start)
            require(not isinstance(function, ast.Starred))
            return f"{enclosed(text(function), ATOM)}({', '.join(map(text, given))})"
        if isinstance(node, ast.Call) and node in flow.waited:
            is_method = node not in waits and isinstance(node.func, ast.Attribute)
            return text(node.func.value if is_method else node.args[0])  # type: ignore[attr-defined]
        inner = {each: text(each) for each in outermost(node)}
        return syntax.text_with(start(node), end(node), inner)

    def outermost(node: ast.AST) -> list[Located]:
        return [
            found
            for child in children(node)
            for found in ([child] if child in changed else outermost(child))
            if isinstance(found, ast.expr)
        ]

    changed = {*forks, *flow.waited, *(each for each in types if isinstance(each, ast.Subscript))}
    for node in outermost(scope):
        draft.replace(node, text(node))
    return "call the functions in turn"


def _holders(syntax: Syntax, scope: ast.AST, names: tuple[str, ...]) -> list[ast.AST]:
    nodes = (node for node, _ in references(syntax, names) if not isinstance(node, ast.alias))
    return [syntax.parent(node) for node in nodes if syntax.scope_of(node) is scope]


class _Flow:
    """Follows futures through names and lists. Raises `Unsuitable` if one may go anywhere else."""

    def __init__(self, syntax: Syntax, waits: list[ast.AST]) -> None:
        self._syntax, self._waits = syntax, waits
        self._bound: set[ast.Name] = set()
        self.waited: set[ast.AST] = set()

    def follow(self, value: ast.AST) -> None:
        """`value` is a future, or a collection of them."""
        holder = self._syntax.parent(value)
        match holder:
            case ast.Call(args=[only]) if holder in self._waits and only is value:
                self.waited.add(holder)
            case ast.Attribute(attr="wait") if called_name(self._syntax.parent(holder)) == "wait":
                self.waited.add(self._syntax.parent(holder))
            case ast.Attribute(attr="append") | ast.Call(ast.Name("len")) | ast.Expr():
                pass
            case ast.Call(ast.Attribute(target, "append")):
                self._bind(target)
            case ast.Assign([target]) | ast.AnnAssign(target):
                self._bind(target)
            case ast.For(target) | ast.comprehension(target):
                self._bind(target)
            case ast.List() | ast.Tuple() | ast.ListComp() | ast.Subscript() if not is_store(
                holder
            ):
                self.follow(holder)
            case _:
                raise Unsuitable

    def holds_only_these(self) -> bool:
        """Whether no name that holds these futures is also given one from elsewhere."""
        syntax = self._syntax
        others = {store for name in self._bound for store in syntax.stores(name)} - self._bound
        values = map(syntax.assigned, others)
        is_empty = (isinstance(value, ast.List) and not value.elts for value in values)
        return all(is_empty) and not any(map(syntax.parameter, self._bound))

    def _bind(self, target: ast.expr) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            values = self._syntax.assigned(target)
            if isinstance(values, ast.Tuple):  # Beside a future, it may hold anything.
                require(all(called_name(each).endswith("fork") for each in values.elts))
            for each in target.elts:
                self._bind(each)
        elif not isinstance(target, ast.Name):
            raise Unsuitable
        elif target not in self._bound:
            self._bound.add(target)
            for use in self._syntax.reads(target):
                self.follow(use)

"""Follows a function's variables through its blocks, as TorchScript's compiler does.

A variable may change its type within the block that bound it, but not in a branch or loop below.
Tests that the compiler may decide, and loops that it may unroll, open no block of their own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import libcst as cst

from tslint.analysis.compiling import may_be_static
from tslint.analysis.events import Activation, Place
from tslint.analysis.flow.statements import else_block
from tslint.analysis.source.fragment import named_parameters, walk
from tslint.rules.script.compiler import bound_names, callee_of


@dataclass(frozen=True)
class Binding:
    place: Place
    depth: int
    value: cst.BaseExpression | None
    """None unless it is a plain `name = value`."""


@dataclass
class Scope:
    bound: dict[str, Binding] = field(default_factory=dict)
    lost: dict[str, Binding] = field(default_factory=dict)
    """Bound on some paths only."""

    def copy(self) -> "Scope":
        return Scope(dict(self.bound), dict(self.lost))


class Scopes:
    def __init__(self, activation: Activation, function: cst.FunctionDef) -> None:
        self._activation = activation
        self.rebindings: list[tuple[Binding, Place, cst.BaseExpression]] = []
        """An outer binding, and where and to what an inner block sets it."""
        self.unbound_reads: list[tuple[Binding, Place]] = []
        self.returns: list[Place] = []
        """Those that are sure to be compiled together."""
        self._static_depth = 0
        self._may_have_ended = False
        scope = Scope()
        for parameter in named_parameters(function.params):
            self._bind(scope, parameter, parameter.name, 0)
        self._block(function.body.body, scope, 0)

    def _block(self, block: Sequence[cst.CSTNode], scope: Scope, depth: int) -> bool:
        """Returns whether control can reach the end of the block."""
        return all(self._statement(node, scope, depth) for node in block)

    def _statement(self, node: cst.CSTNode, scope: Scope, depth: int) -> bool:
        if isinstance(node, cst.SimpleStatementLine):
            return self._block(node.body, scope, depth)
        if isinstance(node, cst.If):
            return self._if(node, scope, depth)
        if isinstance(node, cst.For | cst.While):
            self._loop(node, scope, depth)
        elif isinstance(node, cst.With):
            return self._block(node.body.body, scope, depth)
        elif isinstance(node, cst.BaseSmallStatement):
            self._read(scope, node, node)
            self._small_statement(node, scope, depth)
        return not isinstance(node, cst.Return | cst.Raise | cst.Break | cst.Continue)

    def _small_statement(self, node: cst.BaseSmallStatement, scope: Scope, depth: int) -> None:
        if isinstance(node, cst.Assign):
            for each in node.targets:
                self._bind(scope, node, each.target, depth, node.value)
        elif isinstance(node, cst.AugAssign) and isinstance(node.target, cst.Name):
            self._bind(scope, node, node.target, depth, node.value, updates=True)
        elif isinstance(node, cst.AnnAssign):
            self._bind(scope, node, node.target, depth)
        elif isinstance(node, cst.Return):
            self._may_have_ended |= self._static_depth > 0
            if node.value and not self._may_have_ended:
                self.returns.append(Place(self._activation, node, node.value))

    def _bind(
        self,
        scope: Scope,
        statement: cst.CSTNode,
        target: cst.CSTNode,
        depth: int,
        value: cst.BaseExpression | None = None,
        *,
        updates: bool = False,
    ) -> None:
        value = value if isinstance(target, cst.Name) else None
        place = Place(self._activation, statement, target)
        for name in bound_names(target):
            outer = scope.bound.get(name)
            scope.lost.pop(name, None)
            if outer is None or outer.depth >= depth:
                scope.bound[name] = Binding(place, depth, None if updates else value)
            elif value is not None:
                self.rebindings.append((outer, place, value))

    def _read(self, scope: Scope, statement: cst.CSTNode, root: cst.CSTNode) -> None:
        for node in _names_read(root) if scope.lost else ():
            if node.value in scope.lost and node in self._activation.values:
                self.unbound_reads.append(
                    (scope.lost.pop(node.value), Place(self._activation, statement, node))
                )

    def _if(self, node: cst.If, scope: Scope, depth: int) -> bool:
        self._read(scope, node, node.test)
        static = may_be_static(self._activation, node.test)
        self._static_depth += static
        sides = [(block, scope.copy()) for block in (node.body.body, else_block(node))]
        inner = depth if static else depth + 1
        ends = [side for block, side in sides if self._block(block, side, inner)]
        self._static_depth -= static
        if ends:
            _join(scope, ends, depth, either_suffices=static)
        return bool(ends)

    def _loop(self, node: cst.For | cst.While, scope: Scope, depth: int) -> None:
        header = node.iter if isinstance(node, cst.For) else node.test
        self._read(scope, node, header)
        rolled = isinstance(node, cst.While) or callee_of(self._activation, header) == "range"
        inside = scope.copy() if rolled else scope
        inner = depth + rolled
        if isinstance(node, cst.For):
            self._bind(inside, node, node.target, inner)
        self._block(node.body.body, inside, inner)
        if rolled:
            _join(scope, [scope.copy(), inside], depth, either_suffices=False)


def _join(scope: Scope, ends: list[Scope], depth: int, *, either_suffices: bool) -> None:
    before = dict(scope.bound)
    scope.lost = {name: binding for end in ends for name, binding in end.lost.items()}
    for name, binding in [item for end in ends for item in end.bound.items()]:
        if binding is before.get(name):
            continue
        if either_suffices or all(name in end.bound for end in ends):
            scope.bound[name] = Binding(binding.place, depth, None)
            scope.lost.pop(name, None)
        else:
            scope.lost[name] = binding


def _names_read(root: cst.CSTNode) -> Iterator[cst.Name]:
    nodes = list(walk(root))
    loops = (node for node in nodes if isinstance(node, cst.CompFor))
    own = {name for loop in loops for name in bound_names(loop.target)}
    return (node for node in nodes if isinstance(node, cst.Name) and node.value not in own)

"""Finds the statements that only check or log, and so cannot change what a model computes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import libcst as cst
from libcst.helpers import get_full_name_for_node

from tslint.analysis.events import AttributeWrite, Place
from tslint.analysis.flow import calls, names
from tslint.analysis.flow.state import Run
from tslint.analysis.flow.statements import else_block, ends_in_raise
from tslint.analysis.source.fragment import Fragment, walk
from tslint.analysis.values import External, Function, Instance

REPORTING = frozenset(
    """print pprint debug info warning warn warning_once error exception critical log
    log_dict write add_scalar add_scalars add_histogram add_image _assert _assert_async
    _check _check_is_size synchronize""".split()
)
_STATEMENTS = frozenset((cst.BaseSmallStatement, cst.BaseCompoundStatement))
_Definition = tuple[Fragment, cst.CSTNode]
_Block = Sequence[cst.CSTNode]


class Diagnostics:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._working: dict[_Definition, set[cst.CSTNode]] = {}
        self._pure: dict[_Definition, bool] = {}
        kept = {_statement_of(write) for write in run.writes if not _is_stash(write)}
        self.stashes = set(map(_statement_of, run.writes)) - kept
        """Statements that store something on the model for others to look at."""

    def path_to(self, place: Place) -> list[Place] | None:
        """The calls that lead here, outermost first; None if all feed only checks and logs."""
        paths: list[list[Place]] = [[place]]
        seen = {place.activation}
        for path in paths:
            activation = path[0].activation
            if self.is_idle(path[0]):
                continue
            if not activation.callers:
                return path[:-1]
            for caller in activation.callers:
                if caller.activation not in seen and not self.is_idle(caller):
                    seen.add(caller.activation)
                    paths.append([caller, *path])
        return None

    def is_idle(self, place: Place) -> bool:
        function, node = place.activation.function, place.activation.node
        if place.activation.phase != "forward" or function is None:
            return False
        if not isinstance(node, cst.FunctionDef) or not _is_statement(place.statement):
            return False
        if place.statement is node:
            return False
        key = (place.activation.fragment, node)
        if key not in self._working:
            self._working[key] = _Body(self, function, node, result_used=True).working
        return place.statement not in self._working[key]

    def has_no_effect(self, caller: Function, call: cst.Call) -> bool:
        """Whether a call whose result is dropped does nothing but check or log."""
        dotted = get_full_name_for_node(call.func) or ""
        first, _, rest = dotted.partition(".")
        callee = names.dotted_value(self._run, caller.module, dotted) if dotted else None
        if first in ("self", "cls") and caller.owner:
            callee = names.class_member(self._run, caller.owner.lineage, rest)
        if not isinstance(callee, Function):
            name = (callee.name if isinstance(callee, External) else dotted).rpartition(".")[2]
            return name in REPORTING or name.lower().startswith(("assert", "check_"))
        found = calls.definition(self._run, callee)
        if found is None or not isinstance(node := found[1], cst.FunctionDef):
            return False
        if found not in self._pure:
            self._pure[found] = False
            self._pure[found] = _Body(self, callee, node, result_used=False).is_all_idle
        return self._pure[found]


class _Body:
    """Assumes that no variable matters, then revives those that a working statement reads."""

    def __init__(
        self, owner: Diagnostics, function: Function, node: cst.FunctionDef, *, result_used: bool
    ) -> None:
        self._owner, self._function, self._result_used = owner, function, result_used
        self._needed: set[str] = set()
        self.working: set[cst.CSTNode] = set()
        count = -1
        while count != len(self.working):
            count = len(self.working)
            self.is_all_idle = self._block(node.body.body)

    def _block(self, block: _Block) -> bool:
        if _always_raises(block):
            return True
        flat = list(_small_statements(block))
        pairs = list(pairwise([*flat, None]))
        # Backwards, so that one round mostly suffices.
        idle = [self._statement(node, after) for node, after in reversed(pairs) if node]
        return all(idle)

    def _statement(self, node: cst.CSTNode, after: cst.CSTNode | None) -> bool:
        if isinstance(node, cst.If):
            sides = (node.body.body, else_block(node))
            idle = self._block(sides[0]) & self._block(sides[1])
            only_guards = any(map(_always_raises, sides)) or (
                isinstance(after, cst.Raise) and not node.orelse
            )
            if not idle and not only_guards:
                self._work(node, node.test)
            return idle
        if isinstance(node, cst.For | cst.While | cst.With):
            idle = self._block(node.body.body)
            if not idle:
                header = getattr(node, "iter", None) or getattr(node, "test", None)
                self._work(node, *([header] if header else getattr(node, "items", ())))
            return idle
        if node not in self.working and not self._is_idle(node):
            self._work(node, node)
            if hasattr(node, "body"):
                self.working.update(_statements_in(node))
        return node not in self.working

    def _is_idle(self, node: cst.CSTNode) -> bool:
        if (self._function.outline, node) in self._owner.stashes and not _binds_more(node):
            return True
        if isinstance(node, cst.Expr):
            if isinstance(node.value, cst.Call):
                return self._owner.has_no_effect(self._function, node.value)
            return not isinstance(node.value, cst.Yield)
        if isinstance(node, cst.Assign | cst.AnnAssign):
            targets = (
                [t.target for t in node.targets] if isinstance(node, cst.Assign) else [node.target]
            )
            parts = [part for target in targets for part in walk(target)]
            if any(isinstance(part, cst.Attribute | cst.Subscript) for part in parts):
                return False
            bound = {part.value for part in parts if isinstance(part, cst.Name)}
            # A result bound to `_` shows that the call is made for its effect.
            return bound.isdisjoint(self._needed) and bound != {"_"}
        if isinstance(node, cst.Return | cst.Break | cst.Continue):
            return not self._result_used
        return isinstance(node, cst.Assert | cst.Raise | cst.Pass | cst.Import | cst.ImportFrom)

    def _work(self, node: cst.CSTNode, *parts: cst.CSTNode) -> None:
        if node not in self.working:
            self.working.add(node)
            for part in parts:
                self._needed.update(_names_read(part))


def _statement_of(write: AttributeWrite) -> tuple[object, cst.CSTNode | None]:
    """With its function, because two functions with the same text share their nodes."""
    function = write.place.activation.function
    return function and function.outline, write.place.statement


def _is_stash(write: AttributeWrite) -> bool:
    match write.place.statement:
        case cst.Return() | cst.Assign(targets=[cst.AssignTarget(target=cst.Name())]):
            return False  # As in `noise = self.noise.normal_()`, which uses what it changes.
    on_model = isinstance(write.owner, Instance) and write.owner.cls.is_module
    return on_model and all(read.statement is write.place.statement for read in write.reads)


def _binds_more(node: cst.CSTNode) -> bool:
    if not isinstance(node, cst.Assign):
        return False
    return len(node.targets) > 1 or isinstance(node.targets[0].target, cst.Tuple | cst.List)


def _statements_in(root: cst.CSTNode) -> Iterator[cst.CSTNode]:
    return (part for part in walk(root) if _is_statement(part))


def _is_statement(node: cst.CSTNode | None) -> bool:
    return not _STATEMENTS.isdisjoint(type(node).__bases__)


def _names_read(root: cst.CSTNode) -> Iterator[str]:
    labels: set[cst.CSTNode | None] = set()
    for node in walk(root):
        if type(node) is cst.Attribute:
            labels.add(node.attr)
        elif type(node) is cst.Arg:
            labels.add(node.keyword)
        elif type(node) is cst.Name and node not in labels:
            yield node.value


def _small_statements(block: _Block) -> Iterator[cst.CSTNode]:
    for statement in block:
        if isinstance(statement, cst.SimpleStatementLine):
            yield from statement.body
        else:
            yield statement


def _always_raises(block: _Block) -> bool:
    return ends_in_raise(block) and not any(map(_can_leave, block))


def _can_leave(statement: cst.CSTNode) -> bool:
    return any(isinstance(node, cst.Return | cst.Break | cst.Continue) for node in walk(statement))

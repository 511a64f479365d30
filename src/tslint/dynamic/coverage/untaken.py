"""The code that no input ran: what the configuration switches off, and what stays unchecked."""

import ast
import builtins
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from types import CodeType

import torch

from tslint import locate
from tslint.catalogue import RULES
from tslint.catalogue.data import BRANCH_ON_VALUE
from tslint.core.finding import Finding, Span
from tslint.core.report import NotRun
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.coverage.configuration import Configuration, written_names
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Clearance
from tslint.locate import last_name

Line = tuple[Path, int]

_OFF = "the model's configuration switches it off"
_OUT_OF_RANGE = "it takes a size outside the declared range"
_UNREACHED = "the model's entry point does not reach it"
_EXPORT_QUERIES = ("tracing", "scripting", "onnx_export", "compiling", "exporting")
_RUN_AS_WRITTEN = frozenset(
    {"staticmethod", "classmethod", "property", "no_grad", "inference_mode"}
)
"""Decorators that leave a function to Python, as `torch.jit.script` does not."""
_EXITS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
_OPERATORS = {*dir(torch), *dir(torch.Tensor), *dir(torch.nn.functional), *dir(list), *dir(dict)}


@dataclass(frozen=True)
class _Region:
    path: Path
    nodes: Sequence[ast.stmt | ast.expr]
    tests: Sequence[ast.expr]
    is_off: bool
    reason: str = _OFF
    """Why it is off, if it is."""

    @property
    def parts(self) -> Iterator[ast.AST]:
        return (part for node in self.nodes for part in ast.walk(node))

    def holds(self, span: Span) -> bool:
        if locate.resolved(span.path) != self.path:
            return False
        first, last = (locate.span_of(self.path, self.nodes[end]) for end in (0, -1))
        start = span.line, span.column
        return (first.line, first.column) <= start < (last.end_line, last.end_column)


class Untaken:
    """The regions of code that none of the compared inputs ran."""

    def __init__(
        self, bench: Bench, tried: Iterable[Example], steady: Callable[[Line], int] = lambda _: 0
    ) -> None:
        """`steady` counts the comparisons in a statement, if none turns in the declared ranges."""
        self._bench, self._steady = bench, steady
        self._lines = set(bench.coverage.lines((bench.example, *tried)))
        self._regions: list[_Region] = []
        self._settled: list[_Region] = []
        """Tests that always go one way, whatever their other parts would say."""
        found = {code: _definition(code) for code in bench.coverage.functions}
        self._entered = {function for function in found.values() if function}
        self._written = set(bench.written)
        known: dict[CodeType, Configuration] = {}
        for code, function in found.items():
            if function:
                calls, is_given = bench.coverage.calls(code), not bench.subject.guessed
                known[code] = Configuration(function, calls, self._written, is_given, known)
        while self._survey(known):
            pass

    def _survey(self, known: dict[CodeType, Configuration]) -> bool:
        """Finds the regions. True if a write or a call unsettles what was taken as fixed."""
        self._regions, self._settled = [], []
        for code, each in known.items():
            self._block(locate.resolved(code.co_filename), each.function.body, (), each)
        # Set-up that has already run is off, as only its own writes could turn it on again.
        off = {part for region in self._regions if region.is_off for part in region.parts}
        written = {name for function in self._entered for name in written_names(function, off)}
        if written - self._written:
            self._written |= written
            return True
        untaken = (part for region in self._regions if not region.is_off for part in region.parts)
        calls = [part for part in untaken if isinstance(part, ast.Call)]
        return sum(each.unsettle(calls) for each in known.values()) > 0

    def not_run(self) -> tuple[NotRun, ...]:
        """The regions to list: only the project's own, as a library has hundreds of options."""
        listed = (
            NotRun(
                locate.span_at(region.path, region.nodes[0].lineno),
                region.reason if region.is_off else "no input took this branch",
                region.is_off,
            )
            for region in self._regions
            if _is_worth_listing(region)
            and not (region.is_off and locate.is_installed(region.path))
        )
        return tuple(sorted(set(listed), key=lambda each: each.span))

    def clearances(self, suspects: Sequence[Finding]) -> Iterator[Clearance]:
        """Clears findings in code that the user's own configuration switches off."""
        if not self._bench.subject.named:
            return
        suspects = [
            f for f in suspects if f.in_forward and "script" not in RULES[f.code].refused_by
        ]
        within_reach = self._within_reach({locate.resolved(f.span.path) for f in suspects})
        for finding in suspects:
            span, around = finding.span, locate.functions_around(finding.span)
            if region := self._switching_off(finding):
                yield Clearance(finding.code, span, region.reason, is_unreachable=True)
            elif self._is_steady_choice(finding):
                yield Clearance(finding.code, span, _OUT_OF_RANGE, is_unreachable=True)
            elif around and around[0] not in self._entered and around[0] not in within_reach:
                yield Clearance(finding.code, span, _UNREACHED, is_unreachable=True)

    def _switching_off(self, finding: Finding) -> _Region | None:
        regions = [each for each in self._regions if each.is_off and each.holds(finding.span)]
        # A finding about a whole test, as in `if self.dynamic or cached.shape != x.shape`.
        if finding.kind in ("branch", "state") or finding.code == BRANCH_ON_VALUE.code:
            path = locate.resolved(finding.span.path)
            regions += (
                each
                for each in self._settled
                if each.path == path
                and locate.overlap(finding.span, locate.span_of(path, each.nodes[0]))
            )
        return next(iter(regions), None)

    def _is_steady_choice(self, finding: Finding) -> bool:
        """For a comparison outside any `if`, as in `min(n, 256)`."""
        statement = locate.statement_at(finding.span)
        is_choice = finding.kind == "branch" and statement is not None and not _tests_of(statement)
        return is_choice and self._steady(locate.statement_key(finding.span)) > 0

    def _within_reach(self, files: set[Path]) -> set[ast.AST]:
        """The functions that another input or the exporter might still come to, going by names."""
        if not files:
            return set()
        defined: dict[str, list[ast.AST]] = {}
        files = files | {path for path, _ in self._lines}
        for path in files:
            for node in locate.all_nodes(path):
                if isinstance(node, ast.FunctionDef | ast.ClassDef):
                    defined.setdefault(node.name, []).append(node)
        if self._has_compiled_parts:
            return {node for nodes in defined.values() for node in nodes}
        absent = self._never_built(files, defined)
        defined = {name: [n for n in nodes if n not in absent] for name, nodes in defined.items()}
        defined = {name: [] for name in self._spent_layers()} | defined
        names = {name for name, nodes in defined.items() if any(map(_may_be_compiled, nodes))}
        pending = [node for region in self._regions if not region.is_off for node in region.nodes]
        unread: list[ast.AST] = [*pending, *(node for name in names for node in defined[name])]
        while unread:
            for name in _mentioned(unread.pop(), defined) - names:
                names.add(name)
                # The rest of a function that ran is among the regions already.
                unread += (node for node in defined.get(name, ()) if node not in self._entered)
        return {node for name in names for node in defined.get(name, ())}

    def _spent_layers(self) -> set[str]:
        """The attributes that hold only layers whose `forward` is torch's, or has run."""
        ran, spent, others = set(self._bench.coverage.functions), set[str](), set[str]()
        for name, layer in (pair for m in self._bench.state.modules for pair in m.named_children()):
            codes = (getattr(each.forward, "__code__", None) for each in layer.modules())
            is_spent = all(c and (c in ran or locate.is_torch_file(c.co_filename)) for c in codes)
            (spent if is_spent else others).add(name)
        return spent - others

    def _never_built(self, files: set[Path], defined: dict[str, list[ast.AST]]) -> set[ast.AST]:
        """The classes, with their methods, that only code which is switched off would use."""
        classes = {
            name: node
            for name, (node, *others) in defined.items()
            if isinstance(node, ast.ClassDef) and not (others or node.decorator_list)
        }
        users: dict[str, list[ast.AST]] = {}
        for path in files:
            for node in locate.all_nodes(path):
                if last_name(node) in classes:
                    users.setdefault(last_name(node), []).append(node)
        modules = self._bench.state.modules
        held = {type(value) for each in modules for value in (each, *vars(each).values())}
        for name in {base.__name__ for kind in held for base in kind.__mro__}:
            users.pop(name, None)
        absent = {part for region in self._regions if region.is_off for part in region.parts}
        bodies = {name: set(ast.walk(classes[name])) for name in users}
        while unused := [
            name
            for name, body in bodies.items()
            if body.isdisjoint(self._entered)
            and any(node in absent for node in users[name])
            and all(node in absent or node in body for node in users[name])
        ]:
            absent.update(*map(bodies.pop, unused))
        return absent

    @cached_property
    def _has_compiled_parts(self) -> bool:
        return any(isinstance(each, torch.jit.ScriptModule) for each in self._bench.state.modules)

    def _block(
        self, path: Path, block: Sequence[ast.stmt], tests: Sequence[ast.expr], known: Configuration
    ) -> None:
        """Collects the regions of a block that did not run. `tests` decide if it is entered."""
        statements = list(filter(_has_line_event, block))
        for number, statement in enumerate(statements):
            lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
            if not any((path, line) in self._lines for line in lines):
                if number:  # The statement before it always left the block.
                    tests = self._tests_within(path, statements[number - 1])
                left = list(filterfalse(known.settles, tests))
                is_off = bool(tests) and all(self._is_steady(path, test, known) for test in left)
                reason = _OUT_OF_RANGE if left else _OFF
                self._regions.append(_Region(path, statements[number:], tests, is_off, reason))
                return
            self._statement(path, statement, known)

    def _statement(self, path: Path, statement: ast.stmt, known: Configuration) -> None:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            return
        tests = _tests_of(statement)
        if isinstance(statement, ast.If | ast.While):
            if known.truth(statement.test) is not None:
                self._settled.append(_Region(path, tests, tests, is_off=True))
            elif self._is_steady(path, statement.test, known):
                self._settled.append(_Region(path, tests, tests, True, _OUT_OF_RANGE))
        for name in ("body", "orelse", "finalbody"):
            self._block(path, getattr(statement, name, ()), tests, known)
        for part in ast.iter_child_nodes(statement):
            if isinstance(part, ast.ExceptHandler | ast.match_case):
                self._block(path, part.body, tests, known)
            elif not isinstance(part, ast.stmt):
                self._regions += (
                    region for node in ast.walk(part) for region in _choices(path, node, known)
                )

    def _is_steady(self, path: Path, test: ast.expr, known: Configuration) -> bool:
        """Whether all that the configuration leaves open in a test are steady comparisons."""
        count = self._steady(locate.statement_key(locate.span_of(path, test)))
        return count > 0 and count >= sum(not known.is_fixed(part) for part in _questions(test))

    def _tests_within(self, path: Path, statement: ast.stmt) -> list[ast.expr]:
        """The tests that decide whether control leaves the block within this statement."""
        parts = (part for part in ast.walk(statement) if isinstance(part, ast.stmt))
        ran = (part for part in parts if (path, part.lineno) in self._lines)
        leaving = (part for part in ran if any(isinstance(n, _EXITS) for n in ast.walk(part)))
        return [test for part in leaving for test in _tests_of(part)]


def _questions(test: ast.expr) -> Iterator[ast.expr]:
    """The parts of a test that Python asks about, one by one."""
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield from _questions(operand)
        case ast.BoolOp(values=parts):
            yield from (each for part in parts for each in _questions(part))
        case _:
            yield from [test] * len(getattr(test, "ops", [None]))


def _choices(path: Path, node: ast.AST, known: Configuration) -> Iterator[_Region]:
    """The parts of an expression that may not have run, which a count of lines cannot tell."""
    match node:
        case ast.IfExp(test=test, body=body, orelse=other):
            if (truth := known.truth(test)) is not None:
                yield _Region(path, [other if truth else body], [test], is_off=True)
            elif not known.is_fixed(test):
                yield _Region(path, [body, other], [test], is_off=False)
        case ast.BoolOp(op=operator, values=parts):
            for number, part in enumerate(parts[:-1], 1):
                is_off = known.truth(part) is isinstance(operator, ast.Or)
                if is_off or not known.is_fixed(part):
                    yield _Region(path, parts[number:], [part], is_off)
                if is_off:
                    return
        case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
            tests = [test for each in node.generators for test in (each.iter, *each.ifs)]
            if not all(map(known.is_fixed, tests)):
                yield _Region(path, [node], tests, is_off=False)


def _tests_of(statement: ast.stmt) -> list[ast.expr]:
    match statement:
        case (
            ast.If(test=test) | ast.While(test=test) | ast.For(iter=test) | ast.Match(subject=test)
        ):
            return [test]
    return []


def _has_line_event(statement: ast.stmt) -> bool:
    """Whether Python reports the statement's line: not for a docstring or a declaration."""
    match statement:
        case ast.Expr(value=ast.Constant()) | ast.AnnAssign(value=None):
            return False
    return not isinstance(statement, ast.Pass | ast.Global | ast.Nonlocal)


def _is_worth_listing(region: _Region) -> bool:
    """Whether it is a branch that does more than raise or log, and is not the exporter's own."""
    statements = [node for node in region.nodes if isinstance(node, ast.stmt)]
    if all(map(locate.only_reports, statements)) or isinstance(statements[-1], ast.Raise):
        return False
    names = (name for test in region.tests for name in _mentioned(test, {}))
    return not any(name.endswith(_EXPORT_QUERIES) for name in names)


def _definition(code: CodeType) -> ast.FunctionDef | None:
    function = locate.definition_at(locate.resolved(code.co_filename), code.co_firstlineno)
    return function if function and function.name == code.co_name else None  # Not a lambda in it.


def _may_be_compiled(node: ast.AST) -> bool:
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else ()
    return any(_mentioned(each, {}).isdisjoint(_RUN_AS_WRITTEN) for each in decorators)


def _mentioned(node: ast.AST, defined: dict[str, list[ast.AST]]) -> set[str]:
    """The names in a node, with `forward` if it calls something that may be a module."""
    names = set()
    for part in ast.walk(node):
        names.add(part.name if isinstance(part, ast.FunctionDef) else last_name(part))
        if isinstance(part, ast.Call) and _may_be_module(part.func, defined):
            names |= {"forward", "__call__"}
    return names - {""}


def _may_be_module(callee: ast.expr, defined: dict[str, list[ast.AST]]) -> bool:
    match callee:
        case ast.Attribute(value=ast.Name(id="self"), attr=name):
            return name not in defined
        case ast.Attribute(attr=name):
            return name not in defined and name not in _OPERATORS
        case ast.Name(id=name):
            return name not in defined and not hasattr(builtins, name)
    return True

"""The code that no input ran: what the configuration switches off, and what stays unchecked."""

import ast
import builtins
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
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

_OFF = "the model's configuration switches it off"
_UNREACHED = "the model's entry point does not reach it"
_EXPORT_QUERIES = ("tracing", "scripting", "onnx_export", "compiling", "exporting")
_RUN_AS_WRITTEN = frozenset(
    {"staticmethod", "classmethod", "property", "no_grad", "inference_mode"}
)
"""Decorators that leave a function to Python, as `torch.jit.script` does not."""
_OPERATORS = {*dir(torch), *dir(torch.Tensor), *dir(torch.nn.functional), *dir(list), *dir(dict)}


@dataclass(frozen=True)
class _Region:
    path: Path
    nodes: Sequence[ast.stmt | ast.expr]
    tests: Sequence[ast.expr]
    is_off: bool

    def holds(self, span: Span) -> bool:
        if locate.resolved(span.path) != self.path:
            return False
        first, last = (locate.span_of(self.path, self.nodes[end]) for end in (0, -1))
        start = span.line, span.column
        return (first.line, first.column) <= start < (last.end_line, last.end_column)


class Untaken:
    """The regions of code that none of the compared inputs ran."""

    def __init__(self, bench: Bench, tried: Iterable[Example]) -> None:
        self._bench = bench
        self._lines = set(bench.coverage.lines((bench.example, *tried)))
        self._regions: list[_Region] = []
        self._settled: list[tuple[Path, ast.expr]] = []
        """Tests that always go one way, whatever their other parts would say."""
        found = {code: _definition(code) for code in bench.coverage.functions}
        self._entered = {function for function in found.values() if function}
        written = {name for function in self._entered for name in written_names(function)}
        written |= bench.written
        known: dict[CodeType, Configuration] = {}
        for code, function in found.items():
            if function:
                calls, is_given = bench.coverage.calls(code), not bench.subject.guessed
                known[code] = Configuration(function, calls, written, is_given, known)
        while self._survey(known):
            pass

    def _survey(self, known: dict[CodeType, Configuration]) -> bool:
        """Finds the regions. True if a call in one of them unsettles what was taken as fixed."""
        self._regions, self._settled = [], []
        for code, each in known.items():
            self._block(locate.resolved(code.co_filename), each.function.body, (), each)
        untaken = (node for region in self._regions if not region.is_off for node in region.nodes)
        calls = [part for node in untaken for part in ast.walk(node) if isinstance(part, ast.Call)]
        return sum(each.unsettle(calls) for each in known.values()) > 0

    def not_run(self) -> tuple[NotRun, ...]:
        """The regions to list: only the project's own, as a library has hundreds of options."""
        listed = (
            NotRun(
                locate.span_at(region.path, region.nodes[0].lineno),
                _OFF if region.is_off else "no input took this branch",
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
            if self._is_off(finding):
                yield Clearance(finding.code, span, _OFF, is_unreachable=True)
            elif around and around[0] not in self._entered and around[0] not in within_reach:
                yield Clearance(finding.code, span, _UNREACHED, is_unreachable=True)

    def _is_off(self, finding: Finding) -> bool:
        if any(region.is_off and region.holds(finding.span) for region in self._regions):
            return True
        # A finding about a whole test, as in `if self.dynamic or cached.shape != x.shape`.
        path = locate.resolved(finding.span.path)
        tests = (locate.span_of(path, test) for file, test in self._settled if file == path)
        steers = finding.kind in ("branch", "state") or finding.code == BRANCH_ON_VALUE.code
        return steers and any(locate.overlap(finding.span, test) for test in tests)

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
        names = {name for name, nodes in defined.items() if any(map(_may_be_compiled, nodes))}
        pending = [node for region in self._regions if not region.is_off for node in region.nodes]
        unread: list[ast.AST] = [*pending, *(node for name in names for node in defined[name])]
        while unread:
            for name in _mentioned(unread.pop(), defined) - names:
                names.add(name)
                # The rest of a function that ran is among the regions already.
                unread += (node for node in defined.get(name, ()) if node not in self._entered)
        return {node for name in names for node in defined.get(name, ())}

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
        off = (node for region in self._regions if region.is_off for node in region.nodes)
        absent = {part for node in off for part in ast.walk(node)}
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
                is_off = bool(tests) and all(map(known.settles, tests))
                self._regions.append(_Region(path, statements[number:], tests, is_off))
                return
            self._statement(path, statement, known)

    def _statement(self, path: Path, statement: ast.stmt, known: Configuration) -> None:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            return
        tests = _tests_of(statement)
        if isinstance(statement, ast.If | ast.While) and known.truth(statement.test) is not None:
            self._settled.append((path, statement.test))
        for name in ("body", "orelse", "finalbody"):
            self._block(path, getattr(statement, name, ()), tests, known)
        for part in ast.iter_child_nodes(statement):
            if isinstance(part, ast.ExceptHandler | ast.match_case):
                self._block(path, part.body, tests, known)
            elif not isinstance(part, ast.stmt):
                self._regions += (
                    region for node in ast.walk(part) for region in _choices(path, node, known)
                )

    def _tests_within(self, path: Path, statement: ast.stmt) -> list[ast.expr]:
        parts = (part for part in ast.walk(statement) if isinstance(part, ast.stmt))
        ran = (part for part in parts if (path, part.lineno) in self._lines)
        return [test for part in ran for test in _tests_of(part)]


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

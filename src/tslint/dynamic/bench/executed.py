"""The lines that eager mode runs, and the static findings that lie on them."""

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path

from tslint.core.finding import Finding, Span
from tslint.dynamic.bench.bench import Bench
from tslint.locate import all_nodes, functions_around, resolved, span_at, span_of, statement_key


def executed_lines(bench: Bench) -> list[tuple[Path, int]]:
    """The user's lines that the first example runs, in order."""
    return bench.coverage.lines([bench.example])


def executed_nodes(bench: Bench) -> Iterator[tuple[ast.AST, Span]]:
    lines = executed_lines(bench)
    files = {path: all_nodes(path) for path in {path for path, _ in lines}}
    for path, line in lines:
        yield from ((node, span_of(path, node)) for node in files[path] if node.lineno == line)


def reached(bench: Bench, suspects: Sequence[Finding]) -> list[Finding]:
    """The suspects whose statement ran."""
    if suspects:
        bench.mark_reached(statement_key(span_at(*line)) for line in executed_lines(bench))
    return [finding for finding in suspects if statement_key(finding.span) in bench.reached]


def entered(bench: Bench, suspects: Sequence[Finding]) -> list[Finding]:
    """The suspects whose function ran, even if a flag turned their own line off."""
    ran = set(executed_lines(bench)) if suspects else set()

    def in_function_that_ran(span: Span) -> bool:
        statements = (each for function in functions_around(span) for each in function.body)
        return any((resolved(span.path), each.lineno) in ran for each in statements)

    return [finding for finding in suspects if in_function_that_ran(finding.span)]

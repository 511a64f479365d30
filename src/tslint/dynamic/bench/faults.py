"""Makes the fault for a stack of the user's lines."""

from collections.abc import Sequence
from typing import Any

from tslint.core.finding import Span
from tslint.core.rule import Rule
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime.inputs import describe
from tslint.locate import Site


def fault_at(
    bench: Bench,
    rule: Rule,
    stack: Sequence[Site | Span],
    message: str,
    proof: Mismatch | str,
    **details: Any,
) -> Fault:
    """A fault at the innermost line of `stack`, or at the model's entry point if that is empty."""
    spans = [each.expression if isinstance(each, Site) else each for each in stack]
    span, *callers = spans or [bench.entry_span]
    if isinstance(proof, Mismatch):
        details["failed_with"], proof = describe(proof.example), proof.description
    return Fault(rule.code, span, message, proof, callers=tuple(callers), **details)

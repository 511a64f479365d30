"""Another example to export with, on which the model takes a way that serves every size."""

from collections.abc import Iterator

from tslint import locate
from tslint.catalogue import branch
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.curing.plan import Attempt, Intrusion, Way
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.records.workarounds import Workaround
from tslint.dynamic.runtime import inputs
from tslint.dynamic.targets.program import enlarging
from tslint.dynamic.targets.program.capture import GuardedExport

_TESTS = (branch.BRANCH_ON_SIZE.code,)
"""At these, a size that is held to one number may be free in another example."""


def other_examples(bench: Bench, fault: Fault, attempt: Attempt) -> Iterator[Way]:
    exported = attempt.exported
    guards = exported.guards if isinstance(exported, GuardedExport) else ()
    used = exported.example if exported else bench.example
    if enlarging.small_dims(bench.dims, used):
        yield from _exporting_with(enlarging.without_ones(bench, bench.dims), used)
    elif larger := enlarging.enlarged(bench, used, guards, bench.dims):
        yield from _exporting_with(larger, used)
    here, is_test = locate.statement_key(fault.span), fault.code in _TESTS
    deciding = [each for each in guards if each.from_python and (is_test or not each.specialises)]
    own = [guard for guard in deciding if locate.statement_key(guard.sites[0].span) == here]
    failing = [
        each.example
        for each in attempt.mismatches
        if not enlarging.small_dims(bench.dims, each.example)
        if bench.planner.is_small(inputs.shapes(each.example))
        if any(guard.fails(bench.sizes(each.example)) for guard in own)
    ]

    def order(example: Example) -> tuple[int, int]:
        """The input that turns most tests is likeliest to take each step that others skip."""
        return -sum(g.fails(bench.sizes(example)) for g in deciding), inputs.elements(example)

    if failing:
        yield from _exporting_with(bench.resized(bench.sizes(min(failing, key=order))), used)


def _exporting_with(example: Example, used: Example) -> Iterator[Way]:
    if inputs.shapes(example) != inputs.shapes(used):
        summary = f"exports with {', '.join(inputs.describe(example))}"
        yield Way.of(Intrusion.EXAMPLE, Workaround(summary, example=example), "example")

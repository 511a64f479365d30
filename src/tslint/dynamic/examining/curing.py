"""Under `--save`, exports a faulty model again with workarounds, and drafts a right file."""

from collections.abc import Callable, Iterable
from functools import cache

import torch

from tslint.core.finding import Finding
from tslint.core.targets import TARGETS
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.curing.plan import Attempt
from tslint.dynamic.curing.search import Search
from tslint.dynamic.curing.verdict import cured_outcome, uncured_outcome
from tslint.dynamic.examining.comparison import MoreInputs
from tslint.dynamic.files.saving.saving import faults_to_cure, with_draft
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.results import Outcome
from tslint.dynamic.records.workarounds import Workarounds
from tslint.dynamic.sandbox import restart_clock
from tslint.dynamic.tracing.sides import aimed_inputs
from tslint.dynamic.tracing.tracer import Tracer


def may_be_cured(bench: Bench, outcome: Outcome) -> bool:
    """A file of the user's own is never replaced, and a simulated GPU makes no faulty model's."""
    settings = bench.settings
    is_wanted = settings.save is not None and settings.cure and not bench.subject.file
    is_possible = isinstance(bench.model, torch.nn.Module) and not bench.simulated
    is_served = TARGETS[outcome.target].capture in ("export", "onnx")
    return is_wanted and is_possible and is_served and bool(faults_to_cure(bench, outcome))


def cured(
    bench: Bench,
    plain: Attempt,
    attempt: Callable[[MoreInputs], Attempt],
    suspects: Iterable[Finding],
) -> Outcome:
    """The plain attempt's outcome, unless some workarounds give a file that can be drafted."""
    failed = [each.example for each in plain.mismatches]
    # A workaround leaves no guard for a test that it removes, so aim at the model's own tests.
    aimed = cache(lambda: aimed_inputs(Tracer(bench)))

    def export(workarounds: Workarounds) -> Attempt:
        restart_clock()
        with bench.lent(), bench.working_round(workarounds):
            result = attempt(lambda: [*failed, *aimed()])
        failed.extend(each.example for each in result.mismatches)
        return result

    search = Search(bench, plain.outcome.target, export)
    if (cure := search.cure(plain)) is None:
        return uncured_outcome(plain.outcome, search)
    assert cure.attempt.exported
    restart_clock()
    outcome = cured_outcome(plain.outcome, cure, list(suspects))
    try:
        with bench.lent(), bench.working_round(cure.workarounds):
            return with_draft(bench, cure.attempt.exported, cure.attempt.matches, outcome)
    except (Unchecked, OSError) as error:
        return uncured_outcome(plain.outcome, search, str(error))

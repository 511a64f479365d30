"""Turns examinations into the findings and verdicts of a report."""

from collections.abc import Sequence
from dataclasses import replace

from tslint.catalogue import RULES
from tslint.core.finding import Evidence, Finding, Related, Span
from tslint.core.report import ModelResult, Report
from tslint.dynamic.records.results import Examination, Fault, Outcome
from tslint.locate import is_installed

_MOST_CALLERS = 3


def report_of(examinations: Sequence[Examination], seed: int) -> Report:
    runs = [(each, outcome) for each in examinations for outcome in each.outcomes]
    findings = (
        _finding(fault, examination.name, outcome, seed)
        for examination, outcome in runs
        for fault in outcome.faults
    )
    errors = (error for _, outcome in runs for error in outcome.errors)
    return Report(tuple(findings), tuple(_result(*run) for run in runs), errors=tuple(errors))


def _finding(fault: Fault, model: str, outcome: Outcome, seed: int) -> Finding:
    traced_with = fault.traced_with or outcome.traced_with
    evidence = Evidence(
        model, outcome.target, seed, traced_with, fault.failed_with, fault.proof, fault.workaround
    )
    calls = (Related(span, "called from here", is_caller=True) for span in _callers_to_show(fault))
    finding = Finding.of(
        RULES[fault.code],
        fault.span,
        fault.message,
        (outcome.target,),
        status="confirmed",
        severity=fault.severity,
        help=fault.help,
        related=(*fault.related, *calls),
        evidence=(evidence,),
        subject=fault.subject,
    )
    return replace(finding, mixes_devices=fault.mixes_devices)


def _callers_to_show(fault: Fault) -> list[Span]:
    """The nearest calls, and for a fault in a library the last one in the project."""
    callers = [span for span in dict.fromkeys(fault.callers) if span != fault.span]
    own = [span for span in callers if not is_installed(span.path)][:1]
    return list(dict.fromkeys([*callers[: _MOST_CALLERS - len(own)], *own]))


def _result(examination: Examination, outcome: Outcome) -> ModelResult:
    return ModelResult(
        examination.name,
        outcome.target,
        examination.device,
        examination.simulated,
        outcome.verdict,
        reason=outcome.unchecked,
        inputs=outcome.inputs,
        named=examination.named,
        settings_entry=examination.settings_entry if outcome.verdict == "unchecked" else None,
        remarks=outcome.remarks,
        valid_for=outcome.valid_for,
        artifact=outcome.artifact,
        recipe=outcome.recipe,
        not_run=outcome.not_run,
        only_ran=outcome.only_ran,
        cannot_run=examination.cannot_run,
    )

"""Joins what the runs showed with what the source suggested. Imports no torch."""

from collections.abc import Sequence
from dataclasses import replace

from tslint.catalogue import RULES
from tslint.core.finding import Evidence, Finding, Related, Span
from tslint.core.report import ModelResult, Report
from tslint.core.settings import Settings
from tslint.dynamic.records.results import Clearance, Examination, Fault, Outcome
from tslint.locate import is_installed, resolved, statement_key
from tslint.merge import merged

_MOST_CALLERS = 3


def reconcile(report: Report, examinations: Sequence[Examination], settings: Settings) -> Report:
    runs = [(each, outcome) for each in examinations for outcome in each.outcomes]
    confirmed = (
        _finding(fault, examination.name, outcome, settings.seed)
        for examination, outcome in runs
        for fault in outcome.faults
    )
    settled = (_settled(finding, examinations) for finding in merged(report.findings, confirmed))
    models = (*report.models, *(_result(*run) for run in runs))
    errors = (*report.errors, *(error for _, outcome in runs for error in outcome.errors))
    return replace(report, findings=tuple(settled), models=models, errors=errors)


def _finding(fault: Fault, model: str, outcome: Outcome, seed: int) -> Finding:
    traced_with = fault.traced_with or outcome.traced_with
    evidence = Evidence(model, outcome.target, seed, traced_with, fault.failed_with, fault.proof)
    calls = (Related(span, "called from here", is_caller=True) for span in _telling_callers(fault))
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


def _telling_callers(fault: Fault) -> list[Span]:
    """The nearest calls, and for a fault in a library the last one in the project."""
    callers = [span for span in dict.fromkeys(fault.callers) if span != fault.span]
    own = [span for span in callers if not is_installed(span.path)][:1]
    return list(dict.fromkeys([*callers[: _MOST_CALLERS - len(own)], *own]))


def _settled(finding: Finding, examinations: Sequence[Examination]) -> Finding:
    """Refute a suspected finding, or rule it out, if every model that it concerns agrees."""
    if finding.status != "suspected" or finding.kind in ("source", "deploy") or not examinations:
        return finding
    owners = {(resolved(owner.path), owner.name) for owner in finding.owners}
    statement = statement_key(finding.span)
    concerned = [e for e in examinations if owners & e.classes or statement in e.reached]
    if not concerned:
        all_known = all(e.named and e.classes for e in examinations)
        if owners and all_known:
            return replace(finding, severity="note", ruled_out="in no model that was named")
        return finding
    verdicts = [
        (examination.name, outcome, _clearance(finding, outcome))
        for examination in concerned
        for outcome in examination.outcomes
        if outcome.target in finding.targets
    ]
    clearances = [clearance for *_, clearance in verdicts if clearance is not None]
    if not clearances or len(clearances) < len(verdicts):
        unsettled = ((name, run.target) for name, run, clearance in verdicts if clearance is None)
        return replace(finding, open_in=tuple(unsettled))
    if unproven := [each for each in clearances if each.only_fixed_dims or each.is_unreachable]:
        return replace(finding, severity="note", ruled_out=unproven[0].reason)
    return replace(finding, status="refuted", models=tuple(e.name for e in concerned))


def _clearance(finding: Finding, outcome: Outcome) -> Clearance | None:
    own = (c for c in outcome.clearances if (c.code, c.span) == (finding.code, finding.span))
    return next((c for c in own if not (c.only_fixed_dims and finding.follows_values)), None)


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
    )

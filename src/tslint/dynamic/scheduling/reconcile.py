"""Joins what the runs showed with what the source suggested. Imports no torch."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tslint.audit.joining import joined
from tslint.catalogue.source import SYNTAX_ERROR, UNREADABLE_FILE
from tslint.core.finding import Finding
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.dynamic.records.reporting import report_of
from tslint.dynamic.records.results import Clearance, Examination, Outcome
from tslint.locate import resolved, statement_key


def reconcile(
    report: Report,
    examinations: Sequence[Examination],
    settings: Settings,
    script: Path | None = None,
) -> Report:
    """The report with the runs' results. `script` is the file that `--run` ran."""
    if settings.save:
        marked = (_with_open_runs(each, examinations, script) for each in report.findings)
        report = replace(report, findings=tuple(marked))
    report = joined(report, report_of(examinations, settings.seed))
    settled = (_worked_round(_settled(each, examinations)) for each in report.findings)
    return replace(report, findings=tuple(settled))


def _worked_round(finding: Finding) -> Finding:
    """A note, if the script of each run that confirms the finding works round it."""
    cured = [each for each in finding.evidence if each.workaround]
    runs = {(each.model, each.target) for each in cured}
    left = tuple(run for run in finding.open_in if run not in runs)
    if not cured or left or len(cured) < len(finding.evidence):
        return replace(finding, open_in=left)
    how = "; ".join(dict.fromkeys(f"the saved script {each.workaround}" for each in cured))
    return replace(finding, severity="note", help=how, open_in=(), fix=None, why_no_fix=None)


def _with_open_runs(
    finding: Finding, examinations: Sequence[Examination], script: Path | None
) -> Finding:
    """Notes whose files a finding holds back, even if another run confirms it, or none can."""
    if finding.kind == "source" or finding.span.path.suffix not in (".py", ".ipynb"):
        return finding
    is_scripts = not finding.owners and resolved(finding.span.path) == script
    concerned = _concerned(finding, examinations) or (examinations if is_scripts else ())
    runs = (
        (examination.name, outcome.target)
        for examination in concerned
        for outcome in examination.outcomes
        if outcome.target in finding.targets and not _clearance(finding, outcome)
    )
    return replace(finding, open_in=tuple(runs))


def _concerned(finding: Finding, examinations: Sequence[Examination]) -> list[Examination]:
    owners = {(resolved(owner.path), owner.name) for owner in finding.owners}
    statement = statement_key(finding.span)
    return [e for e in examinations if owners & e.classes or statement in e.reached]


def _settled(finding: Finding, examinations: Sequence[Examination]) -> Finding:
    """Refute a suspected finding, or rule it out, if every model that it concerns agrees."""
    if finding.status != "suspected" or not examinations:
        return finding
    all_known = all(e.named and e.classes for e in examinations)
    outside = replace(finding, severity="note", ruled_out="in no model that was named")
    if finding.code in (SYNTAX_ERROR.code, UNREADABLE_FILE.code) and all_known:
        used = {path for e in examinations for path, _ in (*e.classes, *e.reached)}
        return finding if resolved(finding.span.path) in used else outside
    if finding.kind in ("source", "deploy"):
        return finding
    concerned = _concerned(finding, examinations)
    if not concerned:
        return outside if finding.owners and all_known else finding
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

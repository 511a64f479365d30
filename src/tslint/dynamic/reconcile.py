"""Joins what the runs showed with what the source suggested. Imports no torch."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tslint.catalogue import RULES
from tslint.catalogue.script import UNSCRIPTABLE_VALUE
from tslint.core.finding import Evidence, Finding, Related, Span
from tslint.core.report import ModelResult, Report, Verdict
from tslint.core.settings import Settings
from tslint.core.targets import in_order
from tslint.dynamic.locate import is_installed, overlap, resolved, statement_key
from tslint.dynamic.results import Clearance, Examination, Fault, Outcome

_FROZEN = frozenset({"shape", "branch", "data", "state"})
_MOST_CALLERS = 3


def reconcile(report: Report, examinations: Sequence[Examination], settings: Settings) -> Report:
    findings = list(report.findings)
    models = list(report.models)
    for examination in examinations:
        for outcome in examination.outcomes:
            for fault in outcome.faults:
                evidence = Evidence(
                    examination.name,
                    outcome.target,
                    settings.seed,
                    fault.traced_with or outcome.traced_with,
                    fault.failed_with,
                    fault.proof,
                )
                _enter(findings, fault, evidence)
            models.append(_result(examination, outcome))
    settled = (_settled(finding, examinations) for finding in findings)
    return replace(report, findings=tuple(settled), models=tuple(models))


def _enter(findings: list[Finding], fault: Fault, evidence: Evidence) -> None:
    matched = _matching(findings, fault, evidence.target)
    for index in matched:
        findings[index] = _confirmed(findings[index], fault, evidence)
    if not matched:
        calls = (Related(span, "called from here") for span in _telling_callers(fault))
        finding = Finding.of(
            RULES[fault.code],
            fault.span,
            fault.message,
            (evidence.target,),
            status="confirmed",
            severity=fault.severity,
            help=fault.help,
            related=(*fault.related, *calls),
            evidence=(evidence,),
        )
        findings.append(replace(finding, mixes_devices=fault.mixes_devices))


def _telling_callers(fault: Fault) -> list[Span]:
    """The nearest calls, and for a fault in a library the last one in the project."""
    callers = [span for span in dict.fromkeys(fault.callers) if span != fault.span]
    own = [span for span in callers if not is_installed(span.path)][:1]
    return list(dict.fromkeys([*callers[: _MOST_CALLERS - len(own)], *own]))


def _matching(findings: Sequence[Finding], fault: Fault, target: str) -> list[int]:
    """The findings that describe this fault already."""
    statement = statement_key(fault.span)
    akin = [n for n, finding in enumerate(findings) if _akin(finding, fault, target)]
    here = [n for n in akin if _in_statement(findings[n].span, statement)]
    if not here and RULES[fault.code].blamed_elsewhere:
        return [n for n in akin if _linked(findings[n], fault)][:1]
    touching = [n for n in here if overlap(findings[n].span, fault.span)]
    for group in (touching, here):
        if same := [n for n in group if findings[n].code == fault.code]:
            return same if group is touching else same[:1]
        if group:
            return group[:1]
    return []


def _in_statement(span: Span, statement: tuple[Path, int]) -> bool:
    return resolved(span.path) == statement[0] and statement_key(span) == statement


def _akin(finding: Finding, fault: Fault, target: str) -> bool:
    """Whether the two could be one fault, if they are in one place."""
    kinds = {finding.kind, RULES[fault.code].kind}
    if finding.code == fault.code:
        # Deployment faults of different models often share a line, and differ in what they say.
        is_measured = finding.kind == "deploy" and finding.status == "confirmed"
        return not is_measured or finding.message == fault.message
    if fault.is_note or finding.severity == "note" or kinds & {"source", "deploy"}:
        return False
    if kinds == {"device"} or kinds <= _FROZEN:
        return True
    if "device" in kinds or (fault.code == UNSCRIPTABLE_VALUE.code and finding.kind == "data"):
        return False
    rules = RULES[finding.code], RULES[fault.code]
    by_script = any("script" in rule.refused_by for rule in rules)
    by_export = any(set(rule.captures) <= {"export", "onnx"} for rule in rules)
    return target in finding.targets or (by_export and not by_script)


def _linked(finding: Finding, fault: Fault) -> bool:
    if finding.status == "confirmed" and finding.code != fault.code:
        return False
    if RULES[fault.code].kind in ("state", "export") and finding.code != fault.code:
        return False
    statement = statement_key(fault.span)
    return any(_in_statement(item.span, statement) for item in finding.related) or any(
        _in_statement(finding.span, statement_key(item.span)) for item in fault.related
    )


def _confirmed(finding: Finding, fault: Fault, evidence: Evidence) -> Finding:
    known = any((e.model, e.target) == (evidence.model, evidence.target) for e in finding.evidence)
    targets = in_order((*finding.targets, evidence.target))
    severity = fault.severity or (finding.severity if fault.is_note else "error")
    if finding.status == "confirmed" and finding.severity == "error":
        severity = "error"
    return replace(
        finding,
        status="confirmed",
        severity=severity,
        targets=targets,
        mixes_devices=fault.mixes_devices or (finding.mixes_devices and bool(finding.evidence)),
        models=tuple(dict.fromkeys((*finding.models, evidence.model))),
        evidence=finding.evidence if known else (*finding.evidence, evidence),
    )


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
    if fixed := [clearance for clearance in clearances if clearance.only_fixed_dims]:
        return replace(finding, severity="note", ruled_out=fixed[0].reason)
    return replace(finding, status="refuted", models=tuple(e.name for e in concerned))


def _clearance(finding: Finding, outcome: Outcome) -> Clearance | None:
    own = (c for c in outcome.clearances if (c.code, c.span) == (finding.code, finding.span))
    return next((c for c in own if not (c.only_fixed_dims and finding.follows_values)), None)


def _result(examination: Examination, outcome: Outcome) -> ModelResult:
    verdict: Verdict = "unchecked" if outcome.unchecked else "ready"
    if not all(fault.is_note for fault in outcome.faults):
        verdict = "faulty"
    return ModelResult(
        examination.name,
        outcome.target,
        examination.device,
        examination.simulated,
        verdict,
        reason=outcome.unchecked,
        inputs=outcome.inputs,
        named=examination.named,
        settings_entry=examination.settings_entry if verdict == "unchecked" else None,
        remarks=outcome.remarks,
    )

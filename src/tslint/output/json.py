"""The JSON format. Keys may be added; none is removed or changed without a new version."""

import json
from pathlib import Path

from tslint.core.files import display_path
from tslint.core.finding import Edit, Evidence, Finding, Fix, Span
from tslint.core.report import FixResult, ModelResult, Report
from tslint.output.summary import totals
from tslint.output.view import View

FORMAT_VERSION = 1


def render(report: Report, view: View) -> str:
    base = view.base
    document = {
        "version": FORMAT_VERSION,
        "findings": [_finding(each, base) | _blocker(each, report) for each in report.findings],
        "models": [_model(model, base) for model in report.models],
        "fixes": [_fix_result(fix, base) for fix in report.fixes],
        "summary": totals(report),
        "errors": report.errors,
        "remarks": report.remarks,
    }
    return dumps(document)


def dumps(document: object) -> str:
    """Pure ASCII, and with no `##[`, which a CI runner would obey even inside a string."""
    return json.dumps(document, indent=2).replace("##", "#\\u0023") + "\n"


def _finding(finding: Finding, base: Path) -> dict[str, object]:
    return {
        "code": finding.code,
        "name": finding.name,
        "kind": finding.kind,
        "severity": finding.severity,
        "status": finding.status,
        **_span(finding.span, base),
        "targets": finding.targets,
        "message": finding.message,
        "help": finding.help,
        "related": [
            {**_span(each.span, base), "message": each.message} for each in finding.related
        ],
        "fix": _fix(finding.fix) if finding.fix else None,
        "models": finding.models,
        "evidence": [_evidence(each) for each in finding.evidence],
        "ruled_out": finding.ruled_out,
    }


def _blocker(finding: Finding, report: Report) -> dict[str, object]:
    return {"why_no_fix": finding.why_no_fix} if report.unfixed else {}


def _evidence(evidence: Evidence) -> dict[str, object]:
    keys = ("model", "target", "seed", "traced_with", "failed_with", "message")
    return {key: getattr(evidence, key) for key in keys}


def _span(span: Span, base: Path) -> dict[str, object]:
    return {**vars(span), "path": display_path(span.path, base)}


def _fix(fix: Fix) -> dict[str, object]:
    return {"safe": fix.safe, "message": fix.message, "edits": list(map(_edit, fix.edits))}


def _edit(edit: Edit) -> dict[str, object]:
    return {key: value for key, value in vars(edit).items() if value is not None}


def _fix_result(fix: FixResult, base: Path) -> dict[str, object]:
    outcome = {key: value for key, value in vars(fix).items() if key != "span"}
    return {**outcome, **_span(fix.span, base)}


def _model(model: ModelResult, base: Path) -> dict[str, object]:
    return {
        "name": model.name,
        "target": model.target,
        "device": model.device,
        "simulated": model.simulated,
        "verdict": model.verdict,
        "reason": model.reason,
        "inputs": model.inputs,
        "named": model.named,
        "settings_entry": model.settings_entry,
        "remarks": model.remarks,
        "artifact": model.artifact and display_path(model.artifact, base),
        "recipe": model.recipe and display_path(model.recipe, base),
        "valid_for": model.valid_for and model.valid_for.as_json(),
        "not_run": [{**_span(each.span, base), "message": each.message} for each in model.not_run],
    }

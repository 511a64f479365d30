"""The JSON format. Keys may be added; none is removed or changed without a new version."""

import json
from pathlib import Path

from tslint.core.files import display_path
from tslint.core.finding import Finding, Fix, Span
from tslint.core.report import ModelResult, Report

FORMAT_VERSION = 1


def render(report: Report) -> str:
    base = Path.cwd()
    document = {
        "version": FORMAT_VERSION,
        "findings": [_finding(finding, base) for finding in report.findings],
        "models": [_model(model) for model in report.models],
        "errors": report.errors,
        "remarks": report.remarks,
    }
    return json.dumps(document, indent=2) + "\n"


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
        "evidence": [vars(each) for each in finding.evidence],
        "ruled_out": finding.ruled_out,
    }


def _span(span: Span, base: Path) -> dict[str, object]:
    return {**vars(span), "path": display_path(span.path, base)}


def _fix(fix: Fix) -> dict[str, object]:
    return {"safe": fix.safe, "message": fix.message, "edits": [vars(each) for each in fix.edits]}


def _model(model: ModelResult) -> dict[str, object]:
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
    }

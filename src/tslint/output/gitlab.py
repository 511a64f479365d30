"""GitLab's Code Quality report."""

import os
from pathlib import Path

from tslint.core.files import display_path
from tslint.core.finding import Finding
from tslint.core.report import Report
from tslint.output.annotation import fingerprints, headline
from tslint.output.json import dumps
from tslint.output.view import View

_SEVERITIES = {"error": "major", "warning": "minor", "note": "info"}


def render(report: Report, view: View) -> str:
    # GitLab wants paths from the top of the repository, wherever the job has gone since.
    base = Path(os.environ.get("CI_PROJECT_DIR") or view.base).resolve()
    findings = view.listed(report)
    marks = fingerprints(findings, base)
    return dumps([_issue(each, mark, base) for each, mark in zip(findings, marks, strict=True)])


def _issue(finding: Finding, fingerprint: str, base: Path) -> dict[str, object]:
    span = finding.span
    begin, end = (span.line, span.end_line) if span.cell is None else (1, 1)
    return {
        "check_name": finding.code,
        "description": f"{finding.code} {finding.name}: {headline(finding)}",
        "fingerprint": fingerprint,
        "severity": _SEVERITIES[finding.severity] if finding.is_live else "info",
        "location": {"path": display_path(span.path, base), "lines": {"begin": begin, "end": end}},
    }

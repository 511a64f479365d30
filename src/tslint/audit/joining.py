"""Adds what the check of one file or model found to the report so far."""

from dataclasses import replace

from tslint.core.report import Report
from tslint.merge import merged


def joined(report: Report, found: Report) -> Report:
    """The sum of two reports. A finding that repeats an earlier one is merged into it."""
    return replace(
        report,
        findings=merged(report.findings, found.findings),
        models=report.models + found.models,
        files=report.files + found.files,
        errors=report.errors + found.errors,
        remarks=report.remarks + found.remarks,
    )

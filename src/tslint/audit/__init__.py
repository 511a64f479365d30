"""Reads saved models, and the C++ that calls them. It runs neither, and imports no torch."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tslint.catalogue.deploy import (
    TENSORRT_LOAD_WITHOUT_IMPORT,
    TENSORRT_NEGATIVE_PADDING,
    TENSORRT_UNLOADABLE_SAVE,
)
from tslint.core.report import Report
from tslint.core.settings import Settings

__all__ = ["is_runnable", "lint_files", "lint_onnx_files"]

_UNSETTLED = (
    TENSORRT_UNLOADABLE_SAVE.code,
    TENSORRT_LOAD_WITHOUT_IMPORT.code,
    TENSORRT_NEGATIVE_PADDING.code,
)


def lint_files(
    python_files: Sequence[Path],
    cpp_files: Sequence[Path],
    archives: Sequence[Path],
    settings: Settings,
    report: Report,
) -> Report:
    """Add the findings of C++ files and saved archives to the static pass's report."""
    # Most runs need none of this, and should not pay for the imports.
    if any(finding.code in _UNSETTLED for finding in report.findings):
        from tslint.audit.tensorrt import settle

        report = replace(report, findings=settle(report.findings, python_files, settings))
    if cpp_files:
        from tslint.audit.cpp import lint_cpp

        found = lint_cpp(cpp_files, settings)
        report = replace(
            report,
            findings=report.findings + found.findings,
            files=report.files + found.files,
            errors=report.errors + found.errors,
        )
    for path in archives:
        from tslint.audit.archive.sources import archive_leaks
        from tslint.audit.findings import audit
        from tslint.audit.joining import joined

        report = joined(report, audit(path, fixed_device=settings.fixed_device))
        report = joined(report, Report(tuple(archive_leaks(path)), files=1))
    return report


def lint_onnx_files(paths: Sequence[Path], settings: Settings, report: Report) -> Report:
    from tslint.audit.joining import joined
    from tslint.audit.onnx.isolated import audit

    for path in paths:
        report = joined(report, replace(audit(path, settings.timeout), files=1))
    return report


def is_runnable(path: Path) -> bool:
    """Whether the audit can read the archive. What it rejects is never handed to torch."""
    from tslint.audit.archive.container import UnreadableArchiveError
    from tslint.audit.archive.reader import read_archive

    try:
        read_archive(path)
    except UnreadableArchiveError:
        return False
    return True

"""One run, from the files to the finished report."""

from dataclasses import replace

from tslint.core.report import Report
from tslint.pipeline.passes import run_passes
from tslint.pipeline.projects import Workspace


def lint_workspace(workspace: Workspace) -> Report:
    report = run_passes(workspace)
    kept = [each for each in report.findings if each.code not in workspace.settings.ignore]
    return replace(report, findings=tuple(sorted(kept, key=lambda each: (each.span, each.code))))

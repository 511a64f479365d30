"""Under `--dynamic`, each fix is tried with the models of the project that its file is in."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

from tslint.core.finding import Finding
from tslint.core.report import Report
from tslint.core.source import overlay, try_source
from tslint.core.suppression import suppressions_in
from tslint.dynamic.changes.proof import Prover
from tslint.fix.proof import Contents
from tslint.pipeline.projects import Workspace
from tslint.pipeline.run import still_open
from tslint.rules.rewrites import trials_for


class ProjectProofs:
    """`report` is the static one, from before any fix. `scratch` is an empty folder."""

    def __init__(self, workspace: Workspace, report: Report, scratch: Path) -> None:
        self._workspace = workspace
        self._provers: dict[Path, Prover] = {}
        is_shared = workspace.settings.run or workspace.models_from_flags
        for project in workspace.projects:
            files = list(workspace.files) if is_shared else project.python
            modules = tuple(each for each in report.modules if each.path in files)
            prover = Prover(replace(report, modules=modules), project.settings, scratch)
            self._provers = dict.fromkeys(files, prover) | self._provers

    def doubt(self, finding: Finding, contents: Contents) -> str | None:
        return self._provers[finding.span.path].doubt(finding, contents)

    def objection(self, finding: Finding, before: Contents, after: Contents) -> str | None:
        return self._provers[finding.span.path].objection(finding, before, after)

    def harm(self, before: Contents, after: Contents) -> str | None:
        provers = dict.fromkeys(self._provers.values())
        return next(filter(None, (each.harm(before, after) for each in provers)), None)

    def faults(self, contents: Contents) -> Sequence[Finding]:
        """Less what the user has ignored, suppressed or put in the baseline."""
        found: list[Finding] = []
        for prover in dict.fromkeys(self._provers.values()):
            faults = prover.faults(contents)
            paths = {each.span.path for each in faults}
            files = {path: file for path, file in self._workspace.files.items() if path in paths}
            with overlay(contents):
                report = Report(findings=tuple(filterfalse(_has_a_suppression, faults)))
                workspace = replace(self._workspace, files=files)
                found += still_open(report, prover.settings, workspace).findings
        return [each for each in found if each.status == "confirmed" and each.is_live]

    def trials(self, finding: Finding) -> Sequence[Finding]:
        prover = self._provers.get(finding.span.path)
        return trials_for(finding, prover.settings if prover else self._workspace.settings)


def _has_a_suppression(finding: Finding) -> bool:
    """Of any code: the source may name a fault by another rule than a run does."""
    source = try_source(finding.span.path)
    return bool(source and any(each.reaches(finding.span.line) for each in suppressions_in(source)))

"""`--fix` and `--diff`: joins the fix engine to the passes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tslint.analysis.source.kept import KeptSyntax, syntax_kept
from tslint.core.files import display_path
from tslint.core.finding import Finding
from tslint.core.report import FixResult, Report
from tslint.core.selection import UNREAD_FILE_CODES
from tslint.core.source import try_source
from tslint.fix.engine import Fixer, is_fixable
from tslint.fix.proof import Proof
from tslint.fix.saving import READ_ONLY, is_read_only, patch, save
from tslint.pipeline.presenting import presented
from tslint.pipeline.projects import Workspace
from tslint.pipeline.run import open_findings
from tslint.static.cache import earlier_versions_kept

_UNPROVEN = (
    "Not proven: the fixes of TSL004 keep the results of the models that ran, "
    "but test any code that those do not call."
)


def fix_workspace(workspace: Workspace, *, unsafe: bool) -> Report:
    """Saves the fixes, and reports what is left."""
    fixer, report = _settled(workspace, unsafe=unsafe)
    for change in fixer.changes.values():
        if change.differs:
            save(change)
    fixes = _placed_fixes(fixer, report, workspace)
    changed = bool(fixer.contents())
    if changed or workspace.settings.dynamic:
        report = open_findings(workspace)
    report = presented(replace(report, fixes=()), workspace.files)
    left = _left_for_a_person(report) if unsafe else ()
    remarks = (*report.remarks, *_unproven(fixes, workspace, unsafe=unsafe), *left)
    return replace(report, fixes=fixes, unfixed=report.findings, remarks=remarks)


def preview_fixes(workspace: Workspace, base: Path, *, unsafe: bool) -> tuple[bytes, Report]:
    """The patch that `fix_workspace` would apply, and a report with no findings in it."""
    fixer, report = _settled(workspace, unsafe=unsafe)
    changes = (change for change in fixer.changes.values() if change.differs)
    text = b"".join(patch(each, display_path(each.before.path, base)) for each in changes)
    unread = sum(each.code in UNREAD_FILE_CODES for each in report.findings)
    withheld = sum(
        bool(each.fix and each.is_live and not each.fix.safe) for each in report.findings
    )
    counts = {
        "Files that could not be read or parsed": unread,
        "Fixes that need --unsafe-fixes": 0 if unsafe else withheld,
    }
    remarks = tuple(f"{what}: {number}." for what, number in counts.items() if number)
    fixes = _placed_fixes(fixer, report, workspace)
    remarks += _unproven(fixes, workspace, unsafe=unsafe)
    if text and not all(each.applied for each in fixes):
        remarks += ("The lines after `Not fixed` are those of the patched files.",)
    left = presented(Report(tuple(fixer.still_unfixable(report.findings))), workspace.files)
    return text, Report(errors=report.errors, remarks=remarks, fixes=fixes, unfixed=left.findings)


def _unproven(fixes: Iterable[FixResult], workspace: Workspace, *, unsafe: bool) -> tuple[str, ...]:
    """A file imports only once all its removed names are gone, so no such fix waits for a model."""
    has_one = any(each.applied and not each.proven for each in fixes)
    return (_UNPROVEN,) * (unsafe and has_one and workspace.settings.dynamic)


def _settled(workspace: Workspace, *, unsafe: bool) -> tuple[Fixer, Report]:
    """The fixer after its last round, and the report from before its first."""
    given = [path.resolve() for path in workspace.paths]
    python = [path for project in workspace.projects for path in project.python]
    ours = [path for path in python if any(map(path.is_relative_to, given))]
    barred = {path: READ_ONLY for path in ours if is_read_only(path)}
    sources = list(filter(None, map(try_source, ours)))

    def lint(paths: Sequence[Path]) -> Sequence[Finding]:
        # Pending contents exist only in this process.
        return open_findings(_source_only(workspace, set(paths), jobs=1)).findings

    with earlier_versions_kept(), syntax_kept(KeptSyntax()):
        report = open_findings(_source_only(workspace))
        with _proof(workspace, report) as proof:
            fixer = Fixer(sources, lint, unsafe=unsafe, proof=proof, barred=barred)
            fixer.settle(report.findings)
    outside = tuple(
        FixResult(each.code, each.span, each.fix.message, False, reason="it is outside the paths")
        for each in report.findings
        if each.fix and is_fixable(each, unsafe=unsafe) and each.span.path not in fixer.changes
    )
    return fixer, replace(report, fixes=outside)


@contextmanager
def _proof(workspace: Workspace, report: Report) -> Iterator[Proof | None]:
    if not workspace.settings.dynamic:
        yield None
        return
    from tslint.pipeline.proving import ProjectProofs

    with TemporaryDirectory(prefix="tslint-") as scratch:
        yield ProjectProofs(workspace, report, Path(scratch))


def _left_for_a_person(report: Report) -> Iterator[str]:
    """For each model that is still faulty, the lines at which no fix held."""
    for name in dict.fromkeys(each.name for each in report.models if each.verdict == "faulty"):
        faults = (f for f in report.findings if name in f.models and f.fails_run and f.is_live)
        places = [f"{f.code} at {display_path(f.span.path)}:{f.span.line}" for f in faults]
        if places:
            yield f"Left to do by hand in {name}: {', '.join(dict.fromkeys(places))}."


def _placed_fixes(fixer: Fixer, first: Report, workspace: Workspace) -> tuple[FixResult, ...]:
    return presented(Report(fixes=fixer.results() + first.fixes), workspace.files).fixes


def _source_only(workspace: Workspace, only: set[Path] | None = None, **changes: Any) -> Workspace:
    """The same workspace with nothing to run, and perhaps with fewer files."""
    projects = []
    for project in workspace.projects:
        project = replace(project, settings=replace(project.settings, dynamic=False, **changes))
        if only is not None:
            python = [path for path in project.python if path in only]
            project = replace(project, python=python, cpp=[], archives=[], onnx=[])
        projects.append(project)
    files = {path: file for path, file in workspace.files.items() if only is None or path in only}
    return replace(workspace, projects=tuple(projects), files=files)

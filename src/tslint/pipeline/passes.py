"""Calls the static, deploy and dynamic passes, each imported only when it is needed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tslint.catalogue.source import UNREADABLE_FILE
from tslint.core.errors import UsageError, internal_error
from tslint.core.finding import Finding, Span
from tslint.core.report import Interrupted, Report
from tslint.core.targets import CAPTURES, in_order
from tslint.pipeline.projects import ConfiguredFiles, Workspace
from tslint.pipeline.ruling_out import rule_out


def run_passes(workspace: Workspace) -> Report:
    """Every pass's findings, before selection and suppression."""
    projects = linted = tuple(map(_with_artifacts, workspace.projects))
    if workspace.only_named_models:
        from tslint.pipeline.named_models import lint_models

        return _joined(projects[:1], [lint_models(workspace.files, workspace.settings)])
    is_script = workspace.settings.dynamic and workspace.settings.run is not None

    def lint_for(targets: tuple[str, ...]) -> Report:
        retargeted = (replace(p, settings=replace(p.settings, targets=targets)) for p in linted)
        return _merged(list(map(_without_running, retargeted)))

    # Only its run shows which exporters a script calls.
    reports = [lint_for(CAPTURES)] if is_script else list(map(_without_running, projects))
    if workspace.settings.run or workspace.models_from_flags:
        # These models belong to no one project, so they are run once, against every finding.
        archives = [path for project in projects for path in project.archives]
        onnx = [path for project in projects for path in project.onnx]
        projects = (replace(projects[0], archives=archives, onnx=onnx),)
        reports = [_merged(reports)]
    if workspace.settings.dynamic:
        runnable = [
            index
            for index, (project, report) in enumerate(zip(projects, reports, strict=True))
            if project.settings.models or project.archives or report.modules
        ]
        with_onnx = [index for index, project in enumerate(projects) if project.onnx]
        for index in with_onnx:
            reports[index] = _running_onnx(projects[index], reports[index])
        for index in runnable or ([] if with_onnx and not workspace.settings.run else [0]):
            try:
                reports[index] = _running(projects[index], reports[index], lint_for)
            except Interrupted as stop:
                reports[index] = stop.report
                raise Interrupted(_joined(projects, reports)) from None
        reports = list(map(_with_idle_bounds, projects, reports))
    return _joined(projects, reports)


def _joined(projects: Sequence[ConfiguredFiles], reports: Sequence[Report]) -> Report:
    settings = [project.settings for project in projects]
    used = {target for project in projects for target in _targets_of(project)}
    report = _merged(list(map(rule_out, reports, settings)))
    if settings[0].run and report.models:
        used = {model.target for model in report.models}
    return replace(report, targets=in_order(used))


def _targets_of(project: ConfiguredFiles) -> tuple[str, ...]:
    """An ONNX file is its own target."""
    settings = project.settings
    has_more = project.python or project.cpp or project.archives or settings.run or settings.models
    return (*(settings.targets if has_more else ()), "onnx") if project.onnx else settings.targets


def _with_artifacts(project: ConfiguredFiles) -> ConfiguredFiles:
    settings = project.settings
    if not (settings.dynamic and (settings.artifact or any(m.artifact for m in settings.models))):
        return project
    from tslint.dynamic.files.formats import with_artifacts

    return replace(project, settings=with_artifacts(settings))


def _merged(reports: Sequence[Report]) -> Report:
    if len(reports) == 1:
        return reports[0]
    return Report(
        findings=tuple(dict.fromkeys(each for report in reports for each in report.findings)),
        models=tuple(each for report in reports for each in report.models),
        files=sum(report.files for report in reports),
        modules=tuple(each for report in reports for each in report.modules),
        errors=tuple(dict.fromkeys(each for report in reports for each in report.errors)),
        remarks=tuple(dict.fromkeys(each for report in reports for each in report.remarks)),
    )


def _without_running(project: ConfiguredFiles) -> Report:
    def static(report: Report) -> Report:
        from tslint.static import lint_files

        return lint_files(project.python, project.settings)

    def deploy(report: Report) -> Report:
        from tslint.audit import lint_files

        return lint_files(project.python, project.cpp, project.archives, project.settings, report)

    def onnx(report: Report) -> Report:
        from tslint.audit import lint_onnx_files

        return lint_onnx_files(project.onnx, project.settings, report)

    report = Report()
    if project.python:
        report = _guarded("the static pass", static, report)
    if project.python or project.cpp or project.archives:
        report = _guarded("the deployment checks", deploy, report)
    if project.onnx:
        report = _guarded("the audit of ONNX files", onnx, report)
    findings = (*report.findings, *_unlisted(project))
    return replace(report, findings=findings, remarks=(*report.remarks, *project.remarks))


def _running(
    project: ConfiguredFiles, report: Report, lint_for: Callable[[tuple[str, ...]], Report]
) -> Report:
    def dynamic(report: Report) -> Report:
        from tslint.dynamic import check_models

        anew = None if project.settings.run is None else lint_for
        return check_models(report, project.settings, project.archives, anew)

    return _guarded("the dynamic pass", dynamic, report)


def _with_idle_bounds(project: ConfiguredFiles, report: Report) -> Report:
    from tslint.dynamic.records.specs import idle_bounds

    return replace(report, errors=(*report.errors, *idle_bounds(project.settings, report)))


def _running_onnx(project: ConfiguredFiles, report: Report) -> Report:
    def run(report: Report) -> Report:
        from tslint.dynamic.scheduling.onnx_files import run_onnx_files

        return run_onnx_files(report, project.settings, project.onnx)

    return _guarded("the dynamic pass", run, report)


def _guarded(name: str, step: Callable[[Report], Report], report: Report) -> Report:
    """A pass that breaks costs the run its exit code, but not the other passes' findings."""
    try:
        return step(report)
    except UsageError:
        raise
    except Exception as error:
        return replace(report, errors=(*report.errors, internal_error(name, error)))


def _unlisted(project: ConfiguredFiles) -> list[Finding]:
    return [
        Finding.of(
            UNREADABLE_FILE,
            Span(folder, 1, 1, 1, 1),
            f"this folder cannot be listed: {reason}",
            project.settings.targets,
            help="make the folder readable, or exclude it",
        )
        for folder, reason in project.unlisted.items()
    ]

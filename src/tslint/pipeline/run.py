"""One run, from the files to the finished report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tslint.catalogue import RULES, export_call
from tslint.catalogue.source import REMOVED_TORCHSCRIPT
from tslint.core.configuration import Configuration
from tslint.core.options import RUN_CHECKS, checked
from tslint.core.report import Interrupted, Report
from tslint.core.settings import Settings
from tslint.core.targets import TARGETS
from tslint.core.torchscript_names import REMOVED_IN
from tslint.pipeline.passes import run_passes
from tslint.pipeline.presenting import presented
from tslint.pipeline.projects import Workspace
from tslint.pipeline.ruling_out import rule_out
from tslint.pipeline.silencing import silence

_NO_LONGER_OFFERED = (
    "Since 2.16, torch no longer offers TorchScript, so tslint used the private copy that it still "
    "ships. Move on with `--target export` or `--target onnx`; `tslint --explain TSL004` says how."
)


def lint_workspace(workspace: Workspace) -> Report:
    try:
        return presented(open_findings(workspace), workspace.files)
    except Interrupted as stop:
        raise Interrupted(presented(stop.report, workspace.files)) from None


def open_findings(workspace: Workspace, *, baseline: bool = True) -> Report:
    """What is left to act on, still by real path and by the lines of `Source.text`."""
    files = {project.settings.baseline for project in workspace.projects if baseline}
    baselines = sorted(file for file in files if file)
    if baselines:
        from tslint.pipeline.baseline import read_baseline

        for file in baselines:
            read_baseline(file)  # Refuse a bad one before the slow work.
    if workspace.settings.dynamic and workspace.settings.save:
        return _saving(workspace, baselines)
    return _left_to_act_on(workspace, baselines)


def _saving(workspace: Workspace, baselines: list[Path]) -> Report:
    """The files wait as drafts, since only the whole report shows which findings are open."""
    from tslint.dynamic.scheduling.handing_over import drafts_folder, handed_over

    with drafts_folder() as drafts:
        projects = (
            replace(each, settings=replace(each.settings, drafts=drafts))
            for each in workspace.projects
        )
        try:
            report = _left_to_act_on(replace(workspace, projects=tuple(projects)), baselines)
        except Interrupted as stop:
            raise Interrupted(handed_over(stop.report, drafts, is_interrupted=True)) from None
        return handed_over(report, drafts)


def _left_to_act_on(workspace: Workspace, baselines: list[Path]) -> Report:
    try:
        report = run_passes(workspace)
    except Interrupted as stop:
        raise Interrupted(_without_silenced(stop.report, workspace, baselines)) from None
    return _with_way_forward(_without_silenced(report, workspace, baselines), workspace.settings)


def _with_way_forward(report: Report, settings: Settings) -> Report:
    """Says once that the TorchScript which was checked is no longer offered."""
    formats = {TARGETS[each.target].format for each in report.models if each.verdict != "unchecked"}
    if "torchscript" not in formats or (settings.running_torch or ()) < REMOVED_IN:
        return report
    return replace(report, remarks=(*report.remarks, _NO_LONGER_OFFERED))


def _without_silenced(report: Report, workspace: Workspace, baselines: list[Path]) -> Report:
    ran = (
        bool(report.models)
        and not (workspace.models_from_flags or workspace.settings.run)
        and all(model.verdict != "unchecked" for model in report.models)
    )
    is_whole = not workspace.only_named_models
    report = silence(report, workspace.settings, workspace.files, ran=ran, is_whole=is_whole)
    for file in baselines:
        from tslint.pipeline.baseline import without_baseline

        report = without_baseline(report, file)
    return replace(report, remarks=(*report.remarks, *_idle_selection(workspace.settings)))


def still_open(report: Report, settings: Settings, workspace: Workspace) -> Report:
    """What `open_findings` would keep of findings that came by another way."""
    baselines = [settings.baseline] if settings.baseline else []
    return _without_silenced(rule_out(report, settings), workspace, baselines)


def _idle_selection(settings: Settings) -> list[str]:
    active = (rule for rule in RULES.values() if rule.code not in settings.ignore)
    targets = set(settings.targets)
    if any(
        rule in (*export_call.RULES, REMOVED_TORCHSCRIPT)
        or (rule.kind != "source" and targets & set(rule.targets))
        for rule in active
    ):
        return []
    return [f"No model was checked: no selected rule holds for {', '.join(settings.targets)}."]


def finish(report: Report, settings: Settings) -> Report:
    """The same last steps, for a report on a model that came with no files."""
    report = silence(rule_out(report, settings), settings, {})
    if settings.baseline:
        from tslint.pipeline.baseline import without_baseline

        report = without_baseline(report, settings.baseline)
    if settings.drafts:
        from tslint.dynamic.scheduling.handing_over import handed_over

        report = handed_over(report, settings.drafts)
    return presented(_with_way_forward(replace(report, targets=settings.targets), settings), {})


def configuration_from_keywords(
    *, config: str | Path | None = None, isolated: bool = False, **options: Any
) -> Configuration:
    """For the Python API: the settings' names with `_` for `-`. None leaves one as it is."""
    given = {name.replace("_", "-"): value for name, value in options.items() if value is not None}
    file = None if config is None else Path(config)
    return Configuration(checked(given, RUN_CHECKS), RULES, file, isolated=isolated)

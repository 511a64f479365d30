"""What the flags ask for: a report, fixes, a baseline or a rule's page."""

import sys
from argparse import Namespace
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from tslint.catalogue import RULES
from tslint.cli.arguments import options_from
from tslint.cli.streams import Sink, say_error
from tslint.core.configuration import Configuration, absolute
from tslint.core.errors import UsageError
from tslint.core.files import display_path
from tslint.core.report import Interrupted, Report
from tslint.output.summary import fix_sentences, summary_lines
from tslint.output.text import counted
from tslint.output.view import View
from tslint.pipeline.presenting import presented
from tslint.pipeline.projects import Workspace, find_workspace
from tslint.pipeline.run import lint_workspace, open_findings

_FOR_PEOPLE = ("full", "concise")


def run_command(arguments: Namespace) -> int:
    try:
        base = Path.cwd()
    except FileNotFoundError:
        raise UsageError("the working directory no longer exists; change to another") from None
    if arguments.lsp:
        return _serve(arguments)
    sink = Sink(sys.stdout, arguments.output_file)
    view = View(arguments.show_refuted, sink.width, sink.encoding, base)
    if arguments.explain is not None or arguments.list_rules:
        return _describe_rules(arguments, sink, view)
    configuration = Configuration(
        options_from(arguments), RULES, arguments.config, isolated=arguments.isolated
    )
    workspace = find_workspace(arguments.paths or ["."], configuration)
    _protect_baselines(arguments.output_file, workspace)
    if arguments.diff:
        code = _diff(workspace, arguments, sink, view)
    else:
        try:
            report = _report(workspace, arguments)
        except Interrupted as stop:
            if not arguments.fix and arguments.write_baseline is None:
                _show(stop.report, arguments, sink, view)
            raise
        _show(report, arguments, sink, view)
        code = report.exit_code
    return 0 if arguments.exit_zero and code == 1 else code


def _serve(arguments: Namespace) -> int:
    if not find_spec("pygls"):
        raise UsageError("--lsp needs pygls; install tslint with its `lsp` extra")
    from tslint.lsp.linter import Linter
    from tslint.lsp.server import serve

    config = arguments.config and absolute(arguments.config)
    return serve(Linter(options_from(arguments), config, arguments.isolated))


def _protect_baselines(report: Path | None, workspace: Workspace) -> None:
    baselines = (project.settings.baseline for project in workspace.projects)
    if report and report.resolve() in {each.resolve() for each in baselines if each}:
        raise UsageError(f"--output-file would overwrite the baseline {report}; name another file")


def _report(workspace: Workspace, arguments: Namespace) -> Report:
    if arguments.write_baseline is not None:
        return _write_baseline(workspace, arguments.write_baseline)
    if arguments.fix:
        from tslint.pipeline.fixing import fix_workspace

        return fix_workspace(workspace, unsafe=arguments.unsafe_fixes)
    return lint_workspace(workspace)


def _show(report: Report, arguments: Namespace, sink: Sink, view: View) -> None:
    name = arguments.output_format
    module = import_module(f"tslint.output.{'statistics' if arguments.statistics else name}")
    if name in _FOR_PEOPLE:
        sink.write_lines(module.lines(report, view))
    else:
        text = (module.render_json if arguments.statistics else module.render)(report, view)
        # Programs read these as UTF-8, whatever code page Windows gives a pipe.
        sink.write(text.encode("utf-8", "backslashreplace"))
    if arguments.output_file or name not in (*_FOR_PEOPLE, "json"):
        Sink(sys.stderr).write_lines(summary_lines(report, replace(view, width=None)))
    for error in report.errors:
        say_error(error)


def _diff(workspace: Workspace, arguments: Namespace, sink: Sink, view: View) -> int:
    from tslint.pipeline.fixing import preview_fixes

    patch, report = preview_fixes(workspace, view.base.resolve(), unsafe=arguments.unsafe_fixes)
    if patch or arguments.output_file:
        sink.write_patch(patch)
    sentences = list(fix_sentences(report, view, "Would apply")) or ["Nothing to fix."]
    Sink(sys.stderr).write_lines([(text, "")] for text in (*sentences, *report.remarks))
    for error in report.errors:
        say_error(error)
    return 2 if report.errors else int(bool(patch))


def _write_baseline(workspace: Workspace, name: str) -> Report:
    from tslint.pipeline import baseline

    settings = workspace.settings
    file = absolute(name) if name else settings.baseline or settings.root / baseline.DEFAULT_NAME
    baseline.check_replaceable(file)
    report = open_findings(workspace, baseline=False)
    if report.exit_code == 2:
        remark = "The baseline was not written, because the run is incomplete."
    else:
        total = baseline.write_baseline(report, file, workspace.files, settings.ignore)
        report = baseline.without_baseline(report, file)
        remark = f"Recorded {counted(total, 'finding')} in {display_path(file)}."
        if file != settings.baseline:
            remark += " Name it with --baseline, or as `baseline` in the settings."
    return presented(replace(report, remarks=(*report.remarks, remark)), workspace.files)


def _describe_rules(arguments: Namespace, sink: Sink, view: View) -> int:
    from tslint.output import rules

    if arguments.explain is not None:
        sink.write_markdown(rules.page(arguments.explain))
    elif arguments.output_format == "json":
        sink.write(rules.rules_json())
    else:
        sink.write_lines(rules.rule_lines(view))
    return 0

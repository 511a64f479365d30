"""Workflow commands, which GitHub Actions shows as annotations."""

from collections.abc import Iterator
from dataclasses import replace

from tslint.core.escaping import inert
from tslint.core.files import display_path
from tslint.core.finding import Finding
from tslint.core.report import Report
from tslint.output.annotation import github_checkout, story
from tslint.output.text import place
from tslint.output.view import View

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def render(report: Report, view: View) -> str:
    base = github_checkout(view.listed(report), view.base)
    return "".join(_commands(report, replace(view, base=base)))


def _commands(report: Report, view: View) -> Iterator[str]:
    for finding in view.listed(report):
        first, *rest = story(finding)
        related = [inert(f"{place(r.span, view.base)}: {r.message}") for r in finding.related]
        # The log shows only the message, so that has the place too.
        lines = [
            f"{inert(place(finding.span, view.base))}: {finding.code} {first}",
            *related,
            *rest,
        ]
        level = _LEVELS[finding.severity] if finding.is_live else "notice"
        yield _command(level, _properties(finding, view), lines)
    for model in report.models:
        if model.is_left_out:
            text = inert(f"{model.name} was not checked for {model.target}: {model.reason}")
            yield _command("error" if model.named else "warning", {"title": "tslint"}, [text])
    for error in report.errors:
        yield _command("error", {"title": "tslint"}, [inert(error)])


def _properties(finding: Finding, view: View) -> dict[str, object]:
    span = finding.span
    properties: dict[str, object] = {
        "title": f"tslint {finding.code} {finding.name}",
        "file": display_path(span.path, view.base),
    }
    if span.cell is None:
        properties |= {"line": span.line, "endLine": span.end_line}
        if span.line == span.end_line:  # GitHub takes columns only within one line.
            properties |= {"col": span.column, "endColumn": span.end_column}
    return properties


def _command(level: str, properties: dict[str, object], lines: list[str]) -> str:
    pairs = (
        f"{key}={inert(str(value)).translate(_IN_PROPERTY)}" for key, value in properties.items()
    )
    message = "\n".join(lines).translate(_IN_MESSAGE)
    return f"::{level} {','.join(pairs)}::{message}\n"

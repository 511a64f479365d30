"""The default format: each finding with its source, its proof and its cure."""

from collections.abc import Iterator

from tslint.core.finding import Evidence, Finding
from tslint.core.report import Report
from tslint.core.source import Sources
from tslint.core.targets import TARGETS
from tslint.output.models import model_lines
from tslint.output.snippet import GUTTER_STYLE, marked_source, suggested_source
from tslint.output.summary import summary_lines
from tslint.output.text import SEVERITY_STYLES, Line, place, plain, prose
from tslint.output.view import View

_MOST_EVIDENCE = 3
_STATUS_STYLES = {"confirmed": "bold red", "refuted": "bold green"}


def render_plain(report: Report) -> str:
    """The whole report as text with no colour, errors included."""
    errors = (line for error in report.errors for line in prose([("error: ", "")], error, None))
    return plain([*lines(report, View()), *errors])


def lines(report: Report, view: View) -> Iterator[Line]:
    sources = Sources()
    for finding in view.listed(report):
        yield from _finding(finding, sources, view, name_targets=len(report.targets) > 1)
        yield []
    if report.models:
        yield from model_lines(report, view)
        yield []
    yield from summary_lines(report, view)


def _finding(
    finding: Finding, sources: Sources, view: View, *, name_targets: bool
) -> Iterator[Line]:
    span, style = finding.span, SEVERITY_STYLES[finding.severity]
    source = sources.lines(span.path, span.cell)
    gutter = max(len(str(span.end_line)), 2)

    def note(label: str, text: str) -> Iterator[Line]:
        return prose([(" " * gutter + " = ", GUTTER_STYLE), (label, "bold")], text, view.width)

    yield from _heading(finding, view)
    yield [(" " * gutter + "--> ", GUTTER_STYLE), (place(span, view.base), "")]
    yield from marked_source(span, source, gutter, style, view)
    for related in finding.related:
        yield from note("", f"{place(related.span, view.base)}: {related.message}")
    if name_targets and finding.kind != "source":
        yield from note("harms: ", ", ".join(finding.targets))
    for evidence in finding.evidence[:_MOST_EVIDENCE]:
        yield from note("", evidence_text(evidence, name_target=name_targets))
    if rest := finding.evidence[_MOST_EVIDENCE:]:
        yield from note("", f"and {len(rest)} more, which `--output-format json` lists")
    yield from note("help: ", finding.help)
    if finding.fix and finding.is_live:
        yield from note("fix: " if finding.fix.safe else "unsafe fix: ", finding.fix.message)
        yield from suggested_source(finding.fix, span.cell, source, gutter, view)


def _heading(finding: Finding, view: View) -> list[Line]:
    label = f"{finding.severity}[{finding.code}] "
    text = f"{finding.name}: {finding.message}"
    heading = list(prose([(label, SEVERITY_STYLES[finding.severity])], text, view.width, "bold"))
    if finding.status != "suspected":
        used = sum(len(piece) for piece, _ in heading[-1])
        if view.width and used + len(finding.status) + 2 > view.width:
            heading.append([("   ", "")])
        heading[-1] += [("  ", ""), (finding.status, _STATUS_STYLES[finding.status])]
    return heading


def evidence_text(evidence: Evidence, *, name_target: bool = False) -> str:
    subject = f"{evidence.model} ({evidence.target})" if name_target else evidence.model
    if not evidence.traced_with:
        return f"{subject}: {evidence.message}"
    verb = "traced" if TARGETS[evidence.target].capture == "trace" else "exported"
    inputs = f"{verb} with {', '.join(evidence.traced_with)}"
    if evidence.failed_with and evidence.failed_with != evidence.traced_with:
        inputs += f", given {', '.join(evidence.failed_with)}"
    return f"{subject}: {inputs}; {evidence.message}"

"""One line for each finding and each model."""

from collections.abc import Iterator

from tslint.core.report import Report
from tslint.output.models import VERDICT_STYLES, conditions
from tslint.output.summary import summary_lines
from tslint.output.text import SEVERITY_STYLES, Line, place
from tslint.output.view import View


def lines(report: Report, view: View) -> Iterator[Line]:
    for finding in view.listed(report):
        status = "" if finding.status == "suspected" else f" ({finding.status})"
        yield [
            (f"{place(finding.span, view.base)}: ", "bold"),
            (f"{finding.severity}[{finding.code}]", SEVERITY_STYLES[finding.severity]),
            (f" {finding.name}: {_one_line(finding.message)}{status}", ""),
        ]
    for model in report.models:
        notes = "; ".join(filter(None, (model.reason, *model.remarks)))
        yield [
            (f"{model.name}: ", "bold"),
            (model.verdict, VERDICT_STYLES[model.verdict]),
            (f" ({model.target}, {conditions(model)})", ""),
            (f": {_one_line(notes)}" if notes else "", ""),
        ]
    yield from summary_lines(report, view)


def _one_line(text: str) -> str:
    return " ".join(part.strip() for part in text.split("\n"))

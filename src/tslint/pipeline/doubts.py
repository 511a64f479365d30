"""Qualifies a `ready` verdict that stands beside a warning which the run left open."""

from dataclasses import replace

from tslint.core.finding import Finding
from tslint.core.report import ModelResult, Report, left_open

_MOST_NAMED = 3


def with_doubts(report: Report) -> Report:
    """Called late, so that what the user has silenced casts no doubt."""
    return replace(report, models=tuple(_doubted(model, report) for model in report.models))


def _doubted(model: ModelResult, report: Report) -> ModelResult:
    places = list(dict.fromkeys(map(_named, left_open(report, model))))
    if not places:
        return model
    if len(places) > _MOST_NAMED:
        places[_MOST_NAMED:] = ["and more"]
    remark = f"no input that was tried confirms or refutes {', '.join(places)}"
    return replace(model, remarks=(*model.remarks, remark))


def _named(finding: Finding) -> str:
    span = finding.span
    cell = "" if span.cell is None else f":cell {span.cell}"
    return f"{finding.code} at {span.path.name}{cell}:{span.line}"

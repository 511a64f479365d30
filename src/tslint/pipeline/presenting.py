"""Restates places as the user knows them: by the path they gave, and by notebook cell."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tslint.core.files import Found
from tslint.core.finding import Edit, Finding, Related, Span
from tslint.core.report import NotRun, Report
from tslint.core.source import Source, Sources
from tslint.pipeline.doubts import with_doubts

_Place = TypeVar("_Place", Span, Edit)
_Located = TypeVar("_Located", Related, NotRun)


def presented(report: Report, linted: Mapping[Path, Found]) -> Report:
    """The last step: after it, lines are no longer those of `Source.text`."""
    places = _Places(linted)
    findings = sorted(map(places.finding, report.findings), key=_order)
    fixes = tuple(replace(each, span=places.span(each.span)) for each in report.fixes)
    models = tuple(replace(each, not_run=places.of(each.not_run)) for each in report.models)
    return with_doubts(replace(report, findings=tuple(findings), fixes=fixes, models=models))


def _order(finding: Finding) -> tuple[object, ...]:
    span = finding.span
    return str(span.path), span.cell or 0, span.line, span.column, finding.code, finding.message


class _Places:
    def __init__(self, linted: Mapping[Path, Found]) -> None:
        self._spelled = {real: file.path for real, file in linted.items() if file.path != real}
        self._sources = Sources()

    def finding(self, finding: Finding) -> Finding:
        spans = (finding.span, *(each.span for each in finding.related))
        if all(self.span(span) is span for span in spans):
            return finding
        fix, notebook = finding.fix, self._notebook(finding.span.path)
        if fix and notebook:
            fix = replace(fix, edits=tuple(_in_cell(edit, notebook) for edit in fix.edits))
        related = self.of(finding.related)
        return replace(finding, span=self.span(finding.span), related=related, fix=fix)

    def of(self, places: tuple[_Located, ...]) -> tuple[_Located, ...]:
        return tuple(replace(each, span=self.span(each.span)) for each in places)

    def span(self, span: Span) -> Span:
        if notebook := self._notebook(span.path):
            span = _in_cell(span, notebook)
        return replace(span, path=self._spelled[span.path]) if span.path in self._spelled else span

    def _notebook(self, path: Path) -> Source | None:
        return self._sources.get(path) if path.suffix.lower() == ".ipynb" else None


def _in_cell(place: _Place, notebook: Source) -> _Place:
    cell = notebook.cell_at(place.line)
    if cell is None or place.cell is not None:
        return place
    shift = cell.first_line - 1
    return replace(
        place, cell=cell.number, line=place.line - shift, end_line=place.end_line - shift
    )

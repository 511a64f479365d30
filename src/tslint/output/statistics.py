"""`--statistics`: how many findings each rule has."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tslint.core.report import Report
from tslint.output.json import dumps
from tslint.output.summary import summary_lines
from tslint.output.text import Line
from tslint.output.urgency import Urgency, urgency
from tslint.output.view import View


class _Row(NamedTuple):
    code: str
    name: str
    number: int
    fixable: int
    urgency: Urgency
    """Of its most urgent finding."""


def lines(report: Report, view: View) -> Iterator[Line]:
    rows = _rows(report, view)
    for row in sorted(rows, key=lambda row: row.urgency):
        yield [
            (f"{row.number:>{len(str(rows[0].number))}}  ", "bold"),
            (row.code, "bold red"),
            (f"  {row.name}" + f" ({row.fixable} fixable)" * bool(row.fixable), ""),
            (f": {row.urgency.label}", "dim"),
        ]
    yield from summary_lines(report, view)


def render_json(report: Report, view: View) -> str:
    keys = ("code", "name", "count", "fixable")
    return dumps([dict(zip(keys, row, strict=False)) for row in _rows(report, view)])


def _rows(report: Report, view: View) -> list[_Row]:
    listed = view.listed(report)
    counts = Counter((finding.code, finding.name) for finding in listed)
    fixable = Counter(each.code for each in listed if each.fix and each.fix.safe and each.is_live)
    worst = {each.code: urgency(each) for each in sorted(listed, key=urgency, reverse=True)}
    rows = [
        _Row(code, name, number, fixable[code], worst[code])
        for (code, name), number in counts.items()
    ]
    return sorted(rows, key=lambda row: (-row.number, row.code))

"""A file's result as plain JSON values, and back."""

import dataclasses
from functools import cache
from pathlib import Path
from typing import Any

from tslint.catalogue import RULES
from tslint.core.finding import Edit, Finding, Fix, ModuleClass, Related, Span
from tslint.static.result import Candidate, FileResult, Unfollowed, Use

_path = cache(Path)


def to_json(result: FileResult) -> dict[str, Any]:
    return {
        "candidates": [_candidate_to_json(candidate) for candidate in result.candidates],
        "modules": [_row(module) for module in result.modules],
        "uses": [[_row(use.model), use.always_scripted] for use in result.uses],
        "skipped": result.skipped,
        "unfollowed": result.unfollowed,
        "read": result.read,
        "missing": result.missing,
        "unfixed": result.unfixed,
    }


def from_json(stored: dict[str, Any]) -> FileResult:
    return FileResult(
        candidates=[_candidate_from_json(row) for row in stored["candidates"]],
        modules=list(_classes(stored["modules"])),
        uses=[Use(_classes([model])[0], scripted) for model, scripted in stored["uses"]],
        skipped=[(file, line) for file, line in stored["skipped"]],
        unfollowed=[Unfollowed(*row) for row in stored["unfollowed"]],
        read=stored["read"],
        missing=stored["missing"],
        unfixed=stored["unfixed"],
    )


def _row(item: Span | ModuleClass) -> list[Any]:
    _, *rest = vars(item).values()
    return [str(item.path), *rest]


def _span(row: list[Any]) -> Span:
    return Span(_path(row[0]), *row[1:])


def _classes(rows: list[list[Any]]) -> tuple[ModuleClass, ...]:
    return tuple(ModuleClass(_path(path), name, line) for path, name, line in rows)


def _candidate_to_json(candidate: Candidate) -> dict[str, Any]:
    finding = candidate.finding
    return {
        "code": finding.code,
        "severity": finding.severity,
        "span": _row(finding.span),
        "message": finding.message,
        "help": finding.help,
        "targets": finding.targets,
        "related": [[_row(item.span), item.message] for item in finding.related],
        "fix": finding.fix and dataclasses.astuple(finding.fix),
        "why_no_fix": finding.why_no_fix,
        "owners": [_row(owner) for owner in finding.owners],
        "in_forward": finding.in_forward,
        "follows_values": finding.follows_values,
        "subject": finding.subject,
        "statement": candidate.statement,
        "roots": [_row(root) for root in candidate.roots],
        "outermost_only": candidate.outermost_only,
    }


def _candidate_from_json(row: dict[str, Any]) -> Candidate:
    rule, fix = RULES[row["code"]], row["fix"]
    finding = Finding(
        code=rule.code,
        name=rule.name,
        kind=rule.kind,
        severity=row["severity"],
        span=_span(row["span"]),
        message=row["message"],
        help=row["help"],
        targets=tuple(row["targets"]),
        related=tuple(Related(_span(span), message) for span, message in row["related"]),
        fix=fix and Fix(fix[0], fix[1], tuple(Edit(*edit) for edit in fix[2])),
        why_no_fix=row["why_no_fix"],
        owners=_classes(row["owners"]),
        in_forward=row["in_forward"],
        follows_values=row["follows_values"],
        subject=row["subject"],
    )
    return Candidate(finding, row["statement"], _classes(row["roots"]), row["outermost_only"])

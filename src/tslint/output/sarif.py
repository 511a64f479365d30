"""SARIF 2.1.0, for code-scanning services."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import quote

from tslint.catalogue import RULES
from tslint.core.escaping import inert
from tslint.core.finding import Edit, Finding, Fix, Span
from tslint.core.report import Report
from tslint.core.rule import Rule
from tslint.core.version import VERSION
from tslint.output.annotation import fingerprints, github_checkout, story
from tslint.output.json import dumps
from tslint.output.line_hashes import line_hashes
from tslint.output.view import View

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_Json = dict[str, object]


def render(report: Report, view: View) -> str:
    findings = view.listed(report)
    codes = sorted({finding.code for finding in findings})
    base = github_checkout(findings, view.base)
    marks = _marks(findings, base)
    run = {
        "tool": {
            "driver": {
                "name": "tslint",
                "version": VERSION,
                "rules": [_rule(RULES[c]) for c in codes],
            }
        },
        "columnKind": "unicodeCodePoints",
        "originalUriBaseIds": {"%SRCROOT%": {"uri": base.as_uri().rstrip("/") + "/"}},
        "invocations": [_invocation(report)],
        "results": [
            _result(finding, codes.index(finding.code), mark, base)
            for finding, mark in zip(findings, marks, strict=True)
        ],
    }
    return dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _marks(findings: Sequence[Finding], base: Path) -> Iterator[_Json]:
    """GitHub reads only the hash of the line. Other services read ours, which moves less."""
    hashes_in = cache(line_hashes)
    for finding, own in zip(findings, fingerprints(findings, base), strict=True):
        line = finding.span.line if finding.span.cell is None else 1
        hashes = hashes_in(base / finding.span.path)
        github = {"primaryLocationLineHash": hashes[line - 1]} if line <= len(hashes) else {}
        yield {"tslint/v1": own, **github}


def _rule(rule: Rule) -> _Json:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.summary},
        "help": {"text": f"{rule.help}. `tslint --explain {rule.code}` has examples."},
        "defaultConfiguration": {"level": rule.severity},
        "properties": {"tags": [rule.kind]},
    }


def _invocation(report: Report) -> _Json:
    notices = [("error", error) for error in report.errors]
    notices += [
        ("error" if model.named else "warning", f"{model.name} was not checked: {model.reason}")
        for model in report.models
        if model.is_left_out
    ]
    return {
        "executionSuccessful": report.exit_code != 2,
        "toolExecutionNotifications": [
            {"level": level, "message": _message(inert(text))} for level, text in notices
        ],
    }


def _result(finding: Finding, rule_index: int, marks: _Json, base: Path) -> _Json:
    result: _Json = {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": finding.severity if finding.is_live else "note",
        "message": _message("\n".join(story(finding))),
        "locations": [_location(finding.span, base)],
        "relatedLocations": [
            {"id": number, **_location(each.span, base), "message": _message(inert(each.message))}
            for number, each in enumerate(finding.related, 1)
        ],
        "partialFingerprints": marks,
        "properties": {"status": finding.status, "targets": finding.targets},
    }
    if finding.fix and finding.fix.edits and finding.span.cell is None:
        result["fixes"] = [_fix(finding.fix, _artifact(finding.span.path, base))]
    return result


def _fix(fix: Fix, artifact: _Json) -> _Json:
    replacements = [
        {"deletedRegion": _region(edit), "insertedContent": {"text": edit.text}}
        for edit in sorted(fix.edits)
    ]
    return {
        "description": _message(inert(fix.message if fix.safe else f"unsafe: {fix.message}")),
        "artifactChanges": [{"artifactLocation": artifact, "replacements": replacements}],
        "properties": {"safe": fix.safe},
    }


def _location(span: Span, base: Path) -> _Json:
    region = _region(span) if span.cell is None else {"startLine": 1}
    return {"physicalLocation": {"artifactLocation": _artifact(span.path, base), "region": region}}


def _artifact(path: Path, base: Path) -> _Json:
    path = base / path
    if not path.is_relative_to(base):
        return {"uri": path.as_uri()}
    return {"uri": quote(os.fsencode(path.relative_to(base).as_posix())), "uriBaseId": "%SRCROOT%"}


def _region(place: Span | Edit) -> _Json:
    return {
        "startLine": place.line,
        "startColumn": place.column,
        "endLine": place.end_line,
        "endColumn": place.end_column,
    }


def _message(text: str) -> _Json:
    # In SARIF, `[text](target)` is a link and `{0}` a placeholder.
    text = re.sub(r"\[([^\[\]]*)\](?=\()", r"\\[\1\\]", text)
    return {"text": re.sub(r"\{\d+\}", r"{\g<0>}", text)}

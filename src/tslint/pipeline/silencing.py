"""Applies rule selection, per-file ignores and suppression comments."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tslint.catalogue import RULES
from tslint.catalogue.source import UNUSED_SUPPRESSION
from tslint.core import globs
from tslint.core.files import Found
from tslint.core.finding import Finding
from tslint.core.report import Report
from tslint.core.selection import NEVER_BLANKETED, UNREAD_FILE_CODES, codes_of
from tslint.core.settings import Settings
from tslint.core.source import Source, try_source
from tslint.core.suppression import Suppression, suppressions_in

_UNUSED = UNUSED_SUPPRESSION.code


def silence(
    report: Report,
    settings: Settings,
    linted: Mapping[Path, Found],
    *,
    ran: bool = False,
    is_whole: bool = True,
) -> Report:
    """`linted` holds the files whose idle comments are reported; `ran`: every model was run.

    Unless `is_whole`, only parts of the files were read, so that no comment is known to be idle.
    """
    by_file: dict[Path, list[Finding]] = defaultdict(list, {path: [] for path in linted})
    for finding in report.findings:
        by_file[finding.span.path].append(finding)
    kept: list[Finding] = []
    suppressed = 0
    for path, findings in by_file.items():
        file = linted.get(path) or Found(path, path, settings)
        off = _codes_off(file)
        source = try_source(path)
        comments = suppressions_in(source) if source else []
        unread = any(finding.code in UNREAD_FILE_CODES for finding in findings)
        if is_whole and source and comments and path in linted and not unread and not report.errors:
            findings = findings + _unused(comments, findings, source, file.settings, off, ran=ran)
        for finding in findings:
            if finding.code in off:
                continue
            if any(_hides(comment, finding) for comment in comments):
                suppressed += finding.is_live
            else:
                kept.append(finding)
    return replace(report, findings=tuple(kept), suppressed=report.suppressed + suppressed)


def _codes_off(file: Found) -> set[str]:
    off = set(file.settings.ignore)
    for pattern, codes in file.settings.per_file_ignores.items():
        named = globs.matches_within((pattern.removeprefix("!"),), file.path, file.settings.root)
        if named != pattern.startswith("!"):
            off.update(codes)
    return off


def _hides(comment: Suppression, finding: Finding) -> bool:
    if not comment.reaches(finding.span.line):
        return False
    codes = codes_of(comment.selector, RULES)
    return finding.code in codes and (
        finding.code not in NEVER_BLANKETED or len(codes) < len(RULES)
    )


def _unused(
    comments: Sequence[Suppression],
    findings: Sequence[Finding],
    source: Source,
    settings: Settings,
    off: set[str],
    *,
    ran: bool,
) -> list[Finding]:
    from tslint.pipeline.unused import unused_finding

    idle = [
        comment
        for comment in comments
        if codes_of(comment.selector, RULES) != [_UNUSED]
        and not any(_hides(comment, finding) for finding in findings)
    ]
    found = (unused_finding(comment, source, settings, off, ran=ran) for comment in idle)
    return [finding for finding in found if finding]

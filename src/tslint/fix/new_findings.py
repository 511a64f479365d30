"""Which findings a change to some files brought about, though it moved their lines."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tslint.core.finding import Finding
from tslint.core.source import Source
from tslint.fix.line_changes import LineChanges


@dataclass(frozen=True)
class LintState:
    """One state of the files that may be fixed, and what was found in it."""

    sources: Mapping[Path, Source]
    findings: Sequence[Finding]


def introduced(before: LintState, after: LintState) -> list[Finding]:
    """The faults in `after` that `before` did not have, under that code on those lines."""
    known = defaultdict(list)
    for finding in sorted(before.findings, key=lambda each: each.span):
        known[finding.span.path, finding.code].append(finding.span.line)
    new = []
    for finding in sorted(after.findings, key=lambda each: each.span):
        lines = known[finding.span.path, finding.code]
        was = former_lines(finding, before, after) if lines else ()
        at = bisect_left(lines, was[0]) if was else len(lines)
        if at < len(lines) and lines[at] in was:
            del lines[at]
        elif finding.is_live and finding.fails_run:
            new.append(finding)
    return new


def former_lines(finding: Finding, before: LintState, after: LintState) -> range:
    """The line that this one was, or the lines that it and its neighbours took the place of."""
    path, line = finding.span.path, finding.span.line
    if path in before.sources and before.sources[path] is not after.sources[path]:
        blocks = _blocks(before.sources[path].text, after.sources[path].text)
        at = bisect_left(blocks, line, key=lambda block: block[4])
        if at < len(blocks):
            tag, old, old_end, new, _ = blocks[at]
            if tag != "equal":
                return range(min(old + 1, old_end), old_end + 1)
            return range(line + old - new, line + old - new + 1)
    return range(line, line + 1)


@lru_cache(maxsize=8)
def _blocks(before: str, after: str) -> Sequence[tuple[str, int, int, int, int]]:
    return LineChanges(before.split("\n"), after.split("\n"), strip=True).get_opcodes()


def files_behind(finding: Finding) -> set[Path]:
    """Its own file, and those of the code that leads to it."""
    related = (each.span.path for each in finding.related)
    return {finding.span.path, *related, *(owner.path for owner in finding.owners)}

"""Joins the results of all files into one finding for each fault."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path

from tslint.core.finding import Finding, ModuleClass, Offer
from tslint.core.targets import CAPTURES, TARGETS, in_order
from tslint.static.result import Candidate, FileResult


def merge(results: Sequence[FileResult], reported: Collection[Path]) -> list[Finding]:
    scripted: dict[ModuleClass, bool] = {}
    for result in results:
        for use in result.uses:
            scripted[use.model] = scripted.get(use.model, True) and use.always_scripted
    groups: dict[tuple[Path, int, str, str | None], list[Finding]] = {}
    for result in results:
        for candidate in result.candidates:
            finding = candidate.finding
            if finding.span.path in reported and _stands(candidate, scripted):
                name = finding.subject if finding.kind == "source" else None
                key = (finding.span.path, candidate.statement, finding.code, name)
                groups.setdefault(key, []).append(finding)
    return [_one_finding(group) for group in groups.values()]


def _stands(candidate: Candidate, scripted: dict[ModuleClass, bool]) -> bool:
    """A model was analysed as if exported alone, but its callers know better."""
    if not candidate.roots or not all(root in scripted for root in candidate.roots):
        return True
    if candidate.outermost_only:
        return False
    traced = {TARGETS[name].capture for name in candidate.finding.targets} == {"trace"}
    return not (traced and all(scripted[root] for root in candidate.roots))


def _one_finding(group: list[Finding]) -> Finding:
    if len(group) == 1:
        return group[0]
    first = min(group, key=_precedence)
    advice: dict[str, list[str]] = {}
    targets = in_order(target for finding in group for target in finding.targets)
    for target in targets:
        best = min((finding for finding in group if target in finding.targets), key=_precedence)
        advice.setdefault(best.help, []).append(target)
    named = "; ".join(f"for {', '.join(names)}: {text}" for text, names in advice.items())
    # A fix must suit every way in which the line is reached.
    fix, why_no_fix = _common_fix([finding for finding in group if finding.span == first.span])
    return dataclasses.replace(
        first,
        targets=targets,
        help=named if len(advice) > 1 else first.help,
        severity="error" if any(f.severity == "error" for f in group) else first.severity,
        in_forward=all(finding.in_forward for finding in group),
        fix=fix,
        why_no_fix=why_no_fix,
        follows_values=any(finding.follows_values for finding in group),
        owners=tuple(sorted({owner for finding in group for owner in finding.owners})),
    )


def _common_fix(findings: list[Finding]) -> Offer:
    """The edits must be the same, and are safe only if no caller needs an assumption."""
    offered = [finding.fix for finding in findings if finding.fix]
    if len(offered) < len(findings):
        return Offer(None, min(filter(None, (each.why_no_fix for each in findings)), default=None))
    if len({fix.edits for fix in offered}) > 1:
        return Offer(None, "its callers or targets need different fixes")
    return Offer(max(offered, key=lambda fix: (not fix.safe, len(fix.message), fix.message)))


def _precedence(finding: Finding) -> tuple[object, ...]:
    """The first in the statement, told by the shortest story, whatever the order of the files."""
    story = [(item.span, item.message) for item in finding.related]
    # The script target's words say only that the compiler refuses the code.
    capture = TARGETS[finding.targets[0]].capture
    return (
        finding.span,
        capture == "script",
        CAPTURES.index(capture),
        finding.subject is not None,  # It may yet be dropped for its subject, and the rest with it.
        len(story),
        story,
        finding.message,
    )

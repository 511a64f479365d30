"""Keeps one finding for one fault, when source, archive and run each show it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tslint.core.finding import Finding


def merge_confirmed(known: Sequence[Finding], new: Iterable[Finding]) -> tuple[Finding, ...]:
    """Add findings. One that repeats a known fault lends it its proof instead."""
    findings = list(known)
    for finding in new:
        index = next((at for at, old in enumerate(findings) if _same_fault(old, finding)), None)
        if index is None:
            findings.append(finding)
        elif finding.status == "confirmed":
            old = findings[index]
            findings[index] = replace(
                old,
                status="confirmed",
                severity=finding.severity if old.severity != "error" else "error",
                help=finding.help if finding.kind == "deploy" else old.help,
                targets=tuple(dict.fromkeys(old.targets + finding.targets)),
                related=old.related or finding.related,
                models=tuple(dict.fromkeys(old.models + finding.models)),
                evidence=old.evidence + finding.evidence,
            )
    return tuple(findings)


def _same_fault(old: Finding, new: Finding) -> bool:
    if old.span.path != new.span.path or not old.span.line <= new.span.line <= old.span.end_line:
        return False
    # A line may use several operators, and an archive with no debug information has one "line".
    if old.code == "TSL901" or old.span.path.suffix not in (".py", ".ipynb"):
        return old.message == new.message
    return old.code == new.code or old.kind == new.kind == "device"

"""Keeps one finding for one fault, when the source, a saved file and runs each show it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tslint.catalogue import RULES
from tslint.catalogue.data import CHANGED_RESULTS
from tslint.catalogue.script import UNSCRIPTABLE_VALUE
from tslint.core.finding import Finding, Span
from tslint.core.rule import FROZEN_KINDS
from tslint.core.targets import in_order
from tslint.locate import is_installed, overlap, resolved, statement_key

_SOURCES = (".py", ".ipynb")


def merged(known: Sequence[Finding], new: Iterable[Finding]) -> tuple[Finding, ...]:
    """Add findings. One that repeats a known fault lends it its proof instead."""
    findings = list(known)
    for finding in new:
        matched = _matching(findings, finding)
        if not matched:
            findings.append(finding)
        for index in matched if finding.status == "confirmed" else ():
            findings[index] = _confirmed(findings[index], finding)
    return tuple(findings)


def _matching(findings: Sequence[Finding], new: Finding) -> list[int]:
    """The findings that describe this fault already."""
    if new.span.path.suffix not in _SOURCES and new.subject:
        # A saved file with no debug information has one "line" for all of its faults.
        key = new.code, new.span, new.subject
        return [n for n, old in enumerate(findings) if (old.code, old.span, old.subject) == key]
    statement = statement_key(new.span)
    akin = [n for n, finding in enumerate(findings) if _akin(finding, new)]
    here = [n for n in akin if _in_statement(findings[n].span, statement)]
    if not here and RULES[new.code].blamed_elsewhere:
        return [n for n in akin if _linked(findings[n], new)][:1]
    touching = [n for n in here if overlap(findings[n].span, new.span)]
    for group in (touching, here):
        if same := [n for n in group if findings[n].code == new.code]:
            return same if group is touching else same[:1]
        if group:
            return group[:1]
    return []


def _in_statement(span: Span, statement: tuple[Path, int]) -> bool:
    return resolved(span.path) == statement[0] and statement_key(span) == statement


def _akin(old: Finding, new: Finding) -> bool:
    """Whether the two could be one fault, if they are in one place."""
    kinds = {old.kind, new.kind}
    if old.code == new.code:
        if old.status == new.status == "confirmed" and new.severity == "note" != old.severity:
            return False  # What only earned a note is no proof of the error.
        # A line may use several operators, or save several files.
        return old.kind != "deploy" or old.subject in (None, new.subject)
    if CHANGED_RESULTS.code in (old.code, new.code):
        return False
    if "note" in (old.severity, new.severity) or kinds & {"source", "deploy"}:
        return False
    if kinds == {"device"} or kinds <= FROZEN_KINDS:
        return True
    if "device" in kinds or (new.code == UNSCRIPTABLE_VALUE.code and old.kind == "data"):
        return False
    rules = RULES[old.code], RULES[new.code]
    by_script = any("script" in rule.refused_by for rule in rules)
    by_export = any(set(rule.captures) <= {"export", "onnx"} for rule in rules)
    return not set(old.targets).isdisjoint(new.targets) or (by_export and not by_script)


def _linked(old: Finding, new: Finding) -> bool:
    if old.code != new.code and (old.status == "confirmed" or new.kind in ("state", "export")):
        return False
    statement = statement_key(new.span)
    causes = (item.span for item in new.related if not item.is_caller)
    return any(_in_statement(item.span, statement) for item in old.related) or any(
        _in_statement(old.span, statement_key(span)) for span in causes
    )


def _confirmed(old: Finding, new: Finding) -> Finding:
    runs = {(each.model, each.target) for each in old.evidence}
    further = [each for each in new.evidence if (each.model, each.target) not in runs]
    is_proven_error = old.status == "confirmed" and old.severity == "error"
    is_measured = new.kind == "deploy"  # Its advice names what was found on this machine.
    is_general = old.help == RULES[old.code].help_for(old.targets)
    knows_better = is_general and new.help != RULES[new.code].help_for(new.targets)
    cures = tuple(e for e in new.related if e.is_cure and further and e not in old.related)
    spares_library = bool(cures) and is_installed(old.span.path)
    return replace(
        old,
        status="confirmed",
        severity="error" if is_proven_error else new.severity,
        help=new.help if is_measured or (further and knows_better) or spares_library else old.help,
        related=(old.related or (new.related if is_measured else ())) + cures,
        targets=in_order((*old.targets, *new.targets)),
        mixes_devices=new.mixes_devices or (old.mixes_devices and bool(old.evidence)),
        models=tuple(dict.fromkeys((*old.models, *new.models))),
        evidence=(*old.evidence, *further),
        subject=old.subject or new.subject,
    )

"""The rewrites of `--fix`, made to a function in memory. Its file stays as it is."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tslint import locate
from tslint.catalogue import RULES
from tslint.core.finding import Finding, Related, Span
from tslint.core.source import decode_source, overlay
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.curing.edited_functions import edited_functions
from tslint.dynamic.curing.plan import Intrusion, Plan, Way
from tslint.dynamic.records.results import Fault
from tslint.fix.edited_lines import former_lines, lines_lost
from tslint.fix.edited_source import edited_source
from tslint.fix.edits import UnfixableError
from tslint.rules.rewrites import trials_for

_TRIAL_ASSUMPTION = re.compile(r"(, assuming that| and) other inputs are like those of the run")
_Trial = tuple[str, int]
"""What a fix does, and how many fixes that say the same come before it."""


def edits(bench: Bench, fault: Fault, plan: Plan, target: str) -> Iterator[Way]:
    causes = (each.span for each in fault.related if not (each.is_caller or each.is_cure))
    for span in dict.fromkeys((fault.span, *causes)):
        if span.path.suffix != ".py" or span == bench.entry_span:
            continue
        placed = replace(fault, span=span)
        for trial in _trials(bench, placed, target, plan):
            adding = partial(_with_trial, bench, placed, target, trial)
            yield Way(Intrusion.EDIT, trial[0], (span, trial), adding)


def _with_trial(bench: Bench, fault: Fault, target: str, trial: _Trial, plan: Plan) -> Plan | None:
    return _trials(bench, fault, target, plan).get(trial)


def _trials(bench: Bench, fault: Fault, target: str, plan: Plan) -> dict[_Trial, Plan]:
    """The plan with each rewrite that suits the fault's line, as the plan has left that line."""
    settings, found = replace(bench.settings, targets=(target,)), dict[_Trial, Plan]()
    calls = (now for each in fault.callers for now in _spans_now(each, plan))
    related = tuple(Related(span, "", is_caller=True) for span in calls)
    finding = Finding.of(RULES[fault.code], fault.span, "", (target,), related=related)
    for span in _spans_now(fault.span, plan):
        with overlay(plan.sources):
            trials = trials_for(replace(finding, span=span, subject=fault.subject), settings)
        for path, fix in ((each.span.path, each.fix) for each in trials if each.fix):
            source = decode_source(path, plan.sources.get(path) or path.read_bytes())
            try:
                data = edited_source(source, fix.edits).data
            except UnfixableError:
                continue
            if functions := edited_functions(bench, path, data):
                before = edited_functions(bench, path, source.data)
                changed = next((each for each in functions if each not in before), functions[0])
                summary = f"{changed.summary} in memory: {_TRIAL_ASSUMPTION.sub('', fix.message)}"
                trial = summary, sum(other == summary for other, _ in found)
                sources, said = {**plan.sources, path: data}, (*plan.edits, summary)
                found[trial] = replace(plan, sources=sources, edits=said)
    return found


def _spans_now(span: Span, plan: Plan) -> list[Span]:
    """Where a span of the file on disk has gone. One that was edited becomes whole lines."""
    path = span.path
    if path not in plan.sources:
        return [span]
    lines, former = (
        decode_source(path, plan.sources[path]).lines,
        former_lines(path, {}, plan.sources),
    )
    old = locate.source_lines(path)[span.line - 1 : span.end_line]
    now = [new for new, was in former.items() if span.line <= was <= span.end_line]
    for line in now:
        if lines[line - 1 : line - 1 + len(old)] == old:
            return [replace(span, line=line, end_line=line + len(old) - 1)]
    return [Span(path, line, 1, line, len(lines[line - 1]) + 1) for line in now]


def is_edited(fault: Fault, before: Plan, after: Plan) -> bool:
    path = fault.span.path
    old, new = (lines_lost(path, {}, each.sources) for each in (before, after))
    return fault.span.line in new - old

"""The outcome of a model that its script cures, or that no workaround could."""

from collections.abc import Sequence
from dataclasses import replace

from tslint import locate
from tslint.core.files import display_path
from tslint.core.finding import Finding
from tslint.dynamic.curing.search import Cure, Search, identity
from tslint.dynamic.records.results import Clearance, Fault, Outcome
from tslint.fix.edited_lines import lines_lost

_AGREES = "the saved file agrees with eager mode, with its script's workarounds"


def cured_outcome(plain: Outcome, cure: Cure, suspects: Sequence[Finding]) -> Outcome:
    """The cure's outcome, with each fault of the plain export and how it is worked round."""
    shown = [fault for fault in plain.faults if not fault.is_note]
    known = {locate.statement_key(fault.span) for fault in shown}
    hidden = [s.fault for s in cure.steps if locate.statement_key(s.fault.span) not in known]
    outcome = cure.attempt.outcome
    left = set(map(identity, outcome.faults))  # What the settings rule out.
    faults = (
        replace(
            fault,
            workaround=_how(fault, cure),
            traced_with=fault.traced_with or plain.traced_with,
        )
        for fault in (*shown, *hidden)
        if identity(fault) not in left
    )
    # What the cured file shows says nothing of a plain export, and so refutes nothing.
    lost = {path: lines_lost(path, {}, cure.plan.sources) for path in cure.plan.sources}
    places = [(each.code, each.span) for each in outcome.clearances]
    places += [(f.code, f.span) for f in suspects if f.span.line in lost.get(f.span.path, ())]
    settled = (Clearance(*place, _AGREES, is_unreachable=True) for place in places)
    return replace(
        outcome, faults=(*faults, *outcome.faults), clearances=(*plain.clearances, *settled)
    )


def _how(fault: Fault, cure: Cure) -> str:
    """The steps taken for its statement. A fault that had none went with those of others."""
    here = locate.statement_key(fault.span)
    own = [step for step in cure.steps if locate.statement_key(step.fault.span) == here]
    return ", and ".join(dict.fromkeys(step.way.summary for step in own or cure.steps))


def uncured_outcome(plain: Outcome, search: Search, unsaved: str | None = None) -> Outcome:
    """`unsaved` says why the script failed, with workarounds that had held."""
    remark = "--save knows no workaround for this"
    if doubt := unsaved or search.doubt:
        remark = f"a file with workarounds showed no fault, but {doubt}"
    elif search.exports:
        remark = "no workaround that --save tried gave a right file"
        remark += " in the time; raise --timeout" * search.is_late
        places = {locate.statement_key(fault.span) for fault in plain.faults if not fault.is_note}
        left = {locate.statement_key(fault.span): fault for fault in search.left}
        named = (
            f"{f.code} at {display_path(f.span.path)}:{f.span.line}"
            + f" ({f.message})" * (place not in places)  # No finding shows it yet.
            for place, f in left.items()
        )
        remark += f"; what is left to do by hand is {', '.join(named)}" * (left.keys() != places)
    return replace(plain, remarks=(*plain.remarks, remark))

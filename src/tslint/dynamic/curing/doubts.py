"""Why a file with workarounds is unproven, although it agreed on every input that was tried."""

from collections.abc import Iterator, Sequence

from tslint import locate
from tslint.core.finding import Span
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.writes import remembers_inputs, writes_of
from tslint.dynamic.curing.plan import Plan
from tslint.dynamic.curing.repairs import LEGACY_EXPORTER
from tslint.dynamic.curing.uses import Use
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs
from tslint.dynamic.tracing import sides
from tslint.dynamic.tracing.recorder import VALUE_READS
from tslint.dynamic.tracing.tracer import Tracer
from tslint.fix.edited_lines import lines_lost
from tslint.rules.rewrites import is_a_check


def lost_values(bench: Bench, plan: Plan, uses: Sequence[Use]) -> str | None:
    """What the file has lost of an input, which may show only for a value that no probe has."""
    writes = writes_of(bench)
    if remembers_inputs(bench, writes):
        return "a call leaves values of its input in the model, and the next one reads them"
    if LEGACY_EXPORTER not in plan.chosen.values():
        return None
    if writes.from_inputs:
        return "it came from a trace, which loses what a call writes to the model's tensors"
    for use in uses:
        is_read = use.call.name in (*VALUE_READS, "data") and not use.call.inside
        for site in use.call.sites[:1] if is_read and not use.is_constant else ():
            is_edited = site.line in lines_lost(site.path, {}, plan.sources)
            if not (is_edited or is_a_check(site.span)):
                return (
                    f"it came from a trace, which freezes a value at {site.path.name}:{site.line}"
                )
    return None


def untested_side(
    bench: Bench, faults: Sequence[Fault], plan: Plan, matches: Sequence[Example]
) -> str | None:
    """Why agreement on `matches` does not prove a file that works round these faults.

    Even an edit that computes both sides is unproven, as the test may guard one from an error.
    """
    spans = [span for span in _deciding(faults, plan) if not is_a_check(span)]
    if not spans:
        return None
    jumps, examples = sides.Jumps(), sorted(matches, key=inputs.elements)
    for example in examples:
        bench.rerun(example, jumps.watching())
    outcomes = sides.outcomes(Tracer(bench), examples, jumps)
    for path, line in map(locate.statement_key, spans):
        if len(outcomes.get((path, line), ())) == 1:
            test = f"the test at {path.name}:{line} had one outcome for every input"
            return f"{test}; give `examples` that have the other"
    return None


def _deciding(faults: Sequence[Fault], plan: Plan) -> Iterator[Span]:
    """The lines at fault. A value that one of them reads may be tested on any edited line."""
    yield from (fault.span for fault in faults if fault.kind in ("branch", "data", "state"))
    for path in plan.sources if any(fault.kind == "data" for fault in faults) else ():
        yield from (locate.span_at(path, line) for line in lines_lost(path, {}, plan.sources))

"""The `trace` target: `torch.jit.trace`, saved and loaded again."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from tslint.catalogue import RULES
from tslint.catalogue.state import STALE_CACHE
from tslint.core.finding import Finding
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import eager_causes, judge, state
from tslint.dynamic.records.artifact import Diagnosis, Explanation, Exported, Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Clearance, Fault
from tslint.dynamic.runtime import device, inputs
from tslint.dynamic.runtime.pins import graph_pins
from tslint.dynamic.targets.base import Exporter
from tslint.dynamic.targets.torchscript import TorchScriptArtifact
from tslint.dynamic.tracing import workarounds
from tslint.dynamic.tracing.blame import Blame, frozen_values
from tslint.dynamic.tracing.clearing import cleared, fixed_throughout, statements_run
from tslint.dynamic.tracing.devices import pin_faults
from tslint.dynamic.tracing.divergence import divergence_fault
from tslint.dynamic.tracing.flips import flipping_inputs, other_sides
from tslint.dynamic.tracing.tracer import Tracer, tracer_failure
from tslint.internals import torchscript
from tslint.locate import resolved, statement_key

_MOST_DIVERGENCES = 2
_MOST_OTHER_EXAMPLES = 2


@dataclass
class _Trace(Exported):
    tracer: Tracer = field(kw_only=True)
    graph: Any = field(kw_only=True)


class TraceExporter(Exporter[_Trace]):
    runtime = TorchScriptArtifact

    def unavailable(self) -> str | None:
        return tracer_failure() or torchscript.archive_failure()

    def export(self, bench: Bench) -> _Trace:
        tracer = Tracer(bench, keeps_fast_paths=eager_causes.fast_paths_matter(bench))
        artifact = self.artifact(bench, bench.folder / "trace.pt")
        traced = workarounds.traced(tracer, artifact)
        pins = pin_faults(
            graph_pins(traced.graph),
            traced.attempt.recording,
            bench.entry_span,
            on_gpu=device.wants_gpu(bench.settings),
            given=inputs.describe(bench.example),
        )
        trace = _Trace(
            artifact,
            bench.example,
            [*traced.faults, *pins],
            is_altered=bool(traced.attempt.recording.workarounds),
            tracer=tracer,
            graph=traced.graph,
        )
        returns_dict = any(value.type().kind() == "DictType" for value in traced.graph.outputs())
        if returns_dict and "strict" not in bench.subject.options:
            trace.remarks.append("it returns a dict, so it must be traced with `strict=False`")
        return trace

    def further_inputs(self, bench: Bench, trace: _Trace) -> Iterable[Example]:
        return flipping_inputs(trace.tracer, trace)

    def explain(
        self, bench: Bench, trace: _Trace, mismatches: Sequence[Mismatch], *, is_explained: bool
    ) -> Explanation:
        blame = Blame(trace.tracer, bench.example).study(mismatches)
        faults = list(blame.faults.values())
        for mismatch in () if is_explained else blame.unexplained[:_MOST_DIVERGENCES]:
            if fault := divergence_fault(trace.tracer, trace.graph, mismatch):
                faults.append(fault)
        only_branches = {RULES[fault.code].kind for fault in faults} == {"branch"}
        if only_branches and (better := self._better_example(trace, mismatches)):
            given = ", ".join(inputs.describe(better))
            advice = f"; tracing with {given} instead is right on every input that was tried"
            faults = [replace(fault, proof=fault.proof + advice) for fault in faults]
        return Explanation(faults, blame.unexplained)

    def further_faults(self, bench: Bench, trace: _Trace, diagnosis: Diagnosis) -> Iterator[Fault]:
        if diagnosis.is_explained:
            return
        if not bench.writes_state:
            if bench.subject.guessed or bench.subject.drawn:
                yield from self._from_other_sides(trace, diagnosis.matches)
        elif not bench.subject.keep_state:
            yield from self._after_a_call(bench, trace, diagnosis.matches)

    def _from_other_sides(self, trace: _Trace, matches: Sequence[Example]) -> Iterator[Fault]:
        """Traces from the other side of each branch, as a made-up example may hide a fault."""
        tracer, bench = trace.tracer, trace.tracer.bench
        shapes = inputs.shapes(bench.example)
        free = [each for each in matches if bench.subject.guessed or inputs.shapes(each) == shapes]
        for example in islice(other_sides(tracer, free), _MOST_OTHER_EXAMPLES):
            if (other := self._second(tracer, example)) is None:
                continue
            mismatches = (judge.mismatch(bench, other.artifact, each) for each in matches)
            for fault in frozen_values(tracer, example, list(filter(None, mismatches))):
                yield replace(fault, traced_with=inputs.describe(example))

    def _after_a_call(
        self, bench: Bench, trace: _Trace, matches: Sequence[Example]
    ) -> Iterator[Fault]:
        """Traces after one eager call, as export scripts often make one, which fills caches."""
        tracer = replace(trace.tracer, history=[bench.example])
        warm = self._second(tracer, bench.example)
        if warm is None:
            return
        found = (judge.mismatch(bench, warm.artifact, example) for example in matches)
        mismatches = [
            replace(mismatch, description=f"traced after one eager call, {mismatch.description}")
            for mismatch in sorted(filter(None, found), key=lambda m: inputs.elements(m.example))
        ]
        faults = list(Blame(tracer, bench.example).study(mismatches).faults.values())
        if mismatches and not faults:
            message = "the trace keeps what an earlier call stored here"
            written = state.state_faults(bench, tracer.history, mismatches[0])
            faults = [replace(fault, code=STALE_CACHE.code, message=message) for fault in written]
        yield from faults

    def clear(
        self,
        bench: Bench,
        trace: _Trace,
        diagnosis: Diagnosis,
        suspects: Sequence[Finding],
    ) -> Iterable[Clearance]:
        pins = (fault for fault in trace.faults if RULES[fault.code].kind == "device")
        pinned = {statement_key(span) for pin in pins for span in (pin.span, *pin.callers)}

        def can_be_cleared(finding: Finding) -> bool:
            if finding.kind == "device":
                return not pinned or statement_key(finding.span) not in pinned
            return not diagnosis.explanation.unexplained and bench.responds

        ran = statements_run(trace.tracer.record(bench.example), suspects)
        bench.mark_reached(ran)
        witnesses = [mismatch.example for mismatch in diagnosis.mismatches]
        files = {path for path, _ in ran}
        yield from fixed_throughout(bench, suspects)
        for finding in suspects:
            in_run = resolved(finding.span.path) in files and statement_key(finding.span) in ran
            if in_run and can_be_cleared(finding):
                saved = trace.artifact.path.exists()
                yield from cleared(trace.tracer, finding, diagnosis.matches, witnesses, saved=saved)

    def _better_example(self, trace: _Trace, mismatches: Sequence[Mismatch]) -> Example | None:
        """An input whose trace is right wherever this one was tried, and has no other pins."""
        bench = trace.tracer.bench
        failed = [mismatch.example for mismatch in mismatches]
        tried = list(dict.fromkeys((bench.example, *failed, *bench.probes)))
        pins = {pin.stack for pin in graph_pins(trace.graph)}
        # A branch usually skips work for round sizes, so the least round ones take every step.
        failed.sort(key=_roundness)
        for example in failed[:_MOST_OTHER_EXAMPLES]:
            other = self._second(trace.tracer, example)
            if other is None or any(pin.stack not in pins for pin in graph_pins(other.graph)):
                continue
            if not any(judge.mismatch(bench, other.artifact, probe) for probe in tried):
                return example
        return None

    def _second(self, tracer: Tracer, example: Example) -> _Trace | None:
        artifact = self.artifact(tracer.bench, tracer.bench.folder / "second-trace.pt")
        module = tracer.trace(example).module
        if module is not None:
            with suppress(Exception):  # The first trace has reported what cannot be saved.
                workarounds.save_and_load(module, artifact)
                return _Trace(artifact, example, tracer=tracer, graph=module.inlined_graph)
        return None


def _roundness(example: Example) -> tuple[int, int]:
    sizes = [size for shape in inputs.shapes(example) for size in shape]
    return sizes.count(1), sum(size % 2 == 0 for size in sizes)


EXPORTER = TraceExporter

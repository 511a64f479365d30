"""Blame for a mismatch that no recorded value explains."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from torch import Tensor

from tslint import internals, locate
from tslint.catalogue import data, shape
from tslint.core.finding import Related, Span
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.bench.lines import watching_user_code
from tslint.dynamic.judging import state
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import compare, inputs
from tslint.dynamic.runtime.pins import node_stack
from tslint.dynamic.tracing.recording import same
from tslint.dynamic.tracing.tracer import Tracer
from tslint.internals import Graph, Value

_Operator = tuple[tuple[Span, ...], str]
"""The stack of a node, and its kind."""


def divergence_fault(tracer: Tracer, graph: Graph, mismatch: Mismatch) -> Fault | None:
    attempt = tracer.trace(mismatch.example)
    output = attempt.recording.output
    if output is None or compare.difference(tracer.bench.eager(mismatch.example), output):
        if forks := _forks(tracer, mismatch):
            return _fork_fault(tracer.bench, forks, mismatch)
    elif attempt.module is not None and (stack := _other_constant(graph, attempt.module)):
        message = "a constant that the trace records here depends on the input"
        return fault_at(tracer.bench, shape.FROZEN_CONSTANT, stack, message, mismatch)
    if stack := locate.text_stack(str(mismatch.error or ""))[:1]:
        return fault_at(
            tracer.bench, shape.FROZEN_CONSTANT, stack, "the trace fails here", mismatch
        )
    return None


def _other_constant(graph: Graph, module: Any) -> tuple[Span, ...]:
    """The first operator that two traces give different constants."""
    other = _constants(module.inlined_graph)
    for (stack, kind), constants in _constants(graph).items():
        if stack and not all(map(same, constants, other.get((stack, kind), constants))):
            return stack
    return ()


def _constants(graph: Graph) -> dict[_Operator, list[Any]]:
    found: dict[_Operator, list[Any]] = {}
    for node in graph.nodes():
        if not node.kind().startswith("prim::"):
            values: list[Value] = []
            for value in node.inputs():
                is_list = value.node().kind() == "prim::ListConstruct"
                values += value.node().inputs() if is_list else [value]
            found.setdefault((node_stack(node), node.kind()), []).extend(
                value.toIValue() for value in values if value.node().kind() == "prim::Constant"
            )
    return found


@dataclass
class _Invocation:
    """One call of one of the user's functions."""

    code: CodeType
    lines: list[int] = field(default_factory=list)
    returned: list[Tensor] = field(default_factory=list)


def _forks(tracer: Tracer, mismatch: Mismatch) -> list[Span]:
    """Where the first function whose result differs under the tracer takes another way.

    The last place is the one to blame: the end of what only the tracer computes, if there is any.
    """
    bench, example = tracer.bench, mismatch.example
    bench.reset(tracer.history)
    eager: dict[CodeType, list[_Invocation]] = {}
    for invocation in _invocations(lambda: bench.next_result(example)):
        eager.setdefault(invocation.code, []).append(invocation)
    traced = _invocations(lambda: tracer.replay(example, tracer.record(example), ()))
    for invocation in traced:
        twin = eager[invocation.code].pop(0) if eager.get(invocation.code) else None
        if (
            twin
            and twin.returned
            and invocation.returned
            and state.differ(twin.returned, invocation.returned)
        ):
            file, computed = invocation.code.co_filename, tracer.record(example).lines
            lines = _branch_points(twin.lines, invocation.lines) or [invocation.code.co_firstlineno]
            if "isinstance" not in locate.source_line(locate.resolved(file), lines[-1]):
                own = [n for n in invocation.lines if n not in twin.lines and (file, n) in computed]
                lines += own[-1:]
            return [locate.span_at(file, line) for line in lines]
    return []


def _branch_points(eager: list[int], traced: list[int]) -> list[int]:
    """The lines that both runs reach, and leave for different lines."""
    steps = [set(zip(lines, [*lines[1:], 0], strict=False)) for lines in (eager, traced)]
    parting = {line for line, _ in steps[0] ^ steps[1]} & set(eager)
    return [line for line in dict.fromkeys(traced) if line in parting]


def _invocations(call: Callable[[], object]) -> list[_Invocation]:
    """The calls of the user's functions, in the order in which they return."""
    running: list[_Invocation] = []
    finished: list[_Invocation] = []

    def note(frame: FrameType, event: str, value: object) -> None:
        if event == "call":
            running.append(_Invocation(frame.f_code))
        elif event == "line":
            running[-1].lines.append(frame.f_lineno)
        elif event == "return":
            finished.append(invocation := running.pop())
            with internals.unobserved():
                invocation.returned = compare.leaves(
                    [t for t in inputs.tensors_in(value) if t.dim()]
                )

    with watching_user_code(note):
        call()
    return finished


def _fork_fault(bench: Bench, forks: list[Span], mismatch: Mismatch) -> Fault:
    *earlier, span = forks
    text = locate.source_line(span.path, span.line)
    rule = shape.UNTRACED_SIZE_QUERY if "isinstance" in text else data.OUTPUT_MISMATCH
    message = "under the tracer the code takes another way here, and gives another result"
    if text.lstrip().startswith(("def ", "@")):
        message = "this function gives another result under the tracer"
    related = tuple(Related(other, "the ways part here") for other in earlier)
    return fault_at(bench, rule, [span], message, mismatch, related=related)

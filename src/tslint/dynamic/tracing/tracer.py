"""Traces the bench's model under the recorder."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from tslint import internals
from tslint.core.finding import Span
from tslint.core.patching import patched
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.entry import Entry
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import compare, inputs, machine, seeds
from tslint.dynamic.runtime.pins import node_stack
from tslint.dynamic.tracing.recorder import Recorder
from tslint.dynamic.tracing.recording import Recording
from tslint.internals import fast_paths, torchscript, tracing
from tslint.internals.known_cases import known_case, ones
from tslint.locate import Site


class _Recorded(BaseException):
    """Ends a trace whose graph is not needed."""


@dataclass
class Attempt:
    recording: Recording
    module: Any = None
    """The traced module, if there is one."""
    error: Exception | None = None
    """What the model or the tracer raised."""
    unknown_operators: dict[str, tuple[Span, ...]] = field(default_factory=dict)
    """The stack of each operator that TorchScript lacks. Set only for a trace that failed."""


class _Traced(Entry):
    def __init__(self, bench: Bench, around: Callable[[Callable[[], Any]], Any]) -> None:
        super().__init__(bench.model, bench.subject, bench.example)
        self.around = around

    def forward(self, *tensors: Tensor) -> Any:
        return self.around(lambda: Entry.forward(self, *tensors))


@dataclass
class Tracer:
    """Traces the model, each time from the same state: its first, or that after `history`."""

    bench: Bench
    history: Sequence[Example] = ()
    keeps_fast_paths: bool = False
    """Trace attention's fast paths, as is needed where they change results."""
    flatten: bool = False
    """Return the output's tensors in a tuple, for an output that the tracer refuses."""
    unreached: set[int] = field(default_factory=set, init=False)
    """Sizes at which a test of the model's should turn, and that were too large to try."""
    _recordings: dict[Example, Recording] = field(default_factory=dict, init=False)

    def trace(self, example: Example) -> Attempt:
        attempt = self._attempt(example, finish=True)
        self._recordings[example] = attempt.recording
        return attempt

    def record(self, example: Example) -> Recording:
        if example not in self._recordings:
            self._recordings[example] = self._attempt(example, finish=False).recording
        return self._recordings[example]

    def replay(self, example: Example, earlier: Recording, forced: Collection[Site]) -> Recording:
        return self._attempt(example, finish=False, earlier=earlier, forced=set(forced)).recording

    def _attempt(
        self,
        example: Example,
        *,
        finish: bool,
        earlier: Recording | None = None,
        forced: Collection[Site] = (),
    ) -> Attempt:
        bench, attempt = self.bench, Attempt(Recording())

        def around(forward: Callable[[], Any]) -> Any:
            recorder = Recorder(sys._getframe(), earlier, forced)
            recording = attempt.recording = recorder.recording
            seeds.seed_all(bench.settings.seed)
            try:
                paths = fast_paths.allowed() if self.keeps_fast_paths else nullcontext()
                with bench.running(), paths, _python_arithmetic(recorder), recorder:
                    output = forward()
            except Exception as error:
                recording.error = error
                raise
            with internals.unobserved():
                recording.output = compare.leaves(output)
                flat = compare.tensors_within(output)
            if not finish:
                raise _Recorded
            for node in internals.unknown_operators() if self.flatten else ():
                types = ", ".join(value.type().annotation_str for value in node.inputs())
                attempt.unknown_operators[f"{node.kind()}({types})"] = node_stack(node)
            # The tracer refuses an output that no operator made.
            return tuple(tensor.clone() for tensor in flat) if self.flatten else output

        bench.reset(self.history)
        strict = bench.subject.options.get("strict", False)
        given = bench.arguments(inputs.copied(example))
        entry, trace = _Traced(bench, around), torchscript.trace
        try:
            with torch.no_grad():
                if finish or any(
                    isinstance(m, torch.jit.ScriptModule) for m in bench.state.modules
                ):
                    attempt.module = trace(entry, given, check_trace=False, strict=strict)
                else:  # A function is traced in half the time, as no module tree is built for it.
                    weights = [tensor for tensor, _ in bench.state.held if tensor.requires_grad]
                    trace(lambda *_: entry.forward(*given), (*given, *weights), check_trace=False)
        except _Recorded:
            pass
        except Exception as error:
            machine.note(error)
            attempt.error = error
        return attempt


@contextmanager
def _python_arithmetic(recorder: Recorder) -> Iterator[None]:
    """Lets `round` and `divmod` of a traced size be reported without ending the trace."""

    def rounded(size: Tensor, digits: int | None = None) -> Any:
        error = "TypeError: type Tensor doesn't define __round__ method"
        recorder.work_around("round", error, sys._getframe(1))
        return round(size.item(), digits)

    def divided(one: Any, other: Any) -> tuple[Any, Any]:
        error = "TypeError: unsupported operand type(s) for divmod()"
        recorder.work_around("divmod", error, sys._getframe(1))
        return one // other, one % other

    with (
        patched(Tensor, "__round__", rounded),
        patched(Tensor, "__divmod__", divided),
        patched(Tensor, "__rdivmod__", lambda size, other: divided(other, size)),
    ):
        yield


@known_case("record a trace")
def _recorder_failure() -> bool:
    recordings = []

    def frozen(x: Tensor) -> Tensor:
        with Recorder(sys._getframe()) as recorder:
            y = x * int(x.shape[0]) if x.shape[0] > 2 else x
        recordings.append(recorder.recording)
        return y

    torchscript.trace(frozen, (ones(3),), check_trace=False)
    heard = {route.kind: escapes[0] for route, escapes in recordings[0].escapes.items()}
    return bool(heard["number"].sizes == (3,) and heard["branch"].compared == (3, 2))


def tracer_failure() -> str | None:
    """Why a recording cannot be trusted. One with nothing in it passes for a sound model."""
    return tracing.failure() or _recorder_failure()

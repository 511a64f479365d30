"""Watches the calls of a model that is being exported, and goes round those that are refused."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial, wraps
from typing import Any, Literal

import torch
from torch.overrides import TorchFunctionMode

from tslint import internals, locate
from tslint.core import nests
from tslint.core.patching import patched
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.artifact import Refusal
from tslint.dynamic.records.results import Fault, Lack
from tslint.dynamic.runtime import compare, inputs, machine
from tslint.dynamic.targets.program import errors
from tslint.dynamic.targets.refused import causes, idioms
from tslint.dynamic.targets.refused.calls import Call, mark_in, marked
from tslint.internals import exporters
from tslint.internals.known_cases import known_case

StandIn = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
"""Makes a call in such a way that the exporter does not have to translate it."""


class OutOfTime(BaseException):
    """Stops an export. It is no `Exception`, since exporters catch those and try another way."""


class Detour(TorchFunctionMode):
    """What is known of a model's refusals, and the mode that goes round them in an export."""

    def __init__(
        self, bench: Bench, step: str, route: idioms.Route, stand_in: StandIn | None
    ) -> None:
        super().__init__()
        self.bench, self.step, self.route, self.stand_in = bench, step, route, stand_in
        self.traces = route == "onnx-legacy"
        self.faults: list[Fault] = []
        self.deadline = math.inf
        """When the model's call must end, in the time of `time.monotonic`."""
        self._calls: list[Call] = []
        self._stage: Literal["exporter", "model", "call", "refused call"] = "exporter"
        """Whose code is running."""
        self._leaves: list[torch.Tensor] = []
        """What this export's `backward` would give a gradient to."""
        self._avoided: set[tuple[object, ...]] = set()
        self._ways: set[Literal["real values", "flat output", "no autocast"]] = set()
        self.has_guessed = False
        """Whether the graph holds only for values like the example's, or in another precision."""
        self.has_frozen = False
        """Whether a number or a tensor became a constant, which may fix sizes further on."""

    @property
    def progress(self) -> int:
        return len(self._avoided) + len(self._ways)

    @contextmanager
    def around(self, module: torch.nn.Module) -> Iterator[None]:
        """Watches one export of this module, and applies the ways round that are known so far."""
        forward, self._leaves = module.forward, []
        carrying: Callable[[], AbstractContextManager[None]] = nullcontext

        @wraps(forward)
        def watched(*args: Any, **kwargs: Any) -> Any:
            with carrying(), self, patched(self, "_stage", "model"):
                output = forward(*args, **kwargs)
            return tuple(_tensors(output)) if "flat output" in self._ways else output

        with ExitStack() as stack:
            stack.enter_context(patched(module, "forward", watched))
            if not self.traces:
                stack.enter_context(exporters.stacks_kept_in_blocks())
            if "real values" in self._ways:
                from tslint.internals import real_values

                stack.enter_context(real_values.deciding(self._decided, self._asked))
                carrying = real_values.for_this_call_alone
            if "no autocast" in self._ways:
                stack.enter_context(exporters.autocast_off())
            yield

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not self.traces and torch.compiler.is_dynamo_compiling():  # As `torch.cond` has it do.
            return func(*args, **kwargs)
        if time.monotonic() > self.deadline:
            raise OutOfTime
        call = Call.running(func, args, kwargs)
        if call.place in self._avoided and idioms.takes_gradient(call):
            return self._without_gradient(call, args, kwargs)
        if call.name == "data" and "real values" in self._ways:  # Torch cannot give it one.
            self.faults += errors.alias_faults(self.bench, self.step, call.sites)
            return args[0].detach()
        if call.name in ("requires_grad_", "requires_grad="):
            self._leaves.append(args[0])
        self._calls.append(call)
        make = partial(marked(len(self._calls) - 1), func, args, kwargs)
        try:
            with patched(self, "_stage", "call"):
                if call.place not in self._avoided:
                    return make()
                if self.stand_in:
                    return self.stand_in(func, args, kwargs)
                self.has_guessed = self.has_frozen = True
                return _blank(make(), (args, kwargs))
        except Exception as error:
            is_own = call.place in self._avoided
            if is_own or "real values" not in self._ways or machine.fault_in(error):
                raise
            result = self._result_of_refused(error, call, make)
            self.has_guessed = True
            self._note(errors.fault_on_line(self.bench, self.step, error, call.sites), call)
            return result

    def learn(self, refusal: Refusal) -> None:
        """Note the faults of an export that failed, and how the next one may get further."""
        if any(map(self._blames_gradient, refusal.faults)):
            return
        if isinstance(refusal, errors.NodeRefusal):
            for fault, stack in zip(refusal.faults, refusal.stacks, strict=True):
                self._refused_node(fault, self.call_in(stack))
        elif isinstance(refusal, errors.OutputRefusal):
            self._ways.add("flat output")
            self.faults += refusal.faults
        elif not (self.traces or isinstance(refusal, errors.DeadEnd) or _real_values_failure()):
            self._ways.add("real values")

    def _blames_gradient(self, fault: Fault) -> bool:
        """Blames a call of autograd if it may be the cause. Those fail late, often with no line."""
        stack = set(map(locate.statement_key, (fault.span, *fault.callers)))
        for call in filter(idioms.takes_gradient, self._calls):
            is_here = any(locate.statement_key(site.span) in stack for site in call.sites[:1])
            if call.place not in self._avoided and (is_here or fault.span == self.bench.entry_span):
                self._note(fault, call)
                if "_autograd_grad" not in call.inside:  # Nothing stands in for `torch.func`.
                    self._avoided.add(call.place)
                return True
        return False

    def call_in(self, stack: str) -> Call | None:
        number = mark_in(stack)
        return None if number is None else self._calls[number]

    def _refused_node(self, fault: Fault, call: Call | None) -> None:
        if call is None:
            return
        if found := causes.autocast_fault(fault, call):
            self._ways.add("no autocast")
            self.has_guessed = True
            self.faults.append(found)
        # The tracer knows no sizes behind a stand-in, which is no fault of the model's.
        elif not (self.traces and self._avoided and Lack.SIZES in fault.cause.lacks):
            self._avoided.add(call.place)
            self._note(fault, call)

    def _decided(self, error: Exception, is_number: bool) -> None:
        if self._stage in ("exporter", "call"):
            raise error  # Torch may expect it. Only if it comes out of the call is it a refusal.
        self.has_guessed = True
        self.has_frozen |= is_number
        self._asked(error)

    def _asked(self, error: Exception) -> None:
        if self._stage == "model" and (call := Call.running(None, (), {})).sites:
            self._note(errors.fault_on_line(self.bench, self.step, error, call.sites), call)

    def _result_of_refused(self, error: Exception, call: Call, make: "partial[Any]") -> Any:
        """A result for a call that the exporter refused, made from the example's real values."""
        from tslint.internals import real_values

        if idioms.takes_gradient(call):
            self._avoided.add(call.place)
            return self._without_gradient(call, *make.args[1:])
        if isinstance(error, real_values.Undecided):
            with suppress(Exception), patched(self, "_stage", "refused call"):
                return make()
        try:
            with internals.without_modes(), internals.without_dispatch_modes():
                function, args, kwargs = make.args
                args, kwargs = nests.mapped((args, kwargs), real_values.real)
                result = function(*args, **kwargs)
        except Exception:
            raise error from None  # Eager mode raises too, and the model may expect that.
        self.has_frozen = True
        return result

    def _without_gradient(self, call: Call, args: Any, kwargs: Any) -> Any:
        self.has_guessed = True
        if call.name == "backward":
            for leaf in self._leaves:
                leaf.grad = torch.zeros_like(leaf)
            return None
        wanted = inputs.tensors_in(kwargs["inputs"] if "inputs" in kwargs else args[1])
        return tuple(map(torch.zeros_like, wanted))

    def _note(self, fault: Fault, call: Call) -> None:
        explained = causes.explained(call.placed(fault), call, self.route)
        self.faults.append(causes.with_operator(explained, call))


@known_case("export past a branch on values")
def _real_values_failure() -> bool:
    from tslint.internals import real_values

    return real_values.are_carried()


def _blank(result: Any, arguments: Any) -> Any:
    """Tensors like a call's results, but not made from them, so that the exporter drops the call.

    They are made from its operands, or else it would drop what led to the call too.
    """
    real = (torch.view_as_real(t) if t.is_complex() else t for t in inputs.tensors_in(arguments))
    link = sum((each.float().sum() for each in real), torch.zeros(())) > torch.inf
    return inputs.mapped(result, lambda each: link.to(each.dtype).expand(each.shape).clone())


def _tensors(output: Any) -> Iterator[torch.Tensor]:
    for leaf in nests.leaves(output):
        is_number = isinstance(leaf, int | float | torch.SymInt | torch.SymFloat)
        yield from [torch.tensor(leaf)] if is_number else compare.tensors_within(leaf)

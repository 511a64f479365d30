"""Traces, saves and loads a model. What the tracer refuses is reported, and then worked around."""

import ast
import inspect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from types import FrameType
from typing import Any

import torch
from torch import nn

from tslint import internals, locate
from tslint.catalogue import device, shape
from tslint.catalogue import trace as rules
from tslint.core.finding import Related, Span
from tslint.core.rule import Rule
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.bench.lines import watching_user_code
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Artifact, Refusal, Unchecked
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs, machine
from tslint.dynamic.runtime.pins import node_stack
from tslint.dynamic.tracing.recording import Workaround
from tslint.dynamic.tracing.tracer import Attempt, Tracer
from tslint.internals import torchscript

_QUIET_PROPERTY = (
    "have the property raise `AttributeError`, which the tracer passes over; if a library "
    "defines it, override it in your class"
)


@dataclass
class Traced:
    attempt: Attempt
    graph: Any
    faults: list[Fault] = field(default_factory=list)


def traced(tracer: Tracer, artifact: Artifact) -> Traced:
    bench = tracer.bench
    faults: list[Fault] = []
    while (attempt := _recorded(tracer)).error is not None:
        if attempt.recording.output is not None and not tracer.flatten:
            tracer.flatten = True
            faults.append(_output_fault(bench, attempt.error))
        elif found := [*_unregistered(bench, attempt.error), *_hooked(bench, attempt.error)]:
            faults += found
        else:
            if attempt.recording.output is not None:  # So the output was not the cause.
                faults = [fault for fault in faults if fault.code != rules.UNTRACEABLE_OUTPUT.code]
            worked_around = (_workaround_fault(bench, w) for w in attempt.recording.workarounds)
            fatal = list(_unknown_operators(bench, attempt)) or [_failure(bench, attempt.error)]
            raise Refusal(*faults, *worked_around, *fatal)
    faults += (_workaround_fault(bench, w) for w in attempt.recording.workarounds)
    graph = attempt.module.inlined_graph
    try:
        save_and_load(attempt.module, artifact)
    except Exception as error:
        machine.note(error)
        artifact.path.unlink(missing_ok=True)
        artifact.loaded = attempt.module  # So that the faults behind this one still show.
        faults += list(_python_calls(bench, graph, error)) or [_failure(bench, error)]
    return Traced(attempt, graph, faults)


def _recorded(tracer: Tracer) -> Attempt:
    """A trace of the example. Raises `Unchecked` if the recorder failed, even when caught."""
    attempt = tracer.trace(tracer.bench.example)
    if (error := attempt.recording.own_error) is not None:
        machine.note(error)
        where = "".join(f" at {s.path.name}:{s.line}" for s in locate.error_stack(error)[:1])
        raise Unchecked(
            f"tslint itself failed while it recorded the trace{where}, with "
            f"{raised.summary(error)}; this is no fault of the model, so please report it"
        )
    return attempt


def save_and_load(module: Any, artifact: Artifact) -> None:
    torchscript.save(module, artifact.path)
    artifact.load()


def _fault(
    bench: Bench, rule: Rule, stack: Sequence[Span], message: str, proof: str, **details: Any
) -> Fault:
    given = inputs.describe(bench.example)
    return fault_at(bench, rule, stack, message, proof, failed_with=given, **details)


def _raises(error: Exception) -> str:
    return f"eager runs and the tracer raises {raised.summary(error)}"


def _failure(bench: Bench, error: Exception) -> Fault:
    stack = locate.error_stack(error) or locate.text_stack(str(error))
    proof = _raises(error)
    if isinstance(error, TypeError) and "Tensor" in str(error):
        message = "under the tracer a size is a tensor, which this does not take"
        return _fault(bench, rules.UNTRACEABLE_SIZE_OPERATION, stack, message, proof)
    if name := _raising_property(bench, error):
        message = f"the tracer reads every attribute, and the property `{name}` raises"
        return _fault(bench, rules.TRACE_FAILURE, stack, message, proof, help=_QUIET_PROPERTY)
    return _fault(bench, rules.TRACE_FAILURE, stack, "the model cannot be traced here", proof)


def _raising_property(bench: Bench, error: Exception) -> str | None:
    """The property that raised, if it was torch that read it, and not the model."""
    for site in locate.error_sites(error)[-1:]:
        for base in (base for module in bench.state.modules for base in type(module).__mro__):
            for name, member in vars(base).items():
                if isinstance(member, property | cached_property):
                    getter: Any = member.fget if isinstance(member, property) else member.func
                    if getattr(getter, "__code__", None) is site.code:
                        return name
    return None


def _workaround_fault(bench: Bench, workaround: Workaround) -> Fault:
    rule, name = rules.UNTRACEABLE_SIZE_OPERATION, workaround.operator
    if name == "interpolate":
        rule = shape.SCALE_FACTOR_FROM_SIZE
    stack = tuple(s.span for s in workaround.stack if locate.is_user_file(s.file))
    proof = f"eager runs and the tracer {workaround.effect}"
    if "same device" in workaround.effect:
        message = f"a traced size is a CPU tensor, which `{name}` cannot mix with another device"
        return fault_at(bench, device.IMPLICIT_DEVICE, stack, message, proof, mixes_devices=True)
    return _fault(bench, rule, stack, f"`{name}` does not take a traced size", proof)


def _unknown_operators(bench: Bench, attempt: Attempt) -> Iterator[Fault]:
    """Faults for calls, such as `True ^ tensor`, that are traced but have no operator."""
    for operator, stack in attempt.unknown_operators.items():
        proof = f"eager runs, and TorchScript has no operator {operator}"
        message = "the tracer records an operation that TorchScript does not have"
        yield _fault(bench, rules.UNTRACEABLE_CALL, stack, message, proof)


def _python_calls(bench: Bench, graph: Any, error: Exception) -> Iterator[Fault]:
    for node in graph.findAllNodes("prim::PythonOp"):
        message = f"`{node.pyname()}` runs Python code, which a saved trace cannot hold"
        proof = f"the model traces, and saving it raises {raised.summary(error)}"
        yield _fault(bench, rules.PYTHON_AUTOGRAD_FUNCTION, node_stack(node), message, proof)


def _output_fault(bench: Bench, error: Exception) -> Fault:
    rule, message = rules.UNTRACEABLE_OUTPUT, "the tracer refuses this output"
    stack, is_symptom = returns_of_output(bench), "data dependence" in str(error)
    return _fault(bench, rule, stack, message, _raises(error), is_symptom=is_symptom)


def returns_of_output(bench: Bench) -> tuple[Span, ...]:
    """The `return` statements that hand on the model's very output, innermost first."""
    returned: list[tuple[object, locate.Site]] = []

    def on_return(frame: FrameType, event: str, value: object) -> None:
        if event == "return":
            returned.append((value, locate.Site.of(frame)))

    with bench.afresh(), watching_user_code(on_return):
        output = bench.call(bench.model, bench.example)
    sites = [site for value, site in returned if value is output]
    sites = sites[-1:] if output is None or isinstance(output, torch.Tensor) else sites
    return tuple(locate.span_at(site.file, site.line) for site in sites)


def _unregistered(bench: Bench, error: Exception) -> Iterator[Fault]:
    """Weights that the tracer cannot reach. Without gradients, it takes them as constants."""
    if "requires grad as a constant" not in str(error):
        return
    model = bench.model
    registered = {id(p) for p in model.parameters()} if isinstance(model, nn.Module) else set()
    used = locate.error_stack(error)
    holders: dict[tuple[nn.Module, str] | None, None] = {}
    for tensor, holder in bench.state.held:
        if tensor.requires_grad and tensor.is_leaf and id(tensor) not in registered:
            tensor.requires_grad_(False)
            bench.defer(tensor.requires_grad_, True)
            holders[holder] = None
    rule = rules.UNREGISTERED_MODULE
    for holder in holders:
        assigned = holder and _assignment(type(holder[0]), holder[1])
        subject = f"`{holder[1]}` holds" if holder else "this uses"
        message = f"{subject} weights that are not registered with the model"
        stack = (assigned,) if assigned else used
        related = tuple(Related(span, "used here") for span in used[:1] if assigned)
        yield _fault(bench, rule, stack, message, _raises(error), related=related)


def _hooked(bench: Bench, error: Exception) -> Iterator[Fault]:
    """Backward hooks, which are taken off for the rest of the examination."""
    modules = bench.state.modules if "backward hooks" in str(error) else ()
    message, cure = "the model has a backward hook", "remove the hook before tracing"
    for hooks in (hooks for module in modules for hooks in internals.backward_hooks(module)):
        for hook in hooks.values():
            code = getattr(hook, "__code__", None)
            is_own = code is not None and locate.is_user_file(code.co_filename)
            stack = (
                [locate.span_at(code.co_filename, code.co_firstlineno)] if code and is_own else []
            )
            yield _fault(bench, rules.TRACE_FAILURE, stack, message, _raises(error), help=cure)
        bench.defer(hooks.update, dict(hooks))
        hooks.clear()


def _assignment(kind: type, attribute: str) -> Span | None:
    for base in kind.__mro__:
        with suppress(TypeError, OSError):
            path = locate.resolved(inspect.getfile(base))
            if not locate.is_user_file(path):
                continue
            for node in ast.walk(locate.syntax_tree(path)):
                if isinstance(node, ast.ClassDef) and node.name == base.__name__:
                    for part in ast.walk(node):
                        stores = isinstance(getattr(part, "ctx", None), ast.Store)
                        if stores and isinstance(part, ast.Attribute) and part.attr == attribute:
                            return locate.span_at(path, part.lineno)
    return None

"""Refusals whose cause is a whole layer: one that was quantised, or compiled to TorchScript."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook

from tslint import locate
from tslint.catalogue.export import EXPORT_FAILURE
from tslint.core.finding import Span
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.results import Fault
from tslint.dynamic.targets.refused.calls import eager_calls
from tslint.dynamic.targets.refused.idioms import Advice, Route

_QUANTISED = ("torch.ao.nn.quantized.", "torch.ao.nn.intrinsic.quantized.")
_PLAIN_MODULE = (
    "export the plain module: build it with no scripting or tracing, and for "
    "one that was loaded, copy its weights over with `load_state_dict`"
)
_FLOAT_MODEL = "export the float model, from before it was quantised"
_Called = tuple[nn.Module, tuple[Span, ...]]


def with_layer_causes(bench: Bench, faults: Sequence[Fault], route: Route) -> list[Fault]:
    """The faults, with each that such a layer explains at its call, and told in its terms."""
    is_needed = any(fault.code == EXPORT_FAILURE.code for fault in faults)
    if not is_needed or not any(map(_is_opaque, bench.state.modules)):
        return list(faults)
    called: list[_Called] = []
    bench.rerun(bench.example, _noting_layers(called))
    return [_explained(bench, fault, called, route) for fault in faults]


def _is_opaque(module: nn.Module) -> bool:
    return isinstance(module, torch.jit.ScriptModule) or _is_quantised(module)


def _is_quantised(module: nn.Module) -> bool:
    """Whether it has packed weights, unlike the layers that only convert tensors."""
    is_of_kind = any(base.__module__.startswith(_QUANTISED) for base in type(module).__mro__)
    return is_of_kind and any(callable(getattr(module, n, None)) for n in ("weight", "get_weight"))


@contextmanager
def _noting_layers(called: list[_Called]) -> Iterator[None]:
    def note(module: nn.Module, _: object) -> None:
        if _is_opaque(module):
            called.append((module, tuple(site.expression for site in locate.current_sites())))

    with register_module_forward_pre_hook(note):  # A scripted module takes no hook of its own.
        yield


def _explained(bench: Bench, fault: Fault, called: Sequence[_Called], route: Route) -> Fault:
    if fault.code != EXPORT_FAILURE.code:
        return fault
    for layer, stack in called:
        span, *callers = stack or (bench.entry_span,)
        # All but the legacy exporter refuse packed weights before any line runs.
        is_early = _is_quantised(layer) and route != "onnx-legacy"
        if (is_early and fault.span == bench.entry_span) or _arose_at(bench, fault, span, layer):
            message, cure = _advice(bench, layer, route)
            return replace(fault, span=span, callers=tuple(callers), message=message, help=cure)
    return fault


def _arose_at(bench: Bench, fault: Fault, call: Span, layer: nn.Module) -> bool:
    """Whether the fault lies in this call, and in no plain operator that runs beside the layer."""
    here = locate.statement_key(call)
    if locate.statement_key(fault.span) != here or not locate.overlap(fault.span, call):
        return False
    if not (operator := fault.cause.operator):
        return fault.span == call
    if _is_quantised(layer):
        return operator.startswith("quantized")
    beside = (c for c in eager_calls(bench) if locate.statement_key(c.sites[0].span) == here)
    return all(each.name != operator for each in beside)


def _advice(bench: Bench, layer: nn.Module, route: Route) -> Advice:
    names = bench.model.named_modules() if isinstance(bench.model, nn.Module) else ()
    name = next((f"`{name}`" for name, each in names if each is layer and name), "this layer")
    if not _is_quantised(layer):
        message = f"{name} is compiled to TorchScript, which the exporter cannot follow"
        return Advice(message, _PLAIN_MODULE)
    kind = type(layer).__name__
    message = f"{name} is a quantised `{kind}`, whose packed weights the exporter cannot read"
    after = ", and quantise the file with `onnxruntime.quantization`" * route.startswith("onnx")
    return Advice(message, _FLOAT_MODEL + after)

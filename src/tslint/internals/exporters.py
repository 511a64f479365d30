"""The insides of `torch.export` and the ONNX exporters, mostly to place and pass a refusal."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

import torch

from tslint.core.patching import patched
from tslint.internals.frames import error_locals
from tslint.internals.known_cases import hooked

_ONNX = "torch.onnx._internal.exporter"
SIZE_SOLVER = "torch.fx.experimental.symbolic_shapes.DimConstraints.solve"
"""Runs once a model is captured, to suggest other `dynamic_shapes`. It leaves the graph alone."""


def arose_in_size_solver(error: BaseException) -> bool:
    frames = traceback.extract_tb(error.__traceback__)
    return any(f.name == "solve" and f.filename.endswith("symbolic_shapes.py") for f in frames)


def import_dynamo() -> None:
    import_module("torch._dynamo")


def dynamo_stacks(module: Any, arguments: Sequence[Any]) -> tuple[list[str], list[str]]:
    """The stacks of the nodes that Dynamo captures, and of the places at which it must stop."""
    dynamo = import_module("torch._dynamo")
    with dynamo.config.patch(capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True):
        found = dynamo.explain(module)(*arguments)
    nodes = (node for graph in found.graphs for node in graph.graph.nodes)
    breaks = ["".join(traceback.format_list(each.user_stack)) for each in found.break_reasons]
    return [node.meta.get("stack_trace") or "" for node in nodes], breaks


def additional_inputs(dynamic_shapes: object) -> list[tuple[Any, Any]]:
    """The arguments and keywords of each call, if this is a `torch.export.AdditionalInputs`."""
    given: Any = dynamic_shapes
    return list(given._examples) if type(given).__name__ == "AdditionalInputs" else []


def untranslatable(graph: Any, *errors: BaseException) -> Iterator[tuple[torch.fx.Node, Exception]]:
    """Every node that the ONNX exporter would refuse, where it stops at the first itself."""
    translating = (
        each for each in error_locals(*errors) if {"registry", "fx_graph"} <= each.keys()
    )
    if (variables := next(translating, None)) is None:
        return
    dispatch = import_module(f"{_ONNX}._dispatching").dispatch
    refusal = import_module(f"{_ONNX}._errors").DispatchError
    for node in graph.nodes:
        is_operator = getattr(node.target, "namespace", None) in ("aten", "prims")
        if is_operator and dispatch(node, variables["registry"])[0] is None:
            yield node, refusal(f"No ONNX function found for {node.target!r}")


def add_onnx_node(node: Any) -> None:
    """Adds a node to the ONNX graph, for a translation that makes its node by hand."""
    import_module(f"{_ONNX}._core").current_tracer.nodes.append(node)


@contextmanager
def without_strict_export() -> Iterator[None]:
    """Leaves out the ONNX exporter's second try, in which Dynamo would interpret a detour."""
    strategies = import_module(f"{_ONNX}._capture_strategies")
    with hooked(strategies, "CAPTURE_STRATEGIES", strategies.CAPTURE_STRATEGIES[:1]):
        yield


@contextmanager
def without_onnx_logs() -> Iterator[None]:
    """Silences the legacy exporter, which prints its graph from C++ and leaves that on."""
    torch._C._jit_set_onnx_log_enabled(False)
    with (
        patched(torch._C, "_jit_onnx_log", lambda *_: None),
        patched(torch._C, "_jit_set_onnx_log_enabled", lambda *_: None),
    ):
        yield


@contextmanager
def stacks_kept_in_blocks() -> Iterator[None]:
    """Keeps the stacks in `autocast` and `no_grad` blocks, which decomposition forgets."""

    def interpreted(call: Any) -> Any:
        def by_node(argument: Any) -> Any:
            is_graph = isinstance(argument, torch.fx.GraphModule)
            return torch.fx.Interpreter(argument).run if is_graph else argument

        return lambda *args, **kwargs: call(*map(by_node, args), **kwargs)

    blocks = import_module("torch._higher_order_ops.wrap")
    with ExitStack() as stack:
        for kind in (blocks.WrapWithAutocast, blocks.WrapWithSetGradEnabled):
            stack.enter_context(hooked(kind, "__call__", interpreted(kind.__call__)))
        yield


@contextmanager
def autocast_off() -> Iterator[None]:
    enter: Any = torch.autocast.__enter__

    def entered(context: Any) -> Any:
        context._enabled &= False  # Read first, so that a name that is gone raises.
        return enter(context)

    with hooked(torch.autocast, "__enter__", entered):
        yield


@cache
def parse_onnx_operators_once() -> None:
    """Caches onnxscript's parse of its operators, which takes 0.4 s in each export."""
    with suppress(ImportError, AttributeError):
        traced = import_module("onnxscript").TracedOnnxFunction
        traced.function_ir = property(cache(traced.function_ir.fget))

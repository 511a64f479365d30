"""Listens to `torch.export` as it adds guards. `capture.guards_failure` is its known case."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import FrameSummary
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch
from torch._guards import TracingContext
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.functions import FloorDiv as FloorDiv

from tslint.internals.known_cases import hooked

Listener = Callable[[Any, Any], None]
"""Gets a shape environment, and a SymPy condition that holds in it."""


@contextmanager
def listening(guarded: Listener, assumed: Listener) -> Iterator[None]:
    """`guarded` hears each guard, and `assumed` each test of sizes decided without one.

    It takes every size to be at least 2, and so `n > 1` is one of those.
    """
    log_guard, to_bool = ShapeEnv._log_guard, torch.SymBool.__bool__
    count = 0

    def logged(env: Any, prefix: str, condition: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal count
        if "suppressed" not in prefix:
            count += 1
            guarded(env, condition)
        return log_guard(env, prefix, condition, *args, **kwargs)

    def __bool__(test: Any) -> bool:
        condition, before = getattr(test.node, "expr", sympy.true), count
        outcome = bool(to_bool(test))  # type: ignore[no-untyped-call]
        if count == before and condition.free_symbols:
            assumed(test.node.shape_env, condition if outcome else sympy.Not(condition))
        return outcome

    with hooked(ShapeEnv, "_log_guard", logged), hooked(torch.SymBool, "__bool__", __bool__):
        yield


def input_sizes(env: Any) -> list[dict[int, tuple[Any, Any]]]:
    """For each input in order, the symbol and the example's size of each dynamic axis."""
    hints = env.backed_var_to_val if hasattr(env, "backed_var_to_val") else env.var_to_val
    tensors: dict[Any, dict[int, tuple[Any, Any]]] = {}
    for symbol, sources in env.var_to_sources.items():
        for source in sources:
            if getattr(getattr(source, "prop", None), "name", None) == "SIZE":
                tensors.setdefault(source.base, {})[source.idx] = symbol, hints.get(symbol)
    return list(tensors.values())


def environments(program: Any) -> Iterator[Any]:
    """The shape environments of an exported program's inputs."""
    for node in program.graph.find_nodes(op="placeholder"):
        if mode := getattr(node.meta.get("val"), "fake_mode", None):
            yield mode.shape_env


def interpreted_frames() -> list[FrameSummary]:
    """The model's frames under strict export, which keeps them off Python's stack."""
    return list(TracingContext.extract_stack())


def forget_recurrent_kernels() -> None:
    """Only the ONNX exporter keeps a recurrent layer's length dynamic, with a kernel of its own.

    torch caches whichever kernel it met first, so that one export would decide the next.
    """
    for layer in (torch.ops.aten.lstm, torch.ops.aten.gru):
        layer.input._dispatch_cache.clear()

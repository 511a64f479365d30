"""The state of the TorchScript tracer, and the graph that it is building."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from tslint.core.torch_releases import release
from tslint.internals import torchscript
from tslint.internals.dispatch import without_modes
from tslint.internals.known_cases import known_case, ones

Graph = Any
Node = Any
Value = Any
_NO_SCHEMA = "(no schema)"

DROPS_LONE_SIZES = release(torch.__version__) < (2, 10)
"""A traced size that stands alone for a list, as in `stride=n`, is read as an empty list."""
CAST_RECORDS_DEVICE = release(torch.__version__) < (2, 3)
"""`x.type(dtype)` is traced as a move to the device that `x` is on."""


@contextmanager
def unobserved() -> Iterator[None]:
    """Hide our own tensor operations from the tracer and from function modes."""
    with trace_kept() as is_tracing, without_modes():
        if is_tracing:
            torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
        yield


@contextmanager
def trace_kept() -> Iterator[bool]:
    """Up to torch 2.9 an operator that raises ends the trace, and going on would crash.

    Yields whether operators are being traced. While `torch.Tensor([n])` reads its numbers they
    are not, and torch would refuse to have the trace put back.
    """
    state = torch._C._get_tracing_state()
    is_tracing = bool(state) and not torch._C._dispatch_tls_is_dispatch_key_excluded("Tracer")
    try:
        yield is_tracing
    finally:
        if is_tracing:
            torch._C._set_tracing_state(state)  # type: ignore[attr-defined]


def unfinished_operator() -> Node | None:
    """What an operator that has just raised left in the graph. The trace cannot end with it."""
    state = torch._C._get_tracing_state()
    blocks: list[Any] = [state.graph()] if state else []
    while blocks and (nodes := list(blocks[-1].nodes())):
        if nodes[-1].kind().startswith("aten::") and not nodes[-1].outputsSize():
            return nodes[-1]
        blocks = list(nodes[-1].blocks())  # Each module that is being called has one.
    return None


def is_tracing() -> bool:
    return torch._C._get_tracing_state() is not None


def traced_value(tensor: Tensor) -> Value | None:
    """The tensor's value in the graph that is being traced."""
    try:
        return torch._C._get_value_trace(tensor)  # type: ignore[attr-defined]
    except RuntimeError:
        return None


def unknown_operators() -> Iterator[Node]:
    """The nodes traced so far for which TorchScript has no operator."""
    blocks: list[Any] = [torch._C._get_tracing_state().graph()]
    while blocks:
        for node in blocks.pop().nodes():
            blocks += node.blocks()
            if node.kind().startswith("aten::") and _NO_SCHEMA in node.schema():
                yield node


def argument_names(node: Node) -> list[str]:
    schema = node.schema()
    if _NO_SCHEMA in schema:
        return []
    return [argument.name for argument in torch._C.parse_schema(schema).arguments]


@known_case("read a trace")
def failure() -> bool:
    seen: list[bool] = []

    def doubled(x: Tensor) -> Tensor:
        with unobserved():
            seen.append(not is_tracing())
        y = x + x
        value = traced_value(y)
        seen.append(is_tracing() and value is not None and "alpha" in argument_names(value.node()))
        seen.append(unfinished_operator() is None and not list(unknown_operators()))
        return y

    torchscript.trace(doubled, (ones(2),), check_trace=False)
    return seen == [True] * 3

"""The fused kernels that torch's attention layers take under `no_grad`, and exports do not."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from tslint import locate
from tslint.dynamic import internals
from tslint.dynamic.patching import patched
from tslint.dynamic.probing import compare
from tslint.locate import Site

LAYERS = (nn.TransformerEncoder, nn.TransformerEncoderLayer, nn.MultiheadAttention)
_HOMES = [sys.modules[kind.__module__] for kind in (nn.TransformerEncoder, nn.MultiheadAttention)]


def allowed() -> AbstractContextManager[object]:
    """Any function mode turns them off, and the simulated GPU is one that the user has not."""
    return nullcontext() if _HOMES[0].torch is _SLOW else _seeing(_FAST)


def off() -> AbstractContextManager[object]:
    return _seeing(_SLOW)


@contextmanager
def _seeing(stand_in: ModuleType) -> Iterator[None]:
    """Only these layers are misled: `torch.cond` and Dynamo need the true answer."""
    with patched(_HOMES[0], "torch", stand_in), patched(_HOMES[1], "torch", stand_in):
        yield


def _torch_with(has_torch_function: Callable[[Sequence[Any]], bool]) -> ModuleType:
    stand_in = ModuleType(torch.__name__)
    vars(stand_in).update(
        __getattr__=partial(getattr, torch),
        overrides=SimpleNamespace(has_torch_function=has_torch_function),
    )
    return stand_in


def _has_subclass(values: Sequence[Any]) -> bool:
    kinds = set(map(type, values)) - {Tensor, nn.Parameter}
    return any(hasattr(kind, "__torch_function__") for kind in kinds)


_FAST, _SLOW = _torch_with(_has_subclass), _torch_with(lambda _: True)


@contextmanager
def unchecked() -> Iterator[None]:
    """As in a trace, which has lost the test that all padding is on the right."""
    with patched(*internals.padding_test(), lambda *_: True):
        yield


@contextmanager
def calls_that_differ(way: Callable[[], Any]) -> Iterator[list[tuple[nn.Module, tuple[Site, ...]]]]:
    """Collects the outermost layers that give another result inside the context `way`."""
    found: list[tuple[nn.Module, tuple[Site, ...]]] = []
    running: list[nn.Module] = []

    def watched(forward: Callable[..., Any]) -> Callable[..., Any]:
        def both_ways(layer: nn.Module, *args: Any, **kwargs: Any) -> Any:
            if running:
                return forward(layer, *args, **kwargs)
            running.append(layer)
            try:
                result = forward(layer, *args, **kwargs)
                with way():
                    other = forward(layer, *args, **kwargs)
            finally:
                running.pop()
            if compare.difference(compare.leaves(result), compare.leaves(other)):
                found.append((layer, locate.current_sites()))
            return result

        return both_ways

    with ExitStack() as stack:
        for kind in LAYERS:  # A hook would turn the fast path off.
            stack.enter_context(patched(kind, "forward", watched(kind.forward)))
        yield found

"""The fused kernels that torch's attention layers take under `no_grad`, and exports do not."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from tslint import locate
from tslint.dynamic import internals
from tslint.dynamic.patching import patched
from tslint.dynamic.probing import compare
from tslint.locate import Site

LAYERS = (nn.TransformerEncoder, nn.TransformerEncoderLayer, nn.MultiheadAttention)


@contextmanager
def allowed() -> Iterator[None]:
    """Any function mode turns them off, and the simulated GPU is one that the user has not."""
    is_off = torch.overrides.has_torch_function is _always
    with patched(torch.overrides, "has_torch_function", _always if is_off else _has_subclass):
        yield


@contextmanager
def off() -> Iterator[None]:
    with patched(torch.overrides, "has_torch_function", _always):
        yield


def _has_subclass(values: Sequence[Any]) -> bool:
    kinds = set(map(type, values)) - {Tensor, nn.Parameter}
    return any(hasattr(kind, "__torch_function__") for kind in kinds)


def _always(values: Sequence[Any]) -> bool:
    return True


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

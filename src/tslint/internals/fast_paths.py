"""The fused kernels that torch's attention layers take under `no_grad`, and exports do not."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from tslint.internals.dispatch import DispatchMode, name_of
from tslint.internals.known_cases import hooked, known_case, ones

LAYERS = (nn.TransformerEncoder, nn.TransformerEncoderLayer, nn.MultiheadAttention)
_HOMES = [sys.modules[kind.__module__] for kind in (nn.TransformerEncoder, nn.MultiheadAttention)]


def allowed() -> AbstractContextManager[object]:
    """Allows the fast paths under the simulated GPU, whose function mode turns them off."""
    return nullcontext() if _HOMES[0].torch is _SLOW else _seeing(_FAST)


def off() -> AbstractContextManager[object]:
    return _seeing(_SLOW)


@contextmanager
def _seeing(stand_in: ModuleType) -> Iterator[None]:
    """Shows the attention layers this `torch`. `torch.cond` and Dynamo need the true one."""
    with hooked(_HOMES[0], "torch", stand_in), hooked(_HOMES[1], "torch", stand_in):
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
    """Skips the test that all padding is on the right, as a trace does."""
    with hooked(torch, "_nested_tensor_from_mask_left_aligned", lambda *_: True):
        yield


@known_case("switch the fast path of attention")
def failure() -> bool:
    switch = getattr(torch.backends, "mha", None)
    if switch and not switch.get_fastpath_enabled():
        return True
    x = ones(1, 2, 2)
    layer = nn.TransformerEncoderLayer(2, 2, 2, batch_first=True, device="cpu", dtype=x.dtype)

    def is_fused(*ways: AbstractContextManager[object]) -> bool:
        names = []

        class Noting(DispatchMode):
            def operate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
                names.append(name_of(operator))
                return operator(*args, **kwargs)

        with torch.no_grad(), ExitStack() as stack:
            for way in (*ways, Noting()):
                stack.enter_context(way)
            layer.eval()(x)
        return any("encoder" in name for name in names)

    any_function_mode = torch.device("cpu")
    with unchecked():
        return is_fused(any_function_mode, allowed()) and not is_fused(off())

"""The dispatcher's kernels, and the state of CUDA beneath them."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import torch

from tslint.core.torch_releases import release
from tslint.internals.known_cases import known_case, ones

_RELEASE = release(torch.__version__)


@contextmanager
def called_before(names: Iterable[str], hook: Callable[[Any, Any, Any], Any]) -> Iterator[None]:
    """Shows `hook` each call of these core operators, just before the device's kernel runs.

    It may return other positional arguments for the kernel.
    """
    if _RELEASE < (2, 4):  # It has no `redispatch`.
        yield
        return
    key, core = "BackendSelect", torch._C
    kernels = core._dispatch_keyset_full_after(getattr(core.DispatchKey, key))

    def kernel(operator: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        with core.DisableTorchFunction():
            args = hook(operator, args, kwargs) or args
            return operator.redispatch(keys & kernels, *args, **kwargs)

    library: Any = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
    try:
        for packet in (getattr(torch.ops.aten, name) for name in names):
            for operator in (getattr(packet, overload) for overload in packet.overloads()):
                # TorchScript lists overloads of its own, which the dispatcher does not know.
                if core._dispatch_has_kernel(operator.name()):
                    library.impl(operator, partial(kernel, operator), key, with_keyset=True)
        yield
    finally:
        library._destroy()


@contextmanager
def deterministic_kernels() -> Iterator[None]:
    """Makes only kernels deterministic: `F.pad` and the like would trace as other operators."""
    enabled = torch.are_deterministic_algorithms_enabled
    before, warn_only = enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    with ExitStack() as undo:
        undo.callback(torch._C._set_deterministic_algorithms, before, warn_only=warn_only)
        torch._C._set_deterministic_algorithms(True, warn_only=True)
        undo.callback(setattr, torch, "are_deterministic_algorithms_enabled", enabled)
        torch.are_deterministic_algorithms_enabled = lambda: before
        if _RELEASE >= (2, 2):
            fill = torch._C._set_deterministic_fill_uninitialized_memory
            undo.callback(fill, torch._C._get_deterministic_fill_uninitialized_memory())
            fill(False)
        yield


def exact_convolutions() -> AbstractContextManager[None]:
    """Overrides cuDNN's switches where they are arguments, as in each convolution of a trace."""
    exact = {"benchmark": False, "deterministic": True, "allow_tf32": False}

    def switched(operator: Any, args: Any, _: Any) -> list[Any]:
        named = zip(operator._schema.arguments, args, strict=False)
        return [exact.get(parameter.name, value) for parameter, value in named]

    return called_before(["_convolution"], switched)


def python_file_defining(operator: str) -> str | None:
    """The file that registered `namespace::name` in this process, if it did so from Python."""
    definitions = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    if code := getattr(getattr(definitions.get(operator), "_init_fn", None), "__code__", None):
        return str(code.co_filename)
    found = re.search(r"registered at (.+\.py):\d+", torch._C._dispatch_dump(operator))
    return found[1] if found else None


def is_in_spoilt_fork() -> bool:
    """Whether CUDA refuses to start here, because the parent of this process had touched it."""
    return bool(torch.cuda._is_in_bad_fork())


@known_case("choose kernels")
def failure() -> bool:
    x, heard = ones(2), []
    with deterministic_kernels(), called_before(["neg"], lambda *call: heard.append(call)):
        negated = x.neg()
    return (bool(heard) or _RELEASE < (2, 4)) and negated.tolist() == [-1, -1]

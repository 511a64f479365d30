"""TorchScript's functions, which torch 2.16 still ships but no longer names in `torch.jit`."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import torch

from tslint.core import nests
from tslint.core.patching import patched
from tslint.core.torchscript_names import HOMES
from tslint.internals.frames import error_locals
from tslint.internals.known_cases import known_case, ones


@contextmanager
def _deprecations_hushed() -> Iterator[None]:
    """Hides TorchScript's deprecation warnings, as the user did not choose these calls."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"`torch\.jit\.\w+` is deprecated")
        yield


def _function(name: str) -> Callable[..., Any]:
    """A function looked up at each call, so that its removal spares the other targets."""

    def call(*args: Any, **kwargs: Any) -> Any:
        with _deprecations_hushed():
            return getattr(import_module(HOMES[name]), name)(*args, **kwargs)

    return call


trace, script = _function("trace"), _function("script")
save, load = _function("save"), _function("load")
freeze, optimize_for_inference = _function("freeze"), _function("optimize_for_inference")
set_fusion_strategy = _function("set_fusion_strategy")


def home_of(name: str) -> ModuleType | None:
    try:
        return import_module(HOMES[name])
    except ImportError:
        return None


@contextmanager
def public_names_lent() -> Iterator[None]:
    """Lets code that was written for an earlier torch run, so that an edit can be held to it."""
    with _deprecations_hushed(), ExitStack() as stack:
        for name in HOMES:
            if not hasattr(torch.jit, name) and (function := getattr(home_of(name), name, None)):
                stack.enter_context(patched(torch.jit, name, function))
        yield


def unoptimised() -> AbstractContextManager[object]:
    """Loaded models run as they were saved, with no fusion."""
    switch: AbstractContextManager[object] = torch.jit.optimized_execution(False)  # type: ignore[attr-defined]
    return switch


def for_wrapped_compiler(arguments: Mapping[str, Any]) -> dict[str, Any] | None:
    """The arguments that a wrapper passes on to `script`, if it is given a function or class.

    Their names are looked up in the caller's frame, which the wrapper has moved one further up.
    """
    if "_frames_up" not in arguments or isinstance(arguments["obj"], torch.nn.Module):
        return None
    return {**arguments, "_frames_up": arguments["_frames_up"] + 1}


def being_compiled(error: BaseException) -> Iterator[Any]:
    """The functions, classes and modules that the compiler was at, innermost first."""
    for variables in error_locals(error):
        for name in ("fn", "obj", "cls", "nn_module"):
            if callable(variables.get(name)):
                yield variables[name]


def with_tensors_changed(module: Any, change: Callable[[torch.Tensor], Any]) -> Callable[..., Any]:
    """A loaded module's `forward`, with its weights and tensor constants replaced."""
    graph = module.forward.inlined_graph
    names = {node.s("name") for node in graph.findAllNodes("prim::GetAttr")}
    for part in module.modules():
        for name in filter(part._c.hasattr, names):
            if nests.leaves(value := part._c.getattr(name), torch.Tensor):
                part._c.setattr(
                    name, nests.mapped(value, lambda t: change(t.detach()), torch.Tensor)
                )
    constants = []
    for node in graph.findAllNodes("prim::Constant"):
        if node.output().type().kind() == "TensorType" and node.t("value").dim():
            constants.append(change(node.t("value")))
            node.output().replaceAllUsesWith(graph.addInput().setType(torch._C.TensorType.get()))
    schema = module.forward.schema.arguments[1:]
    function = partial(torch._C._create_function_from_graph("forward", graph), module._c)

    def forward(*args: Any, **kwargs: Any) -> Any:
        rest = [kwargs.get(item.name, item.default_value) for item in schema[len(args) :]]
        return function(*args, *rest, *constants)

    return forward


class _Shifted(torch.nn.Module):
    shift: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("shift", ones(2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.shift


def _reloaded(module: Any) -> Any:
    archive = io.BytesIO()
    save(module, archive)
    return load(io.BytesIO(archive.getvalue()))


@known_case("write and load TorchScript")
def archive_failure() -> bool:
    constant = ones(2)
    model = torch.nn.Sequential(_Shifted())
    model.register_forward_hook(lambda _, __, output: output * constant)
    loaded = _reloaded(trace(model, (ones(2),), check_trace=False))
    with unoptimised():
        tripled = with_tensors_changed(loaded, lambda tensor: 3 * tensor)
        return bool(tripled(ones(2)).tolist() == [12, 12])


@known_case("compile TorchScript")
def compiler_failure() -> bool:
    with unoptimised():
        return bool(freeze(_reloaded(script(_Shifted().eval())))(ones(2)).tolist() == [2, 2])


@contextmanager
def calls_wrapped(around: Callable[..., Any]) -> Iterator[None]:
    """Passes each call of compiled code from Python to `around`, with the callee first."""

    def wrapping(call: Callable[..., Any]) -> Callable[..., Any]:
        return lambda compiled, /, *args, **kwargs: around(partial(call, compiled), *args, **kwargs)

    with ExitStack() as stack:
        for name in ("ScriptFunction", "ScriptMethod"):
            if kind := getattr(torch._C, name, None):
                stack.enter_context(patched(kind, "__call__", wrapping(kind.__call__)))
        yield

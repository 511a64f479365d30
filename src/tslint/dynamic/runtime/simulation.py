"""A simulated GPU, for machines that have none.

It computes on the CPU. Tensors claim to be on CUDA unless they were made on the host, and a
request for CUDA is served with `cpu:1`, which stays recognisable in a traced graph.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import wraps
from types import FrameType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tslint import internals
from tslint.core.patching import patched
from tslint.dynamic.runtime import places
from tslint.dynamic.runtime.inputs import operands
from tslint.dynamic.runtime.labels import operator_name
from tslint.internals.tensors import fake_devices_answered
from tslint.locate import Site, current_sites, is_installed, is_user_file

VIRTUAL_GPU = torch.device("cpu", 1)
_GPU = torch.device("cuda", 0)
_LEGACY_TYPES = (
    "Float",
    "Double",
    "Half",
    "BFloat16",
    "Long",
    "Int",
    "Short",
    "Char",
    "Byte",
    "Bool",
)
_COPYING = frozenset({"tensor", "as_tensor", "new_tensor"})
"""They name the device of the tensor that they are given first."""
_requests: dict[tuple[Site, ...], None] = {}
_serving: list["VirtualCuda"] = []


def is_running() -> bool:
    return bool(_serving)


@contextmanager
def running(*, claims_gpu: bool) -> Iterator[None]:
    """Serve requests for CUDA on the CPU. With `claims_gpu`, there also seems to be a GPU."""
    mode = VirtualCuda(claims_gpu)
    with ExitStack() as stack:
        for owner, name, value in _stand_ins(claims_gpu):
            stack.enter_context(patched(owner, name, value))
        stack.enter_context(mode)
        _serving.append(mode)
        stack.callback(_serving.pop)
        yield


def move_to_gpu(tensors: Iterable[Tensor]) -> None:
    places.put(tensors, "gpu")


def was_asked_for_cuda() -> bool:
    """Whether any code has asked this process for CUDA, in a run that has no GPU."""
    return bool(_requests)


@contextmanager
def requests_noted() -> Iterator[list[tuple[Site, ...]]]:
    """Gives, by the end of the block, the stack of each request that the CPU served in it."""
    earlier, noted = dict(_requests), list[tuple[Site, ...]]()
    _requests.clear()
    try:
        yield noted
    finally:
        noted += _requests
        _requests.update(earlier)


def names_gpu(device: object) -> bool:
    if isinstance(device, torch.device):
        return device.type == "cuda" or device == VIRTUAL_GPU
    return type(device) is int or (isinstance(device, str) and device.startswith("cuda"))


def has_python_index(name: str, args: tuple[Any, ...]) -> bool:
    """Whether this is `x[...]` with a list, range or array, which is made a tensor beside `x`."""
    if name not in ("__getitem__", "__setitem__"):
        return False
    index = args[1]
    # Torch reads a list of slices or tensors as a tuple.
    is_tuple = isinstance(index, tuple) or (
        isinstance(index, list)
        and any(each is None or each is ... or isinstance(each, Tensor | slice) for each in index)
    )
    return any(
        isinstance(part, list | tuple | range | bool)
        or (hasattr(type(part), "__array_interface__") and part.ndim > 0)
        for part in (index if is_tuple else (index,))
    )


class GpuRefused(TorchFunctionMode):
    """Raises at a request for CUDA, as torch does on a machine without a GPU."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = operator_name(func), kwargs or {}
        named = args[1] if name in ("to", "type") and len(args) > 1 else kwargs.get("device")
        is_legacy = not isinstance(named, Tensor) and ".cuda." in str(named)
        if name == "cuda" or is_legacy or (names_gpu(named) and named != VIRTUAL_GPU):
            raise RuntimeError("this run has no GPU")
        return func(*args, **kwargs)


@contextmanager
def gpu_claimed() -> Iterator[None]:
    """Tells the user's code that each tensor is on the GPU, while an exporter sees the CPU."""
    with fake_devices_answered(lambda caller: _GPU if _is_users(caller) else None), _GpuClaimed():
        yield


class _GpuClaimed(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (name := operator_name(func)) in _ANSWERS and _is_users(sys._getframe()):
            return _ANSWERS[name](args[0])
        return func(*args, **kwargs or {})


def _is_users(frame: FrameType) -> bool:
    while frame.f_back and frame.f_code.co_name == "__torch_function__":
        frame = frame.f_back
    return is_user_file(frame.f_code.co_filename)


class VirtualCuda(TorchFunctionMode):
    """Serves requests for CUDA on the CPU. With `claims_gpu`, tensors also report a CUDA device."""

    def __init__(self, claims_gpu: bool) -> None:
        super().__init__()
        self.claims_gpu = claims_gpu

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = dict(kwargs or {})
        name = operator_name(func)
        if args and isinstance(args[0], Tensor):
            if name in _ANSWERS and self._on_gpu(args[0]):
                return _ANSWERS[name](args[0])
            if name in ("to", "cuda", "cpu", "type"):
                return self._move(name, args[0], args[1:], kwargs)
            if name == "type_as" and self.claims_gpu:
                return self._type_as(*args, *kwargs.values())
            if name == "pin_memory":
                return args[0]
            if name in (*_COPYING, "new") and self._on_gpu(args[0]):
                kwargs["device"] = kwargs.get("device") or VIRTUAL_GPU
            if has_python_index(name, args) and internals.is_tracing() and self._on_gpu(args[0]):
                args = _naming_gpu(*args)
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        if to_gpu := self._is_request(kwargs.get("device")):
            kwargs["device"] = VIRTUAL_GPU
        if name == "new" and to_gpu:
            del kwargs["device"]
        result = func(*args, **kwargs)
        if not self.claims_gpu:
            return result
        if name == "new" and to_gpu:
            result = result.to(VIRTUAL_GPU)
        if to_gpu or kwargs.get("device") is not None:
            places.put(operands((result,)), "gpu" if to_gpu else "host")
        elif func in internals.factories() and name not in (*_COPYING, "asarray"):
            places.put(operands((result,)), "host")
        else:
            given = (*args, *kwargs.values())
            is_literal = name in _COPYING and not isinstance(given[0], Tensor)
            places.follow(name, () if is_literal else given, result)
        return result

    def _on_gpu(self, tensor: Tensor) -> bool:
        return self.claims_gpu and places.place_of(tensor) != "host" and not tensor.is_meta

    def _is_request(self, device: object) -> bool:
        if (is_gpu := names_gpu(device)) and not self.claims_gpu:
            _requests[current_sites()] = None
        return is_gpu

    def _type_as(self, tensor: Tensor, other: Tensor) -> Tensor:
        is_moved = self._on_gpu(tensor) != self._on_gpu(other)
        result = (tensor.clone() if is_moved else tensor).type_as(other)
        if result is not tensor:
            places.put([result], places.place_of(other))
        return result

    def _move(
        self, name: str, tensor: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if name == "type" and not args and "dtype" not in kwargs:
            legacy = tensor.type()
            return legacy.replace("torch.", "torch.cuda.") if self._on_gpu(tensor) else legacy
        device, dtype = self._destination(name, args, kwargs)
        options = {key: kwargs[key] for key in ("copy", "memory_format") if key in kwargs}
        if to_gpu := self._is_request(device):
            result = tensor.to(VIRTUAL_GPU, dtype or tensor.dtype, **options)
        elif str(device).startswith("cpu") and self._on_gpu(tensor):
            # A move that copies nothing would pin the later uses of its source as well.
            result = tensor.to("cpu", dtype or tensor.dtype, **{**options, "copy": True})
        else:
            result = getattr(tensor, name)(*args, **kwargs)
        if self.claims_gpu:
            named: places.Place = "gpu" if to_gpu else "host"
            places.put([result], places.place_of(tensor) if device is None else named)
        return result

    def _destination(
        self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, torch.dtype | None]:
        if name in ("cuda", "cpu"):
            return name, None
        given = (*args[:2], *(kwargs.get(key) for key in ("device", "dtype", "other", "tensor")))
        dtype = next((value for value in given if isinstance(value, torch.dtype)), None)
        for value in given:
            if isinstance(value, Tensor):
                return ("cuda" if self._on_gpu(value) else value.device), value.dtype
            if name == "type" and isinstance(value, (str, type)):
                text = value if isinstance(value, str) else f"{value.__module__}.{value.__name__}"
                legacy = getattr(torch, text.rpartition(".")[2])
                own = torch.get_default_dtype() if legacy is Tensor else legacy.dtype
                return ("cuda" if ".cuda." in text else "cpu"), own
            if isinstance(value, (str, torch.device)) or type(value) is int:
                return value, dtype
        return None, dtype


_ANSWERS: dict[str, Callable[[Tensor], object]] = {
    "device": lambda _: _GPU,
    "is_cuda": lambda _: True,
    "is_cpu": lambda _: False,
    "get_device": lambda _: 0,
}


def _naming_gpu(tensor: Tensor, index: Any, *written: Any) -> tuple[Any, ...]:
    """The arguments of `tensor[index]`, such that its line names the GPU, as its index would."""
    if not written:
        return tensor.to(VIRTUAL_GPU), index
    if isinstance(value := written[0], Tensor):
        return tensor, index, value.to(VIRTUAL_GPU)
    return tensor, index, torch.tensor(value, dtype=tensor.dtype, device=VIRTUAL_GPU)


def _legacy_cuda_type(name: str) -> type:
    """A stand-in for `torch.cuda.FloatTensor` and its kin, which no function mode sees."""
    host = getattr(torch, name)

    class Legacy(type):
        def __call__(cls, *args: Any, device: object = None) -> Any:
            return host(*args).cuda()

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, host) and value.is_cuda

    return Legacy(name, (), {"__module__": "torch.cuda", "dtype": host.dtype, "is_cuda": True})


def _project_sees_gpu() -> bool:
    """The simulation's `is_available`: false for installed libraries, lest they load drivers."""
    caller = sys._getframe(1).f_code.co_filename
    return is_user_file(caller) and not is_installed(caller)


def _stand_ins(claims_gpu: bool) -> Iterator[tuple[object, str, object]]:
    for kind in _LEGACY_TYPES:
        yield torch.cuda, f"{kind}Tensor", _legacy_cuda_type(f"{kind}Tensor")
    if not claims_gpu:
        return
    if hasattr(torch, "cond"):
        yield torch, "cond", _plain_cond(torch.cond)
    properties = SimpleNamespace(name="simulated", major=8, minor=0, total_memory=2**34)
    answers = {
        "synchronize": None,
        "set_device": None,
        "current_device": 0,
        "is_current_stream_capturing": False,
        "is_bf16_supported": True,
        "get_device_name": properties.name,
        "get_device_capability": (properties.major, properties.minor),
        "get_device_properties": properties,
        "device_of": nullcontext(),
    }
    for name, answer in answers.items():
        yield torch.cuda, name, lambda *_, answer=answer, **__: answer
    yield torch.backends.cudnn, "is_acceptable", lambda _: False
    yield torch.cuda, "is_available", _project_sees_gpu
    yield torch.cuda, "device_count", lambda: int(is_user_file(sys._getframe(1).f_code.co_filename))
    yield torch.cuda.device, "__enter__", lambda _: None
    yield torch.cuda.device, "__exit__", lambda *_: False
    yield *internals.accelerator_probe(), lambda: None
    yield torch, "from_numpy", _hosted(torch.from_numpy)
    yield torch, "Generator", _host_generator()
    restore = _restoring(torch.serialization.default_restore_location)
    yield torch.serialization, "default_restore_location", restore
    for name in ("set_default_device", "set_default_tensor_type"):
        yield torch, name, _unless_cuda(getattr(torch, name))


def _plain_cond(real: Callable[..., Any]) -> Callable[..., Any]:
    """A `torch.cond` that just calls a branch: the real one compiles, and fails in this mode."""

    def cond(pred: Any, true_fn: Any, false_fn: Any, operands: Any = ()) -> Any:
        if internals.is_tracing() or torch.compiler.is_compiling():
            return real(pred, true_fn, false_fn, operands)
        return (true_fn if pred else false_fn)(*operands)

    return cond


def _hosted(make: Callable[[Any], Tensor]) -> Callable[[Any], Tensor]:
    @wraps(make)
    def made(array: Any) -> Tensor:
        places.put([tensor := make(array)], "host")
        return tensor

    return made


def _restoring(real: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def restore(storage: Any, where: Any) -> Any:
        restored = real(storage, "cpu" if names_gpu(where) else where)
        places.put_memory(restored, "gpu" if names_gpu(where) else "host")
        return restored

    return restore


def _unless_cuda(setter: Callable[[Any], None]) -> Callable[[Any], None]:
    return lambda value: None if "cuda" in str(value) else setter(value)


def _host_generator() -> type:
    real = torch.Generator

    class Host(type):
        def __call__(cls, device: Any = "cpu") -> torch.Generator:
            return real("cpu" if names_gpu(device) else device)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real)

    return Host("Generator", (), {"__module__": "torch"})

"""Finds the operators that a real GPU would refuse in one eager call on the simulated one."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tslint import internals, locate
from tslint.dynamic.runtime import places
from tslint.dynamic.runtime.inputs import mapped, operands
from tslint.dynamic.runtime.labels import Labels, operator_name
from tslint.internals import torchscript
from tslint.locate import Site

_MOVING = frozenset({"to", "cpu", "type", "type_as"})
_MAY_MIX = _MOVING | frozenset(
    """copy fill set is_same_size is_set_to expand_as view_as reshape_as resize_as tensor_split
    broadcast_tensors _pack_padded_sequence _pad_packed_sequence ctc_loss _ctc_loss slice_scatter
    select_scatter diagonal_scatter as_strided_scatter""".split()
)
_INDEXING = frozenset({"index", "index_put", "_index_put_impl"})
_PACKED = frozenset({"lstm", "gru", "rnn_tanh", "rnn_relu"})
_TAKE_NO_SCALAR = frozenset({"cat", "stack", "clamp", "addcdiv", "index_add", "index_copy"})
"""Most operators let a tensor with no axes stay on the host."""
_READ_ON_HOST = {"numpy": 0, "__array__": 0, "_pack_padded_sequence": 1, "tensor_split": 1}
"""The argument that each refuses to read from a GPU."""


@dataclass(frozen=True)
class Origin:
    """The call that left a tensor on the host."""

    how: Literal["named", "default", "operator"]
    sites: tuple[Site, ...]


@dataclass(frozen=True)
class Mix:
    """A call that raises on a GPU."""

    function: str
    sites: tuple[Site, ...]
    cause: Origin | Tensor | None
    """A tensor if it was on the host before the call. None if the function needs the host."""


@dataclass
class Seen:
    mixes: list[Mix] = field(default_factory=list)
    host_inputs: set[int] = field(default_factory=set)
    """The inputs that torch wants on the host, as it does the lengths of a packed sequence."""


@dataclass
class _Call:
    name: str
    made: Labels[places.Place] = field(default_factory=Labels)
    """The places of what its own operators have made so far."""
    clashed: bool = False


class _Functions(TorchFunctionMode):
    """Follows where host tensors come from. It lies over the simulation, which places them."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.seen = Seen()
        self.call: _Call | None = None
        self.is_in_script = False
        self._causes: Labels[tuple[Origin | Tensor, ...]] = Labels()
        self._sources: Labels[frozenset[int]] = Labels()
        """For a GPU tensor that owes its place to inputs alone, their numbers."""
        for number, tensor in enumerate(inputs):
            self._sources.set(tensor, frozenset({number}))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, operator_name(func)
        tensors = operands((*args, *kwargs.values()))
        on_host = [tensor for tensor in tensors if places.place_of(tensor) == "host"]
        call = self.call = _Call(name)
        try:
            result = func(*args, **kwargs)
        finally:
            self.call = None
        # It only makes views, but checks the devices itself.
        call.clashed |= name == "meshgrid" and {"gpu", "host"} <= set(map(places.place_of, tensors))
        if call.clashed:
            self._note(name, *self._causes_of(on_host[:1] if name == "__setitem__" else on_host))
        if name in _READ_ON_HOST and not kwargs.get("force"):
            for tensor in operands(args[_READ_ON_HOST[name] :][:1]):
                if places.place_of(tensor) == "gpu":
                    self._note(name, None)
                    if _READ_ON_HOST[name]:
                        self.seen.host_inputs |= self._sources.get(tensor) or set()
        self._follow(name, tensors, on_host, kwargs.get("device") is not None, result)
        return result

    def _note(self, name: str, *causes: Origin | Tensor | None) -> None:
        self.seen.mixes += (Mix(name, locate.current_sites(), cause) for cause in causes)

    def _causes_of(self, on_host: Sequence[Tensor]) -> tuple[Origin | Tensor, ...]:
        with internals.without_modes():
            solid = [tensor for tensor in on_host if tensor.dim()] or on_host
        causes = (cause for each in solid for cause in self._causes.get(each) or (each,))
        return tuple({id(cause): cause for cause in causes}.values())

    def _follow(
        self, name: str, tensors: list[Tensor], on_host: list[Tensor], is_named: bool, result: Any
    ) -> None:
        on_gpu = [each for each in tensors if not any(each is other for other in on_host)]
        for tensor in operands((result,)):
            if any(tensor is each for each in tensors):
                continue
            if places.place_of(tensor) != "host":
                sources = [self._sources.get(each) or frozenset() for each in on_gpu]
                if all(sources):
                    self._sources.set(tensor, frozenset().union(*sources))
            elif is_named or (name in _MOVING and on_gpu):
                self.made_here(tensor, "named")
            elif on_host and not (name.startswith("_pa") and on_gpu):
                self._causes.set(tensor, self._causes_of(on_host))
            else:
                self.made_here(tensor, "operator" if on_gpu else "default")

    def made_here(self, tensor: Tensor, how: Literal["named", "default", "operator"]) -> None:
        self._causes.set(tensor, (Origin(how, locate.current_sites()),))


class _Operators(internals.DispatchMode):
    """Judges the operators that reach a kernel, as many functions only read an argument's shape."""

    def __init__(self, functions: _Functions) -> None:
        super().__init__()
        self._functions = functions

    def operate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result, call = operator(*args, **kwargs), self._functions.call
        name = internals.name_of(operator)
        if call is None:
            if not self._functions.is_in_script and _is_unseen_factory(name):
                places.put([result], "host")
                self._functions.made_here(result, "default")
            return result

        def place_of(tensor: Tensor) -> places.Place:
            return call.made.get(tensor) or places.place_of(tensor)

        tensors = operands((*args, *kwargs.values()))
        if call.name not in _MAY_MIX and name not in _MAY_MIX:
            call.clashed |= _clashes(operator, args, tensors, place_of)
        # A function may make a tensor on its operand's device, which here is the CPU too.
        is_placed = not tensors or kwargs.get("device") is not None
        place = "unknown" if is_placed else places.common(list(map(place_of, tensors)))
        for tensor in operands((result,)):
            if not any(tensor is each for each in tensors):
                call.made.set(tensor, place)
        return result


def _is_unseen_factory(name: str) -> bool:
    """Whether this is `torch.FloatTensor(...)` or its kin, which no function mode hears."""
    if name not in ("lift_fresh", "empty") or not (sites := locate.current_sites()):
        return False
    return bool(re.search(r"Tensor\(", locate.source_line(sites[0].path, sites[0].line)))


def _clashes(
    operator: Any,
    args: tuple[Any, ...],
    tensors: list[Tensor],
    place_of: Callable[[Tensor], places.Place],
) -> bool:
    name, on_host = internals.name_of(operator), [t for t in tensors if place_of(t) == "host"]
    if not on_host or "gpu" not in map(place_of, tensors):
        return False
    if name in _INDEXING and on_host[0] is not args[0]:
        is_fill = all(index.dtype == torch.bool for index in operands(args[1:2]))
        values = [each for each in operands(args[2:3]) if place_of(each) == "host"]
        return any(each.dim() and not (is_fill and each.numel() == 1) for each in values)
    if name in _PACKED:  # Under inference mode these arrive whole, with their batch sizes.
        return any(tensor.is_floating_point() for tensor in on_host)
    is_written = internals.writes_operand(operator) and on_host[0] is args[0]
    return is_written or name in _TAKE_NO_SCALAR or any(tensor.dim() for tensor in on_host)


@contextmanager
def watched(inputs: Sequence[Tensor], held: Sequence[Tensor]) -> Iterator[Seen]:
    """Watches a call under the simulation. `held` are the tensors that the model holds."""
    functions = _Functions(inputs)

    def unplaced(tensor: Tensor) -> Tensor:
        with internals.without_modes():
            return tensor.clone() if places.place_of(tensor) == "host" else tensor

    def in_script(run: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Scripted code moves tensors unheard, and on the CPU gives back the very same one."""
        was_in_script, functions.is_in_script = functions.is_in_script, True
        try:
            return mapped(run(*args, **kwargs), unplaced)
        finally:
            functions.is_in_script = was_in_script

    with ExitStack() as stack:
        stack.enter_context(places.left_on_host(held))
        stack.enter_context(torchscript.calls_wrapped(in_script))
        stack.enter_context(functions)
        stack.enter_context(_Operators(functions))
        yield functions.seen

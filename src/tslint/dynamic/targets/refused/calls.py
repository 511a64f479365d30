"""The model's calls into torch, and the way back from a graph's node to the call that made it."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from traceback import walk_stack
from types import FunctionType
from typing import Any

from torch import Tensor, strided
from torch.distributions import Distribution
from torch.nn.utils.rnn import PackedSequence
from torch.overrides import TorchFunctionMode

from tslint import internals, locate
from tslint.core import nests
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs
from tslint.dynamic.runtime.labels import operator_name
from tslint.internals.frames import has_packed_input
from tslint.locate import Site

DISTRIBUTION = "Distribution"
"""Stands in `Call.inside` for the base class of distributions, which only checks values."""
_MARK = re.compile(r"<call (\d+)>")


class Operand:
    """What is kept of a tensor that a call was given. As a dataclass, it would be no leaf."""

    def __init__(self, tensor: Tensor) -> None:
        self.dtype, self.rank = tensor.dtype, tensor.dim()
        self.is_sparse = tensor.layout != strided


@dataclass(frozen=True, eq=False)
class Call:
    function: Any
    sites: tuple[Site, ...]
    """The user's frames, innermost first."""
    inside: tuple[str, ...]
    """Torch's own frames below those, outermost first, such as `TransformerDecoder.forward`."""
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] | None = None
    under_autocast: bool = False

    @classmethod
    def running(cls, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> "Call":
        with internals.without_modes():
            given, named = inputs.mapped((args, kwargs), Operand)
        sites = locate.current_sites()
        return cls(function, sites, _torch_frames(), given, named, internals.is_autocasting())

    @property
    def name(self) -> str:
        return operator_name(self.function)

    @property
    def place(self) -> tuple[object, ...]:
        """A key that is equal for one call in every layer that shares its code, in every export."""
        return self.name, self.sites[:1], self.inside

    def placed(self, fault: Fault) -> Fault:
        span, *callers = [site.expression for site in self.sites] or (fault.span, *fault.callers)
        return replace(fault, span=span, callers=tuple(callers))

    @property
    def operands(self) -> list[Operand]:
        return nests.leaves((self.args, self.kwargs), Operand)


def _torch_frames() -> tuple[str, ...]:
    frames = (frame for frame, _ in walk_stack(sys._getframe()))
    names = []
    for frame in takewhile(lambda each: not locate.is_user_file(each.f_code.co_filename), frames):
        name = frame.f_code.co_name
        if name == "forward" and "self" in frame.f_locals:
            bases = type(frame.f_locals["self"]).__mro__
            owner = next(base for base in bases if base.__module__.partition(".")[0] == "torch")
            name = f"{owner.__name__}.forward"
            if has_packed_input(frame):
                names.append(PackedSequence.__name__)
        if frame.f_globals.get("__name__") == Distribution.__module__:
            name = DISTRIBUTION
        if locate.is_torch_file(frame.f_code.co_filename):
            names.append(name)
    return tuple(reversed(names))


def _pass_on(function: Any, args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


def marked(number: int) -> Callable[[Any, Any, Any], Any]:
    """Makes a call from a frame that bears this number.

    Every exporter hands a node's stack on to the nodes that it becomes, as far as the file.
    `torch.export` keeps only the frames that are named `forward`.
    """
    code = _pass_on.__code__.replace(co_filename=f"<call {number}>", co_name="forward")
    return FunctionType(code, globals())


def mark_in(stack: str) -> int | None:
    return int(found[1]) if (found := _MARK.search(stack)) else None


def eager_calls(bench: Bench) -> list[Call]:
    """The calls into torch that the model makes on its first example."""
    calls: list[Call] = []

    class Noting(TorchFunctionMode):
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            calls.append(Call.running(func, args, kwargs or {}))
            return func(*args, **kwargs or {})

    bench.rerun(bench.example, Noting())
    return [call for call in calls if call.sites]

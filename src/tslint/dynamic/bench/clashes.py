"""Finds the line behind a call that eager mode cannot make on the real GPU."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tslint import locate
from tslint.catalogue.device import HARDCODED_DEVICE, REGISTER, TENSOR_WITHOUT_DEVICE
from tslint.core.finding import Related, Span
from tslint.core.rule import Rule
from tslint.dynamic.bench.model_state import ModelState
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs
from tslint.dynamic.runtime.labels import Labels, operator_name
from tslint.locate import Site


@dataclass(frozen=True)
class Clash:
    """An input on which eager mode raises, because of where a tensor is."""

    example: Example
    fault: Fault


class FirstCallClashes(Unchecked):
    def __init__(self, reason: str, clash: Clash) -> None:
        super().__init__(reason, f"{clash.fault.message}, so mend that, or use `--device cpu`")
        self.clash = clash


@dataclass(frozen=True)
class _Origin:
    """Why a tensor is not on the model's GPU."""

    rule: Rule
    message: str
    sites: tuple[Site, ...] = ()
    """Where it was made, if a call of the model made it."""
    help: str | None = None


_UNKNOWN = _Origin(
    HARDCODED_DEVICE,
    "this line fails when the model is on a GPU",
    help="keep to operations that work on the device of the input",
)


class _Origins(TorchFunctionMode):
    """Follows the tensors that are not on the GPU, up to the call that raises."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.culprit = _UNKNOWN
        self._gpu = torch.device("cuda", torch.cuda.current_device())
        self._origins: Labels[_Origin] = Labels()
        for tensor, holder in ModelState(model).held:
            name = f"`{holder[1]}`" if holder else "a tensor outside the model"
            message = f"{name} stays on {_named(tensor.device)} when the model moves"
            self._origins.set(tensor, _Origin(TENSOR_WITHOUT_DEVICE, message, help=REGISTER))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = inputs.operands((*args, *kwargs.values()))
        strays = sorted(filter(self._is_stray, operands), key=lambda tensor: not tensor.dim())
        origin = next(filter(None, map(self._origins.get, strays)), None)
        try:
            result = func(*args, **kwargs)
        except Exception:
            self.culprit = origin or (self._made_here(False) if strays else _UNKNOWN)
            raise
        is_named = operator_name(func) in ("to", "cpu", "cuda") or "device" in kwargs
        for tensor in filter(self._is_stray, inputs.operands((result,))):
            self._origins.set(tensor, origin or self._made_here(is_named))
        return result

    def _is_stray(self, tensor: Tensor) -> bool:
        return tensor.device != self._gpu

    @staticmethod
    def _made_here(is_named: bool) -> _Origin:
        rule, message = TENSOR_WITHOUT_DEVICE, "a tensor here is always on the CPU"
        if is_named:
            rule, message = HARDCODED_DEVICE, "the device named here is not the model's"
        return _Origin(rule, message, locate.current_sites())


def _named(device: torch.device) -> str:
    return "the CPU" if device.type == "cpu" else str(device)


def clash_of(
    example: Example, error: Exception, model: Any, call: Callable[[], object], home: Span
) -> Clash:
    """Repeats the `call` that raised `error`, to see where its stray tensor came from."""
    origins = _Origins(model)
    with suppress(Exception), origins:
        call()
    origin, crash = origins.culprit, locate.error_sites(error)
    span, *callers = [site.expression for site in origin.sites or crash] or [home]
    elsewhere = [site.expression for site in crash[:1] if site.expression != span]
    fault = Fault(
        origin.rule.code,
        span,
        origin.message,
        f"on the GPU, eager mode raises {raised.summary(error)}",
        inputs.describe(example),
        related=tuple(Related(each, "meets the model's tensors here") for each in elsewhere),
        help=origin.help,
        callers=tuple(callers),
        mixes_devices=True,
    )
    return Clash(example, fault)

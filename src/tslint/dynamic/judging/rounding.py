"""How far eager mode's own rounding takes it from float64.

Each operator runs a second time in float64, beside the real one. The model sees only its own
tensors, so dtypes, branches, indices and random numbers stay as they were, and an operator with no
float64 kernel costs only its own share of the answer.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tslint import internals, locate
from tslint.core import nests
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import ties
from tslint.dynamic.records.artifact import Decision
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import compare
from tslint.dynamic.runtime.inputs import operands
from tslint.internals.tensors import storage_of
from tslint.locate import Site

_JITTER = {torch.float64: 2.0, torch.float32: 2.0, torch.float16: 0.3, torch.bfloat16: 0.3}
"""The random error put on each operand, in epsilons. 16-bit kernels add up in float32."""
_FILLER = 1e30
"""The magnitude above which a number stands for infinity, as in a mask."""


@dataclass(frozen=True)
class Overflow:
    sites: tuple[Site, ...]
    dtype: torch.dtype
    largest: float


@dataclass(frozen=True)
class Rerun:
    outputs: list[Tensor]
    precise: list[Tensor]
    """The same outputs in float64."""
    overflows: list[Overflow]
    ties: list[ties.Tie]

    @property
    def errors(self) -> list[Tensor]:
        return list(map(_error, self.outputs, self.precise))


def rerun(
    bench: Bench, example: Example, decisions: Sequence[Decision] = (), **options: Any
) -> Rerun | None:
    """An eager call of the model in its first state, with float64 beside it: see `shadowed`."""
    with bench.afresh():
        call = partial(bench.call, bench.model, example)
        return shadowed(call, bench.settings.seed, decisions, **options)


def shadowed(
    call: Callable[[], Any],
    seed: int,
    decisions: Sequence[Decision] = (),
    *,
    jitter: bool = False,
    widened: Collection[Site] = (),
) -> Rerun | None:
    """Makes a call with float64 beside it, following these decisions at near-ties.

    With `jitter` each operand is rounded at random, as eager mode may be exact by luck. A value
    that overflows is infinite in float64 too, except at the `widened` sites. Gives None if the
    call cannot be watched.
    """
    shadow = _Shadow(seed, jitter, widened)
    following = ties.Following(decisions, lambda tensor: _error(tensor, shadow.precise(tensor)))
    with suppress(Exception):
        with shadow, following if decisions else nullcontext():
            output = call()
        precise = compare.leaves(list(map(shadow.precise, compare.tensors_within(output))))
        overflows = list(shadow.overflows.values())
        return Rerun(compare.leaves(output), precise, overflows, following.ties)
    return None


def _error(tensor: Tensor, precise: Tensor) -> Tensor:
    if not tensor.is_floating_point():
        return torch.zeros(0)
    return (tensor.double() - precise).abs().nan_to_num(0.0, 0.0)


def _is_shadowed(value: object) -> bool:
    return (
        isinstance(value, Tensor)
        and value.dtype in _JITTER
        and value.layout == torch.strided
        and not value.is_nested
    )


class _Shadow(internals.DispatchMode):
    """Runs each operator in float64 too. Residuals are kept by storage, so views just work."""

    def __init__(self, seed: int, jitter: bool, widened: Collection[Site]) -> None:
        super().__init__()
        self.overflows: dict[tuple[Site, ...], Overflow] = {}
        self._widened = widened
        self._generator = torch.Generator().manual_seed(seed) if jitter else None
        self._residuals: dict[Any, dict[torch.dtype, Tensor]] = {}

    def precise(self, tensor: Tensor) -> Tensor:
        if not _is_shadowed(tensor):
            return tensor
        value = tensor.detach().to(torch.float64, copy=True)
        if (residual := self._residual(tensor)) is None:
            return value
        # Where the real one has overflowed, the residual is the whole value.
        return torch.where(value.isfinite(), value + residual, residual)

    def operate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if operator.is_view or torch.Tag.inplace_view in operator.tags:
            return operator(*args, **kwargs)
        given = list(filter(_is_shadowed, operands((*args, *kwargs.values()))))
        twins = (
            self._twins(operator, args, kwargs) if given and _is_smooth(operator, kwargs) else []
        )
        inherits = bool(self._widened) and any(
            (self.precise(each).isfinite() & ~each.isfinite()).any() for each in given
        )
        result = operator(*args, **kwargs)
        for number, tensor in enumerate(operands((result,))):
            if _is_shadowed(tensor):
                fits = number < len(twins) and twins[number].shape == tensor.shape
                self._keep(tensor, (twins[number] if fits else tensor).double(), inherits)
        return result

    def _twins(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Tensor]:
        """An operator's results in float64, or in its own dtype if it has no float64 kernel."""
        for wide in (True, False):
            with suppress(Exception):
                given, named = nests.mapped((args, kwargs), partial(self._operand, wide=wide))
                return operands((operator(*given, **named),))
        return []

    def _operand(self, value: Any, wide: bool) -> Any:
        if isinstance(value, torch.dtype):
            return torch.float64 if wide and value in _JITTER else value
        if not _is_shadowed(value):
            return value.clone() if isinstance(value, Tensor) else value  # It may be written to.
        precise = self.precise(value)
        if self._generator is not None:
            noise = torch.randn(value.shape, generator=self._generator).to(precise)
            noise *= _JITTER[value.dtype] * torch.finfo(value.dtype).eps
            precise = torch.where(precise.abs() < _FILLER, precise + precise * noise, precise)
        return precise if wide else precise.to(value.dtype)

    def _keep(self, tensor: Tensor, precise: Tensor, inherits: bool) -> None:
        value = tensor.double()
        finite = value.isfinite()
        residual = precise - value
        if not finite.all():
            kept = inherits or self._is_widened(tensor, precise)
            residual = torch.where(finite, residual, precise if kept else value)
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        self._residuals = {key: each for key, each in self._residuals.items() if not key.expired()}
        held = self._residuals.setdefault(storage_of(tensor), {})
        if tensor.dtype not in held or len(held[tensor.dtype]) < size:
            whole = tensor.detach().as_strided((size,), (1,), 0).double()
            held[tensor.dtype] = torch.where(whole.isfinite(), 0.0, whole)
        with suppress(RuntimeError):  # Its elements overlap.
            held[tensor.dtype].as_strided(*_layout(tensor)).copy_(residual)

    def _is_widened(self, tensor: Tensor, precise: Tensor) -> bool:
        """Whether the tensor overflowed at a line to widen. Notes each overflow but a mask's."""
        sizes = precise.abs()[tensor.isinf() & precise.isfinite()]
        if not sizes.numel() or float(sizes.max()) < torch.finfo(tensor.dtype).max / 2:
            return False
        if sites := locate.current_sites():
            self.overflows.setdefault(sites[:1], Overflow(sites, tensor.dtype, float(sizes.max())))
        return bool(sites) and sites[0] in self._widened

    def _residual(self, tensor: Tensor) -> Tensor | None:
        held = self._residuals.get(storage_of(tensor), {}).get(tensor.dtype)
        return None if held is None else held.as_strided(*_layout(tensor))


def _layout(tensor: Tensor) -> tuple[Any, Any, Any]:
    return tensor.shape, tensor.stride(), tensor.storage_offset()


def _is_smooth(operator: Any, kwargs: dict[str, Any]) -> bool:
    """Whether a small change of the operator's operands makes a small change of its result."""
    name = internals.name_of(operator)
    is_random = torch.Tag.nondeterministic_seeded in operator.tags
    if is_random and not any(word in name for word in ("attention", "rnn")):
        return False
    return not ("empty" in name or ties.is_step(name) or kwargs.get("rounding_mode"))

"""Near-ties: where rounding decides an order, a maximum or a threshold, and all that follows it.

Eager mode is run again with the file's own choice wherever that choice rests on values within
rounding of its own. Everything after the choice is then compared as strictly as ever.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tslint import internals, locate
from tslint.dynamic.records.artifact import Decision
from tslint.dynamic.runtime import compare, inputs, pieces
from tslint.dynamic.runtime.inputs import operands
from tslint.locate import Site

_STEPS = frozenset({"round", "floor", "ceil", "trunc", "sign", "frac", "remainder", "fmod"})
_ORDERS = frozenset({"topk", "sort"})
_CHOICES = frozenset(
    {
        *("argmax", "argmin", "max", "min", "kthvalue", "median", "nms"),
        *("max_pool2d_with_indices", "max_pool3d_with_indices"),
        *("gt", "ge", "lt", "le", "eq", "ne", "nonzero", "bucketize", "searchsorted"),
    }
)
_SHAKE = 8
"""The noise that decides near-ties at random, in epsilons at the operand's scale."""
_SHAKEN_RUNS = 6


@dataclass(frozen=True)
class Tie:
    """A call whose result rounding decided."""

    operator: str
    sites: tuple[Site, ...]


def is_step(name: str) -> bool:
    """Whether an operator's floating-point result jumps, as that of `round` does."""
    return name in _STEPS or name == "floor_divide" or "quantize" in name


def _decides(name: str, kwargs: dict[str, Any]) -> bool:
    if name == "_to_copy":
        dtype = kwargs.get("dtype")
        return dtype is not None and not (dtype.is_floating_point or dtype.is_complex)
    return is_step(name) or name in _ORDERS or name in _CHOICES


def _with_operands(
    operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any], others: Sequence[Tensor]
) -> Any:
    supply = iter(others)
    given = inputs.mapped(args, lambda _: next(supply))
    if internals.writes_operand(operator):
        given = (args[0].copy_(given[0]), *given[1:])
    return operator(*given, **kwargs)


class Following(internals.DispatchMode):
    """Makes eager mode follow a file's decisions at near-ties, within the error from `error_of`."""

    def __init__(
        self, decisions: Sequence[Decision], error_of: Callable[[Tensor], Tensor] | None = None
    ) -> None:
        super().__init__()
        self.ties: list[Tie] = []
        self._decisions, self._error_of = decisions, error_of

    def operate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, own = internals.name_of(operator), operands(args)
        is_exact = name not in _ORDERS and not any(each.is_floating_point() for each in own)
        if is_exact or not _decides(name, kwargs):
            return operator(*args, **kwargs)
        with internals.without_dispatch_modes():
            near = sorted(self._near(own), key=lambda found: found[0])
            if near:
                usual = _with_operands(operator, inputs.mapped(args, torch.clone), kwargs, own)
        if not near:
            return operator(*args, **kwargs)
        theirs = near[0][1]
        result = _with_operands(operator, args, kwargs, theirs)
        with internals.without_dispatch_modes():
            if name in _ORDERS and not kwargs.get("stable"):
                axis = internals.named_arguments(operator, args, kwargs)["dim"]
                orders = (order for *_, order in near if order is not None)
                valid = (each for each in orders if _is_order(each, theirs[0], axis, *result))
                result[1].copy_(next(valid, result[1]).reshape(result[1].shape))
            before, after = operands((usual,))[-1], operands((result,))[-1]
            is_discrete = is_step(name) or not after.is_floating_point()
            if is_discrete and compare.difference([before], [after]):
                self.ties.append(Tie(name, locate.current_sites()))
        return result

    def _near(self, own: list[Tensor]) -> Iterator[tuple[float, list[Tensor], Tensor | None]]:
        """The decisions that the file made on these very operands, each with its distance."""
        sizes = [each.numel() for each in own]
        for decision in self._decisions:
            if not all(sizes) or [each.numel() for each in decision.operands[: len(own)]] != sizes:
                continue
            pairs = list(zip(own, decision.operands, strict=False))
            if any(one.is_floating_point() != other.is_floating_point() for one, other in pairs):
                continue
            theirs = [other.reshape(one.shape).to(one) for one, other in pairs]
            errors = list(map(self._error_of, own)) if self._error_of else None
            if not compare.difference(own, theirs, errors=errors):
                yield compare.distance(own, theirs), theirs, decision.order


def _is_order(order: Tensor, scores: Tensor, axis: int, values: Tensor, indices: Tensor) -> bool:
    """Whether `order` picks these values, each from its own place. Equal ones have no set order."""
    if order.numel() != indices.numel() or not order.numel() or not scores.dim():
        return False
    order = order.reshape(indices.shape).to(indices)
    if order.min() < 0 or order.max() >= scores.shape[axis]:
        return False
    is_distinct = bool(order.sort(axis).values.diff(dim=axis).all())
    return is_distinct and torch.equal(scores.gather(axis, order), values)


def shaken(rerun: Callable[[Any], list[Tensor] | None], seed: int) -> Iterator[list[Tensor]]:
    """Results with near-ties decided at random, for a runtime that hides its decisions."""
    for run in range(_SHAKEN_RUNS):
        mode = _Shaking(seed + run // 2, sign=(-1) ** run)
        if (result := rerun(mode)) is None:
            continue
        if not mode.has_decided:
            return
        yield result


class _Shaking(internals.DispatchMode):
    def __init__(self, seed: int, sign: int) -> None:
        super().__init__()
        self.has_decided = False
        self._generator, self._sign = torch.Generator().manual_seed(seed), sign

    def operate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not _decides(internals.name_of(operator), kwargs):
            return operator(*args, **kwargs)
        return _with_operands(operator, args, kwargs, list(map(self._shaken, operands(args))))

    def _shaken(self, tensor: Tensor) -> Tensor:
        if not tensor.is_floating_point():
            return tensor
        self.has_decided = True
        reach = self._sign * _SHAKE * torch.finfo(tensor.dtype).eps * pieces.scale_of(tensor)
        noise = reach * torch.randn(tensor.shape, generator=self._generator).to(tensor)
        # Whole numbers are counts, masks and indices, on which all runtimes agree.
        return torch.where(tensor == tensor.round(), tensor, tensor + noise)

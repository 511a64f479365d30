"""Thresholds that nothing passes, as in an untrained detector, and weights that let some pass."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from tslint import internals, locate
from tslint.core.finding import Span
from tslint.dynamic.runtime.inputs import operands
from tslint.dynamic.runtime.labels import Labels, operator_name

Weights = frozenset[nn.Parameter]
Call = Callable[[], object]

_THRESHOLDS = frozenset({"gt", "ge", "lt", "le", "greater", "less", "greater_equal", "less_equal"})
_SELECTIONS = frozenset({"getitem", "nonzero", "argwhere", "masked_select", "where"})
_DOUBLINGS = 10
_SHIFTS = (4.0, -4.0, 32.0, -32.0)


class Selections(TorchFunctionMode):
    """Watches one call for masks that compare scores with a threshold and then select."""

    def __init__(self) -> None:
        super().__init__()
        self._layers: Labels[Weights] = Labels()
        """The weights of the last layers that a tensor came through."""
        self._is_threshold: Labels[bool] = Labels()
        self._kept: dict[Span, bool] = {}
        self._deciding: dict[Span, Weights] = {}

    @classmethod
    def of(cls, call: Call) -> "Selections":
        selections = cls()
        with selections, suppress(Exception):  # Many models fail on an empty selection.
            call()
        return selections

    def __bool__(self) -> bool:
        return bool(self._kept)

    @property
    def empty(self) -> dict[Span, Weights]:
        """The lines at which nothing was ever kept, with the weights that decide that."""
        return {span: self._deciding[span] for span, kept in self._kept.items() if not kept}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not (made := operands((result,))):
            return result
        name, given = operator_name(func).strip("_"), operands((*args, *(kwargs or {}).values()))
        masks = [tensor for tensor in given if self._is_threshold.get(tensor)]
        if masks and name in _SELECTIONS and (name != "where" or len(args) == 1):
            self._note([mask for mask in masks if name != "getitem" or mask is not args[0]])
        layers = frozenset(tensor for tensor in given if isinstance(tensor, nn.Parameter))
        layers = layers or layers.union(*(self._layers.get(tensor) or () for tensor in given))
        compares = name in _THRESHOLDS and any(tensor.is_floating_point() for tensor in given)
        for tensor in made:
            self._layers.set(tensor, layers)
            if tensor.dtype == torch.bool and (compares or masks):
                self._is_threshold.set(tensor, True)
        return result

    def _note(self, masks: list[Tensor]) -> None:
        frame = next(locate.user_frames(sys._getframe()), None)
        for mask in masks:
            if frame and mask.numel():
                span = locate.span_at(frame.f_code.co_filename, frame.f_lineno)
                self._kept[span] = self._kept.get(span, False) or bool(mask.any())
                earlier = self._deciding.get(span, frozenset())
                self._deciding[span] = earlier | (self._layers.get(mask) or frozenset())


def open_thresholds(model: nn.Module, call: Call) -> bool:
    """Change the layers that give the scores until each selection keeps something."""
    opened, failed = False, set[Span]()
    while empty := {s: w for s, w in Selections.of(call).empty.items() if w and s not in failed}:
        span, weights = next(iter(empty.items()))
        failed.add(span)  # So that two selections cannot take turns for ever.
        opened |= _opened(span, weights, call)
    return opened


def _opened(span: Span, weights: Weights, call: Call) -> bool:
    saved = {each: each.detach().clone() for each in weights if each.is_floating_point()}
    passed = False
    for scale, bias in _changes():
        _set(saved, scale, bias)
        if span not in Selections.of(call).empty:
            if passed or bias:  # One step more, so that other inputs pass too.
                return True
            passed = True
    _set(saved, 1.0, None)
    return False


def _changes() -> Iterator[tuple[float, float]]:
    """Scales and biases that should carry scores past a threshold that a prior holds them under."""
    yield from ((2.0**step, 0.0) for step in range(_DOUBLINGS))
    yield from ((1.0, shift) for shift in _SHIFTS)


def _set(saved: dict[nn.Parameter, Tensor], scale: float, bias: float | None) -> None:
    with internals.without_modes(), torch.no_grad():
        for weight, first in saved.items():
            if weight.dim() > 1 or bias is None:
                weight.copy_(first * scale)
            elif bool((first > 0).all()):  # The scale of a norm.
                weight.copy_(first * scale + bias)
            else:
                weight.fill_(bias)

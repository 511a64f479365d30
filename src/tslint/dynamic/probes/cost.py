"""The work and memory that a comparison takes at some sizes, foreseen from smaller ones."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from tslint.dynamic.probes.dims import DimSizes, Shapes, reshaped

Reading = Mapping[str, float]
"""What a call cost: its `work`, and the bytes of what it `passed` and of each operator's result."""

_COST_OF_AN_ELEMENT = 30
"""The cost of one output element, in multiplications, for an operator bound by memory."""
_COST_OF_A_CALL = 3e5
"""The cost of calling an operator from Python while it is watched."""
_PRODUCTS = frozenset({"matmul", "__matmul__", "bmm", "mm"})
_COPIES = 3
"""Copies of a tensor that are held at once: eager mode's, the runtime's, and one in passing."""
_BYTES_OF_AN_ELEMENT = 4
_STEEPEST = 3
"""The highest power of the input's size that a cost is expected to follow."""
_NEAR = 8
"""A trend is trusted up to this many times the size at which it was measured."""


@dataclass(frozen=True)
class Cost:
    work: float
    """In multiplications. Unlike a clock, they give the same plan on every run."""
    memory: float
    """In bytes, beyond the model and the file."""

    @classmethod
    def of(cls, reading: Reading, times: float = 1.0) -> "Cost":
        activations = (n for name, n in reading.items() if name not in ("work", "passed"))
        memory = _COPIES * max(reading.get("passed", 0), max(activations, default=0))
        return cls(times * reading.get("work", 0), times * memory)

    def is_within(self, budget: "Cost", share: float = 1.0) -> bool:
        return self.work <= share * budget.work and self.memory <= share * budget.memory


class Meter(TorchFunctionMode):
    """Takes the reading of a call, roughly."""

    def __init__(self) -> None:
        super().__init__()
        self.reading: dict[str, float] = {"work": 0.0}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        output = result[0] if isinstance(result, tuple) and result else result
        if isinstance(output, Tensor) and not output.is_nested:
            name = getattr(func, "__name__", "")
            given = (*args, *(kwargs or {}).values())
            if not (given and isinstance(given[0], nn.Parameter)):
                self._note(name, output.numel(), output, _fan_in(name, given))
            if scores := _scores(name, given):
                self._note("scores", scores, output, 2 * output.shape[-1])
        return result

    def _note(self, name: str, elements: int, like: Tensor, fan_in: int) -> None:
        self.reading[name] = max(self.reading.get(name, 0), elements * like.element_size())
        self.reading["work"] += _COST_OF_A_CALL + elements * max(fan_in, _COST_OF_AN_ELEMENT)


def _fan_in(name: str, given: tuple[Any, ...]) -> int:
    """The multiplications behind each element of an operator's result."""
    if name in _PRODUCTS or name == "addmm":
        return int(math.prod(given[name == "addmm"].shape[-1:]))
    weights = (each for each in given[1:] if isinstance(each, nn.Parameter) and each.dim() > 1)
    return 0 if "embedding" in name else sum(math.prod(each.shape[1:]) for each in weights)


def _scores(name: str, given: tuple[Any, ...]) -> int:
    """The scores of a fused attention. Torch may never hold them all, but other runtimes do."""
    if not ("attention" in name or "transformer" in name):
        return 0
    tensors = [each for each in given if isinstance(each, Tensor)]
    if len(tensors) < 2 or any(each.is_nested for each in tensors) or tensors[0].dim() < 2:
        return 0
    queries = math.prod(tensors[0].shape[:-1])
    if name == "scaled_dot_product_attention":
        return queries * tensors[1].shape[-2]
    _, heads, *_ = (*(each for each in given if type(each) is int), 1, 1)
    return int(queries * heads * max(tensors[0].shape[:-1]))


@dataclass
class Forecast:
    base: Shapes
    measure: Callable[[Shapes], Reading | None]
    """Makes a call at these shapes. Gives None if the model refuses them."""
    _readings: dict[Shapes, Reading | None] = field(default_factory=dict)

    @property
    def of_example(self) -> Cost:
        return self.at(self.base)

    def at(self, shapes: Shapes) -> Cost:
        """The measured cost of a call."""
        return Cost.of(self._reading(shapes) or {})

    def is_within(self, sizes: DimSizes, budget: Cost) -> bool:
        """Whether these sizes fit the budget, by the trend of a few calls on the way to them."""
        goal = reshaped(self.base, sizes)
        growth = ratio(self.base, goal)
        lower, before = self.base, self._reading(self.base) or {}
        foreseen = Cost.of(before, growth)
        if Cost.of(before, max(growth, 1) ** _STEEPEST).is_within(budget):
            return True
        for upper in self._on_the_way(sizes):
            # A model that refuses each size on the way gives no trend to stop at.
            if _BYTES_OF_AN_ELEMENT * sum(map(math.prod, upper)) > budget.memory:
                return False
            if ratio(lower, upper) <= 1 or (after := self._reading(upper)) is None:
                continue
            left = ratio(upper, goal)
            foreseen = _extrapolated(before, after, ratio(lower, upper), left)
            is_near = left <= _NEAR or (left <= _NEAR**2 and foreseen.is_within(budget, 1 / _NEAR))
            if is_near or not Cost.of(after, _NEAR).is_within(budget):
                break
            if Cost.of(after, left**_STEEPEST).is_within(budget):
                return True
            if not foreseen.is_within(budget, _NEAR):
                return False
            lower, before = upper, after
        return foreseen.is_within(budget)

    def _on_the_way(self, sizes: DimSizes) -> Iterator[Shapes]:
        """Shapes between the example's and these, at doublings, so that forecasts share them."""
        doublings = {d: math.log2(n / max(d.size, 1)) for d, n in sizes.items() if n > d.size}
        shrunk = {d: n for d, n in sizes.items() if n < d.size and (d.is_batch or d.size > _NEAR)}
        most = max(doublings.values(), default=0)
        stride = 1 if len(doublings) > 1 or most < 4 else 2
        for step in range(stride, math.ceil(most), stride):
            factors = {dim: 2 ** round(step * own / most) for dim, own in doublings.items()}
            grown = {d: min(sizes[d], d.nearest(max(d.size, 1) * n)) for d, n in factors.items()}
            yield reshaped(self.base, shrunk | grown)

    def _reading(self, shapes: Shapes) -> Reading | None:
        if shapes not in self._readings:
            self._readings[shapes] = self.measure(shapes)
        return self._readings[shapes]


def _extrapolated(before: Reading, after: Reading, step: float, left: float) -> Cost:
    """The cost after a further growth of `left`, if each part keeps to its power over `step`."""

    def grown(name: str, count: float) -> float:
        power = math.log(count / (before.get(name) or count / step), step)
        return count * math.pow(left, min(max(power, 0), _STEEPEST))

    return Cost.of({name: grown(name, count) for name, count in after.items() if count})


def ratio(before: Shapes, after: Shapes) -> float:
    """How many times as large the input that grows most becomes."""
    pairs = zip(before, after, strict=True)
    return max((math.prod(new) / max(math.prod(old), 1) for old, new in pairs), default=1)

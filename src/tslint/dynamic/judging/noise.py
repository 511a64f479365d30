"""Eager mode's random numbers, in a form that a file with a generator of its own can be given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice, product
from typing import Any

import torch
from torch import Tensor

from tslint import internals
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.artifact import NoiseKind
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import seeds

_MOST_PAIRINGS = 12
_MARGIN = 0.02
"""How far a number is kept from the ends of its interval, where rounding would decide."""


@dataclass
class Draws:
    """What one call drew, as standard normal numbers and as uniform ones from 0 to 1."""

    numbers: dict[NoiseKind, list[Tensor]] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    """The random operators whose draws cannot be expressed as either kind."""
    mirrored: dict[Tensor, Tensor] = field(default_factory=dict)
    """`1 - u` for each exponential draw, which is exported as `-log(u)` or as `-log(1 - u)`."""

    def pairings(self, kinds: Sequence[NoiseKind]) -> Iterator[list[Tensor]]:
        """The ways to give a file's random nodes these draws. Exporters drop unused draws."""
        distinct = list(dict.fromkeys(kinds))
        options = (islice(self._choices(k, kinds.count(k)), _MOST_PAIRINGS) for k in distinct)
        for chosen in islice(product(*options), _MOST_PAIRINGS):
            supplies = dict(zip(distinct, map(iter, chosen), strict=True))
            pairing = [next(supplies[kind]) for kind in kinds]
            yield pairing
            if not self.mirrored.keys().isdisjoint(pairing):
                yield [self.mirrored.get(numbers, numbers) for numbers in pairing]

    def _choices(self, kind: NoiseKind, count: int) -> Iterator[tuple[Tensor, ...]]:
        drawn = self.numbers.get(kind, [])
        spare = torch.linspace(0.05, 0.95, 7, dtype=torch.float64)
        return combinations([*drawn, *[spare] * (count - len(drawn))], count)


def drawn(bench: Bench, example: Example) -> Draws:
    """What an eager call draws, up to where it returns or raises."""
    bench.rerun(example, mode := _Drawing(bench.settings.seed))
    return mode.draws


def realignments(
    bench: Bench, example: Example, run: Callable[[], object]
) -> Iterator["Reseeding"]:
    """Modes that skip the draws that a file has dropped, for a file that torch itself runs."""
    with Reseeding() as theirs:
        run()
    bench.rerun(example, own := Reseeding())
    if len(theirs.states) < len(own.states):
        yield from map(
            Reseeding, islice(combinations(own.states, len(theirs.states)), _MOST_PAIRINGS)
        )


class Reseeding(internals.DispatchMode):
    """Notes the state of torch's generator before each draw, or sets it to those given."""

    def __init__(self, states: Sequence[seeds.TorchState] = ()) -> None:
        super().__init__()
        self.states: list[seeds.TorchState] = []
        self._given = states

    def operate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if torch.Tag.nondeterministic_seeded not in operator.tags:
            return operator(*args, **kwargs)
        if len(self.states) < len(self._given):
            seeds.set_torch_state(self._given[len(self.states)])
        before = seeds.torch_state()
        result = operator(*args, **kwargs)
        if seeds.torch_state() != before:
            self.states.append(before)
        return result


def with_other_seeds(bench: Bench, example: Example, count: int) -> Iterator[list[Tensor]]:
    for seed in range(bench.settings.seed + 1, bench.settings.seed + 1 + count):
        if (result := bench.rerun(example, torch_seed=seed)) is not None:
            yield result


class _Drawing(internals.DispatchMode):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self.draws = Draws()
        self._generator = torch.Generator().manual_seed(seed)

    def operate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if torch.Tag.nondeterministic_seeded not in operator.tags:
            return operator(*args, **kwargs)
        name, before = internals.name_of(operator), seeds.torch_state()
        result = operator(*args, **kwargs)
        given = internals.named_arguments(operator, args, kwargs)
        given = {key: _wide(value) for key, value in given.items()}
        if name == "native_dropout":
            name, value, given = "bernoulli", result[1], {"p": 1 - given["p"]}
        else:
            value = result
        if name in _INVERSES and not value.is_complex():
            kind, inverse = _INVERSES[name]
            share = torch.rand(value.shape, generator=self._generator, dtype=torch.float64)
            numbers = inverse(_wide(value), given, _MARGIN + (1 - 2 * _MARGIN) * share)
            self.draws.numbers.setdefault(kind, []).append(numbers := numbers.flatten())
            if name == "exponential":
                self.draws.mirrored[numbers] = 1 - numbers
        elif seeds.torch_state() != before:
            self.draws.unknown.append(name)
        return result


def _wide(value: Any) -> Any:
    return value.to("cpu", torch.float64, copy=True) if isinstance(value, Tensor) else value


# From what an operator returned, and its arguments, to the numbers that would have given it. Where
# a whole interval of them would, `share` says which.


def _normal(value: Tensor, given: dict[str, Any], share: Tensor) -> Tensor:
    numbers: Tensor = (value - given.get("mean", 0.0)) / given.get("std", 1.0)
    return torch.where(numbers.isfinite(), numbers, share)


def _uniform(value: Tensor, given: dict[str, Any], share: Tensor) -> Tensor:
    low, high = given.get("from", 0.0), given.get("to", 1.0)
    return share if low == high else (value - low) / (high - low)


def _integer(value: Tensor, given: dict[str, Any], share: Tensor) -> Tensor:
    low = given.get("low", 0)
    numbers: Tensor = (value - low + share) / (given["high"] - low)
    return numbers


def _exponential(value: Tensor, given: dict[str, Any], share: Tensor) -> Tensor:
    numbers: Tensor = (-given["lambd"] * value).exp()
    return numbers


def _bernoulli(value: Tensor, given: dict[str, Any], share: Tensor) -> Tensor:
    chance = given["p"] if "p" in given else given["self"]
    return torch.where(value > 0, chance * share, chance + (1 - chance) * share)


def _category(value: Tensor, given: dict[str, Any], share: Tensor) -> Tensor:
    chances, picks = given["self"] / given["self"].sum(-1, keepdim=True), value.long()
    numbers: Tensor = chances.cumsum(-1).gather(-1, picks) - share * chances.gather(-1, picks)
    return numbers


_INVERSES: dict[str, tuple[NoiseKind, Callable[[Tensor, dict[str, Any], Tensor], Tensor]]] = {
    **dict.fromkeys(("randn", "randn_like", "normal"), ("normal", _normal)),
    **dict.fromkeys(("rand", "rand_like", "uniform"), ("uniform", _uniform)),
    **dict.fromkeys(("randint", "randint_like"), ("uniform", _integer)),
    "exponential": ("uniform", _exponential),
    "bernoulli": ("uniform", _bernoulli),
    "multinomial": ("uniform", _category),
}

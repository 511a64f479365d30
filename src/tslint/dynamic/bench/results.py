"""Eager mode's results. Large ones are dropped, and computed again if they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from tslint.dynamic.bench.validity import Flaw, flaws
from tslint.dynamic.probes.dims import Shapes
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime.inputs import bytes_of
from tslint.dynamic.sandbox import memory

_MOST_BYTES = 96 * 2**20
"""The room for results besides the latest."""


@dataclass(frozen=True)
class Summary:
    shapes: Shapes
    flaws: frozenset[Flaw]

    @property
    def has_numbers(self) -> bool:
        """Whether any output holds a finite value."""
        blank = {index for index, _, is_whole in self.flaws if is_whole}
        return any(0 not in shape and n not in blank for n, shape in enumerate(self.shapes))


class Results:
    def __init__(self, compute: Callable[[Example], list[Tensor] | Exception]) -> None:
        self._compute = compute
        self._summaries: dict[Example, Summary | Exception] = {}
        self._outputs: dict[Example, list[Tensor]] = {}

    def outputs(self, example: Example) -> list[Tensor]:
        """Raises what eager mode raises."""
        if isinstance(known := self._summaries.get(example), Exception):
            raise known
        if example not in self._outputs:
            self._make_room()
            if isinstance(result := self._compute(example), Exception):
                self._summaries[example] = result
                raise result
            self.keep(example, result)
        return self._outputs[example]

    def summary(self, example: Example) -> Summary:
        """Raises what eager mode raises."""
        if example not in self._summaries:
            self.outputs(example)
        if isinstance(known := self._summaries[example], Exception):
            raise known
        return known

    def keep(self, example: Example, outputs: list[Tensor]) -> None:
        shapes = tuple(tuple(each.shape) for each in outputs)
        self._summaries[example] = Summary(shapes, frozenset(flaws(outputs)))
        self._outputs[example] = outputs

    def clear(self) -> None:
        self._summaries.clear()
        self._outputs.clear()

    def _make_room(self) -> None:
        sizes = {each: sum(map(bytes_of, outputs)) for each, outputs in self._outputs.items()}
        while sum(sizes.values()) > _MOST_BYTES:
            largest = max(sizes, key=sizes.__getitem__)
            del sizes[largest], self._outputs[largest]
        memory.release()

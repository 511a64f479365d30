"""What one made-up input may cost. The more it can show, the more it is allowed."""

from dataclasses import dataclass

from tslint.dynamic.probes.cost import Cost
from tslint.dynamic.sandbox import memory

_MIB = 2**20
ALWAYS_AFFORDABLE = 4.5
"""An input may be this many times as large as the example, whatever that costs."""
_AIMED_GROWTH = 20
_END_WORK = 3e9
_CORNER_WORK = 4e8
"""Multiplications for each second of `--timeout`. A core does some tens of billions a second."""
_MOST_MEMORY = 16_384 * _MIB


@dataclass(frozen=True)
class Budgets:
    usual: Cost
    aimed: Cost
    """For an input aimed at a threshold in the model's code."""
    corner: Cost
    """For two declared dimensions that are large together, and the limit of a model's table."""
    end: Cost
    """For the declared end of a range, which the verdict cannot do without."""

    @classmethod
    def of(cls, example: Cost, timeout: float) -> "Budgets":
        def at_least(work: float, size: float) -> Cost:
            least = ALWAYS_AFFORDABLE
            return Cost(max(work, least * example.work), max(size, least * example.memory))

        aimed = at_least(max(6e10, _AIMED_GROWTH * example.work), 768 * _MIB)
        free = min(memory.budget() / 2, _MOST_MEMORY)
        return cls(
            usual=at_least(6e9, 256 * _MIB),
            aimed=aimed,
            corner=at_least(max(_CORNER_WORK * timeout, aimed.work), aimed.memory),
            end=at_least(max(_END_WORK * timeout, aimed.work), max(free, aimed.memory)),
        )

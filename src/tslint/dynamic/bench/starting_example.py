"""Moves the exported example to sizes at which it is a valid input."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from torch import Tensor

from tslint.dynamic.bench.validity import has_nan, may_overflow
from tslint.dynamic.probes.planner import ProbePlanner
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.runtime.inputs import describe

Eager = Callable[[Example], list[Tensor]]

_GROWTH = (2, 4, 8, 16)


@dataclass(frozen=True)
class Move:
    examples: tuple[Example, ...]
    remark: str


def better(subject: Subject, planner: ProbePlanner, eager: Eager) -> Move | None:
    """A valid example to export. None where the first will do, or nothing better was found."""
    return _into_bounds(subject, planner) or _out_of_nan(subject, planner, eager)


def _into_bounds(subject: Subject, planner: ProbePlanner) -> Move | None:
    if not subject.bounds:
        return None
    dims = (*planner.dims, *planner.pinned)
    outside = {dim: dim.allowed_size for dim in dims if dim.allowed_size != dim.size}
    if not outside:
        return None
    dim = next(iter(outside))
    if not subject.guessed:
        raise Unchecked(
            f"its example has {dim.label}={dim.size}, which its `dims` (`--dim`) rule out; "
            "change the example or the bounds"
        )
    example = planner.resized(outside)
    return Move((example,), f"exported with {', '.join(describe(example))}, to keep to `dims`")


def _out_of_nan(subject: Subject, planner: ProbePlanner, eager: Eager) -> Move | None:
    """Another example, if the first gives NaN. A script's own stays, as its file came from it."""
    first, *others = planner.examples
    if subject.keep_state or not has_nan(eager(first)):
        return None
    if planner.unlike or may_overflow(eager(first)):
        return None
    for example in (*others, *_larger(planner)):
        if planner.accepts(example) and not has_nan(eager(example)):
            old, new = (", ".join(describe(each)) for each in (first, example))
            rest = (each for each in others if each is not example)
            return Move((example, *rest), f"eager mode gives NaN for {old}; exported with {new}")
    return None


def _larger(planner: ProbePlanner) -> Iterator[Example]:
    for factor in _GROWTH:
        sizes = {dim: dim.nearest(factor * dim.size) for dim in planner.dims if not dim.is_batch}
        if sizes and planner.affordable(sizes, aimed=True):
            yield planner.resized(sizes)

"""Moves the exported example to sizes at which it is a valid input."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tslint.dynamic.artifact import Unchecked
from tslint.dynamic.probing.inputs import describe
from tslint.dynamic.probing.validity import has_nan, may_overflow
from tslint.dynamic.subject import Example

if TYPE_CHECKING:
    from tslint.dynamic.probing.bench import Bench

_GROWTH = (2, 4, 8, 16)


@dataclass(frozen=True)
class Move:
    examples: tuple[Example, ...]
    remark: str


def better(bench: "Bench") -> Move | None:
    """None where the first example will do, or where nothing better was found."""
    return _into_bounds(bench) or _out_of_nan(bench)


def _into_bounds(bench: "Bench") -> Move | None:
    if not bench.subject.bounds:
        return None
    dims = (*bench.planner.dims, *bench.planner.pinned)
    outside = {dim: dim.allowed_size for dim in dims if dim.allowed_size != dim.size}
    if not outside:
        return None
    dim = next(iter(outside))
    if not bench.subject.guessed:
        raise Unchecked(
            f"its example has {dim.label}={dim.size}, which its `dims` (`--dim`) rule out; "
            "change the example or the bounds"
        )
    example = bench.planner.resized(outside)
    return Move((example,), f"exported with {', '.join(describe(example))}, to keep to `dims`")


def _out_of_nan(bench: "Bench") -> Move | None:
    """A script's own example stays, as its file was made with it."""
    if bench.subject.keep_state or not has_nan(bench.eager(bench.example)):
        return None
    given = bench.planner.examples
    if len(given) < len(bench.subject.examples) or may_overflow(bench.eager(bench.example)):
        return None
    for example in (*given[1:], *_larger(bench)):
        if bench.accepts(example) and not has_nan(bench.eager(example)):
            old, new = (", ".join(describe(each)) for each in (bench.example, example))
            others = (each for each in given[1:] if each is not example)
            return Move((example, *others), f"eager mode gives NaN for {old}; exported with {new}")
    return None


def _larger(bench: "Bench") -> Iterator[Example]:
    planner = bench.planner
    for factor in _GROWTH:
        sizes = {dim: dim.nearest(factor * dim.size) for dim in planner.dims if not dim.is_batch}
        if sizes and planner.affordable(sizes, aimed=True):
            yield planner.resized(sizes)

"""The inputs that a model is tried on: the examples given, and those made up from them."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, zip_longest

import torch
from torch import Tensor

from tslint.core.settings import Settings
from tslint.dynamic.probes import lengths, masks, sizes, values
from tslint.dynamic.probes.dims import Dim, DimSizes, Shapes, reshaped, sizes_in
from tslint.dynamic.probes.exploring import Explorer
from tslint.dynamic.probes.growth import Activations, Growth, ratio
from tslint.dynamic.probes.landmarks import Landmarks, is_past_the_layers
from tslint.dynamic.probes.limits import Limits, find_limits
from tslint.dynamic.probes.values import ValueSource, Variation
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject, TensorSpec
from tslint.dynamic.runtime import inputs

DEFAULT_PROBES = 40
_ALWAYS_AFFORDABLE = 2**16
"""Inputs of up to this many elements are tried however small the example is."""
_MOST_GROWTH = 4.5
_AIMED_AFFORDABLE = 2**21
_AIMED_GROWTH = 20.0
"""The growth allowed for a probe aimed at a threshold in the model's code."""
_LONGEST_AXIS = 4200
"""The longest axis to probe blindly, since attention costs its square."""
_SERVING_WORK = 5e9
_LIMIT_WORK = 6e10
"""Multiplications that one call may take to reach a usual size, and the model's own limit."""
_LEAST_FOR_LIMITS = 12
"""The smallest budget of probes at which the ends of each range are looked for."""


@dataclass(frozen=True)
class ModelFacts:
    tensors: Sequence[str]
    """The names of the model's input tensors."""
    landmarks: Landmarks
    work: int = 0
    """The multiplications of a call on the first example."""


class ProbePlanner:
    def __init__(
        self,
        subject: Subject,
        settings: Settings,
        place: Callable[[Tensor], Tensor],
        refusal: Callable[[Example], Exception | None],
        measure: Callable[[Example], Activations],
        facts: ModelFacts,
    ) -> None:
        self.facts = facts
        self._subject, self._seed = subject, settings.seed
        self._place, self._refusal = place, refusal
        self.budget = DEFAULT_PROBES if settings.probes is None else settings.probes
        given = [inputs.changed(example, place) for example in subject.examples]
        self.examples = [e for e in given if inputs.layout(e) == inputs.layout(given[0])]
        self.unlike = len(given) - len(self.examples)
        """How many examples differ from the first in more than their tensors."""
        self._base = inputs.shapes(given[0])
        self._growth = Growth(self._base, lambda shapes: measure(self._shaped(shapes)))
        self._by_shapes: dict[Shapes, Example] = {}
        self._wording: dict[Example, str] = {}
        self._varied: dict[str, Example] = {}
        seen = zip(*map(inputs.tensors_of, self.examples), strict=True)
        self._sources = [self._source(index, tensors) for index, tensors in enumerate(seen)]

    def _source(self, index: int, seen: Sequence[Tensor]) -> ValueSource:
        subject, name = self._subject, self.facts.tensors[index]
        spec = subject.specs[index] if index < len(subject.specs) else TensorSpec()
        dense = [tensor.to_dense() for tensor in seen]
        kind, mask = spec.mask, None
        if subject.guessed and dense[0].dtype == torch.bool:
            kind = masks.by_name(name, torch.bool, dense[0].dim())
        if spec.values is None or kind or (dense[0].dtype == torch.bool and spec.values == (0, 2)):
            mask = masks.recognised(dense, name, kind, first=index == 0)
        source = replace(ValueSource.of(dense, spec.values, mask), layout=seen[0].layout)
        if not (mask or spec.values):
            shapes = [inputs.shapes(example) for example in self.examples]
            source = replace(source, lengths=lengths.recognised(dense, name, shapes))
        return source.unbounded() if subject.guessed or subject.drawn else source

    @property
    def has_free_values(self) -> bool:
        return any(source.low != source.high and not source.mask for source in self._sources)

    @property
    def masks(self) -> dict[str, masks.Mask]:
        named = zip(self.facts.tensors, self._sources, strict=True)
        return {name: source.mask for name, source in named if source.mask}

    @cached_property
    def _all_dims(self) -> list[Dim]:
        explorer = Explorer(
            self._subject,
            [inputs.shapes(example) for example in self.examples],
            self.facts.tensors,
            lambda shapes: self.accepts(self._shaped(shapes)),
        )
        return explorer.explored() if self.budget else explorer.given()

    @cached_property
    def dims(self) -> tuple[Dim, ...]:
        free = (dim for dim in self._all_dims if not dim.is_pinned)
        return tuple(dim for dim in free if dim.declared or not self._has_layer_for_each(dim))

    @property
    def pinned(self) -> list[Dim]:
        """The dimensions that their bounds hold at one size."""
        return [dim for dim in self._all_dims if dim.is_pinned]

    def forget_dims(self) -> None:
        """Explore the dimensions again, after a change in which inputs count as valid."""
        for name in ("_all_dims", "dims"):
            vars(self).pop(name, None)

    def sizes(self, example: Example) -> dict[str, int]:
        return sizes_in(inputs.shapes(example), self.dims)

    @cached_property
    def limits(self) -> Limits:
        if self.budget < _LEAST_FOR_LIMITS:
            return Limits()
        return find_limits(
            self.dims,
            self.facts.landmarks.lengths,
            lambda sizes: self.accepts(self.resized(sizes)),
            lambda sizes: self.affordable(sizes) or self._costs_at_most(sizes, _LIMIT_WORK),
        )

    def _costs_at_most(self, sizes: DimSizes, work: float) -> bool:
        """Whether a single call at these sizes fits in memory and in `work` multiplications."""
        growth = ratio(self._base, reshaped(self._base, sizes))
        return self.facts.work * growth <= work and self.affordable(sizes, aimed=True)

    def _has_layer_for_each(self, dim: Dim) -> bool:
        """Whether the model has a layer for each entry of `dim`, as for a table's columns."""
        past = {dim: max(self.facts.landmarks.most_layers, dim.size) + 1}
        is_tried = not dim.is_spatial and self.affordable(past)
        error = self._refusal(self.resized(past if is_tried else {dim: dim.size + 1}))
        return error is not None and is_past_the_layers(error)

    def accepts(self, example: Example) -> bool:
        return self._refusal(example) is None

    @cached_property
    def planned(self) -> list[Example]:
        """The examples and then the probes. A quarter of the budget is left to the exporter."""
        given = [example for example in self.examples if self.accepts(example)]
        return given + self.taken(self._candidates(), given, self.budget - self.budget // 4)

    def taken(
        self, candidates: Iterable[Example], known: list[Example], most: int
    ) -> list[Example]:
        """The first candidates that are new and that eager mode takes."""
        seen = set(known)

        def new() -> Iterator[Example]:
            for example in candidates:
                if example not in seen and self.accepts(example):
                    seen.add(example)
                    yield example

        return list(islice(new(), max(most, 0)))

    def resized(self, sizes: DimSizes) -> Example:
        """An input with new values at these sizes. The same sizes give the same object."""
        return self._shaped(reshaped(self._base, sizes))

    def affordable(self, sizes: DimSizes, *, aimed: bool = False, is_linear: bool = False) -> bool:
        """Whether to try these sizes. More is allowed if `aimed` at a threshold or `is_linear`."""
        count, base = (sum(map(math.prod, s)) for s in (reshaped(self._base, sizes), self._base))
        limit = max(_MOST_GROWTH * base, _ALWAYS_AFFORDABLE)
        if aimed:
            limit = max(_AIMED_GROWTH * base, _AIMED_AFFORDABLE)
        if is_declared := all(size <= (dim.max or 0) for dim, size in sizes.items()):
            limit = max(limit, 2**22)
        is_short = all(size <= self._longest(dim) for dim, size in sizes.items())
        fits = count <= limit and (is_short or is_linear)
        return fits and (is_declared or not self._growth.explodes(sizes))

    def _longest(self, dim: Dim) -> int:
        """The longest size to try. Signals get more than token ids, which would fill the memory."""
        is_signal = self._sources[dim.axes[0][0]].is_continuous
        return max(_LONGEST_AXIS, 2 * dim.size, (dim.max or 0) if is_signal else 0)

    def varied(
        self, wording: str, variation: Variation, *, of_example: bool = False, aimed: bool = False
    ) -> Example | None:
        """The first example's shapes with other values, or None if nothing would change.

        `aimed`: the model tests for such values, which counts for more than one example's range.
        """
        if wording in self._varied:
            return self._varied[wording]
        is_free = aimed and self.has_one_example
        sources = [replace(s.unbounded(), lengths=None) if is_free else s for s in self._sources]
        start = self.examples[0] if of_example else self.resized({})
        before = [tensor.to_dense() for tensor in inputs.tensors_of(start)]
        after = [variation(s, t) for s, t in zip(sources, before, strict=True)]
        after = [
            source.lengths.fitted(tensor, self._base) if source.lengths else tensor
            for source, tensor in zip(sources, after, strict=True)
        ]
        if all(map(torch.equal, before, after)):
            return None
        example = inputs.with_tensors(
            self.examples[0], map(ValueSource.laid_out, self._sources, after)
        )
        self._wording[example], self._varied[wording] = wording, example
        return example

    @property
    def has_one_example(self) -> bool:
        return len(self.examples) == 1

    def wording(self, example: Example) -> str | None:
        """A description of an input's values, where its shapes alone do not identify it."""
        if example in self._wording:
            return self._wording[example]
        if inputs.shapes(example) != self._base or example is self.examples[0]:
            return None
        if example in self.examples:
            return f"example {self.examples.index(example) + 1}"
        return "other values"

    def _candidates(self) -> Iterator[Example]:
        yield self.resized({})
        yield from self._at(sizes.first_sizes(self.dims))
        yield from filter(None, (self.varied(*each) for each in values.paddings()))
        # In turns, so that a small budget gets some of both.
        varied = filter(None, (self.varied(*each) for each in values.variations()))
        turns = zip_longest(varied, map(self.resized, self._notable_sizes()))
        yield from filter(None, chain.from_iterable(turns))
        yield from self._at(sizes.later_sizes(self.dims))
        if example := self.varied("integers in reverse order", values.reverse, of_example=True):
            yield example

    def _notable_sizes(self) -> Iterator[DimSizes]:
        """The sizes that the model was made for, the ends of its range, and a usual large size."""
        native = sizes.native_sizes(self.dims, self.facts.landmarks.sides)
        yield from (plan for plan in native if self._costs_at_most(plan, _LIMIT_WORK))
        yield from self.limits.corners()
        serving = sizes.serving_sizes(self.dims, self.limits.highest)
        yield from (plan for plan in serving if self._costs_at_most(plan, _SERVING_WORK))

    def _at(self, plans: Iterable[DimSizes]) -> Iterator[Example]:
        return (self.resized(plan) for plan in plans if self.affordable(plan))

    def _shaped(self, shapes: Shapes) -> Example:
        if shapes not in self._by_shapes:
            self._by_shapes[shapes] = self._drawn(shapes)
        return self._by_shapes[shapes]

    def _drawn(self, shapes: Shapes) -> Example:
        generator = torch.Generator().manual_seed(zlib.crc32(repr((self._seed, shapes)).encode()))
        pairs = zip(self._sources, shapes, strict=True)
        drawn = [self._place(source.draw(shape, generator)) for source, shape in pairs]
        given = zip(self._sources, inputs.tensors_of(self.examples[0]), drawn, strict=True)
        tensors = []
        for source, old, new in given:
            # Counts and indices are often valid only as the example has them.
            keeps = shapes != self._base and not source.is_continuous and old.shape == new.shape
            tensor = old if keeps else new
            tensors.append(source.lengths.scaled(tensor, shapes) if source.lengths else tensor)
        return inputs.with_tensors(self.examples[0], tensors)

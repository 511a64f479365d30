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
from tslint.dynamic.probes.budgets import ALWAYS_AFFORDABLE, Budgets
from tslint.dynamic.probes.cost import Cost, Forecast, Reading, ratio
from tslint.dynamic.probes.dims import Dim, DimSizes, Shapes, reshaped, sizes_in
from tslint.dynamic.probes.ends import Ends
from tslint.dynamic.probes.exploring import Explorer
from tslint.dynamic.probes.landmarks import Landmarks, is_past_the_layers
from tslint.dynamic.probes.limits import Limits, find_limits
from tslint.dynamic.probes.values import ValueSource, Variation
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject, TensorSpec
from tslint.dynamic.runtime import inputs
from tslint.dynamic.runtime.placing import Placement

DEFAULT_PROBES = 40
_SHARED_FROM = 2**21
"""Made-up inputs with this many elements are views of the same numbers, and so cost no memory."""
_LEAST_FOR_LIMITS = 12
"""The fewest probes at which limits are looked for, and corners and all values are tried."""


@dataclass(frozen=True)
class ModelFacts:
    tensors: Sequence[str]
    """The names of the model's input tensors."""
    landmarks: Landmarks


class ProbePlanner:
    def __init__(
        self,
        subject: Subject,
        settings: Settings,
        placement: Placement,
        refusal: Callable[[Example], Exception | None],
        measure: Callable[[Example], Reading | None],
        facts: ModelFacts,
    ) -> None:
        self.facts = facts
        self._subject, self._seed = subject, settings.seed
        self._place, self._refusal, self._timeout = placement.tensor, refusal, settings.timeout
        self.budget = DEFAULT_PROBES if settings.probes is None else settings.probes
        given = list(map(placement.example, subject.examples))
        self.examples = [e for e in given if inputs.layout(e) == inputs.layout(given[0])]
        self.unlike = len(given) - len(self.examples)
        """How many examples differ from the first in more than their tensors."""
        self._base = inputs.shapes(given[0])
        self.measure = measure
        self.forecast = Forecast(
            self._base,
            lambda shapes: measure(given[0] if shapes == self._base else self._shaped(shapes)),
        )
        self._shared: dict[int, Tensor] = {}
        self._by_shapes: dict[Shapes, Example] = {}
        self.out_of_distribution: set[Example] = set()
        """The inputs whose floats are unlike the examples', where no declared range allows that."""
        self._wording: dict[Example, str] = {}
        self._varied: dict[tuple[str, Example], Example] = {}
        seen = zip(*map(inputs.tensors_of, self.examples), strict=True)
        self.sources = [self._source(index, tensors) for index, tensors in enumerate(seen)]

    def _source(self, index: int, seen: Sequence[Tensor]) -> ValueSource:
        subject, name = self._subject, self.facts.tensors[index]
        spec = subject.specs[index] if index < len(subject.specs) else TensorSpec()
        dense = [tensor.to_dense() for tensor in seen]
        kind, mask = spec.mask, None
        if subject.guessed and dense[0].dtype == torch.bool:
            kind = masks.by_name(name, torch.bool, dense[0].dim())
        # Ids that were drawn below 2, for the sake of a small table, only look like a mask.
        are_ids = subject.drawn and self.facts.landmarks.rows and dense[0].dtype != torch.bool
        is_open = spec.values is None and not are_ids
        if is_open or kind or (dense[0].dtype == torch.bool and spec.values == (0, 2)):
            mask = masks.recognised(dense, name, kind, first=index == 0)
        source = replace(ValueSource.of(dense, spec.values, mask), layout=seen[0].layout)
        if not (mask or spec.values):
            shapes = [inputs.shapes(example) for example in self.examples]
            source = replace(source, lengths=lengths.recognised(dense, name, shapes))
        return replace(source.unbounded(), ascends=False) if self.has_drawn_example else source

    @property
    def has_drawn_example(self) -> bool:
        """Whether the example's values were made up, so that their range says nothing."""
        return self._subject.guessed or self._subject.drawn

    @property
    def has_free_values(self) -> bool:
        return any(source.low != source.high and not source.mask for source in self.sources)

    @property
    def masks(self) -> dict[str, masks.Mask]:
        named = zip(self.facts.tensors, self.sources, strict=True)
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

    @property
    def is_thorough(self) -> bool:
        return self.budget >= _LEAST_FOR_LIMITS

    @cached_property
    def budgets(self) -> Budgets:
        return Budgets.of(self.forecast.of_example, self._timeout)

    @cached_property
    def ends(self) -> Ends:
        def accepts(sizes: DimSizes) -> bool:
            return self.accepts(self.resized(sizes))

        return Ends(self.dims, self.limits, self.budgets, accepts, self.is_within)

    @cached_property
    def limits(self) -> Limits:
        if not self.is_thorough:
            return Limits()
        return find_limits(
            self.dims,
            self.facts.landmarks.lengths,
            lambda sizes: self.accepts(self.resized(self._in_reach(sizes) or sizes)),
            lambda sizes: self._in_reach(sizes) is not None,
        )

    def _in_reach(self, sizes: DimSizes) -> DimSizes | None:
        """These sizes for a look at the model's own limits, with one row if more cost too much."""
        one_row = {dim: dim.nearest(1) for dim in self.dims if dim.is_batch} | dict(sizes)
        return next((p for p in (sizes, one_row) if self.is_within(p, self.budgets.corner)), None)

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
        """The examples, the probes, and the inputs that the declared ranges call for."""
        known = [example for example in self.examples if self.accepts(example)] + self._counted
        plans = [*self.ends.declared(), *(self.ends.corners() if self.is_thorough else ())]
        rungs = self._at(sizes.inner_sizes(self.dims)) if self.is_thorough else ()
        return known + self.taken(chain(rungs, map(self.resized, plans)), known)

    @cached_property
    def _counted(self) -> list[Example]:
        """The probes that count towards the budget, a quarter of which is left to the exporter."""
        return self.taken(self._candidates(), self.examples, self.budget - self.budget // 4)

    @property
    def spare(self) -> int:
        """How many probes are left for the exporter to aim."""
        return self.budget - len(self._counted)

    def taken(
        self, candidates: Iterable[Example], known: list[Example], most: int | None = None
    ) -> list[Example]:
        """The first candidates that are new and that eager mode takes."""
        seen = set(known)

        def new() -> Iterator[Example]:
            for example in candidates:
                if example not in seen and self.accepts(example):
                    seen.add(example)
                    yield example

        return list(islice(new(), most))

    def resized(self, sizes: DimSizes) -> Example:
        """An input with new values at these sizes. The same sizes give the same object."""
        return self._shaped(reshaped(self._base, sizes))

    def redrawn(self, number: int) -> Example:
        """One of many further inputs with the example's shapes."""
        return self._drawn(self._base, number)

    def affordable(self, sizes: DimSizes, *, aimed: bool = False) -> bool:
        """Whether to try these sizes. More is allowed if they are `aimed` at a threshold."""
        return self.is_within(sizes, self.budgets.aimed if aimed else self.budgets.usual)

    def is_within(self, sizes: DimSizes, budget: Cost) -> bool:
        return self.is_small(reshaped(self._base, sizes)) or self.forecast.is_within(sizes, budget)

    def is_small(self, shapes: Shapes) -> bool:
        return ratio(self._base, shapes) <= ALWAYS_AFFORDABLE

    def varied(
        self,
        wording: str,
        variation: Variation,
        *,
        start: Example | None = None,
        aimed: bool = False,
        again: bool = False,
    ) -> Example | None:
        """`start`, or an input of the example's shapes, with other values. None if it has none.

        `aimed`: the model tests for such values, which counts for more than one example's range.
        `again`: the wording was used before, for other values.
        """
        start = start or self.resized({})
        if (wording, start) in self._varied and not again:
            return self._varied[wording, start]
        is_free = aimed and self.has_one_example
        sources = [replace(s.unbounded(), lengths=None) if is_free else s for s in self.sources]
        before = [tensor.to_dense() for tensor in inputs.tensors_of(start)]
        after = [s.ordered(variation(s, t)) for s, t in zip(sources, before, strict=True)]
        after = [
            source.lengths.fitted(tensor, inputs.shapes(start)) if source.lengths else tensor
            for source, tensor in zip(sources, after, strict=True)
        ]
        if all(map(torch.equal, before, after)):
            return None
        example = inputs.with_tensors(
            self.examples[0], map(ValueSource.laid_out, self.sources, after)
        )
        changes = zip(sources, before, after, strict=True)
        if any(s.is_continuous and not s.declared and not a.equal(b) for s, a, b in changes):
            self.out_of_distribution.add(example)
        self._wording[example], self._varied[wording, start] = wording, example
        return example

    @property
    def has_one_example(self) -> bool:
        return len(self.examples) == 1

    def is_varied(self, example: Example) -> bool:
        """Whether an input's values were changed on purpose, and so are unlike the examples'."""
        return example in self._wording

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
        wording = "integers in reverse order"
        yield from filter(None, [self.varied(wording, values.reverse, start=self.examples[0])])

    def _notable_sizes(self) -> Iterator[DimSizes]:
        """The sizes that the model was made for, the ends of its range, and a usual large size."""
        native = sizes.native_sizes(self.dims, self.facts.landmarks.sides)
        yield from (plan for plan in native if self.affordable(plan, aimed=True))
        yield from (self._in_reach(plan) or plan for plan in self.limits.edges())
        serving = sizes.serving_sizes(self.dims, self.limits.highest)
        yield from (plan for plan in serving if self.affordable(plan))

    def _at(self, plans: Iterable[DimSizes]) -> Iterator[Example]:
        return (self.resized(plan) for plan in plans if self.affordable(plan))

    def _shaped(self, shapes: Shapes) -> Example:
        if shapes not in self._by_shapes:
            self._by_shapes[shapes] = self._drawn(shapes)
        return self._by_shapes[shapes]

    def _drawn(self, shapes: Shapes, *salt: int) -> Example:
        seed = zlib.crc32(repr((self._seed, shapes, *salt)).encode())
        generator = torch.Generator().manual_seed(seed)
        is_large = sum(map(math.prod, shapes)) >= _SHARED_FROM and not self.is_small(shapes)
        drawn = [
            self._view(index, shape, generator)
            if is_large and source.is_continuous and source.layout == torch.strided
            else self._place(source.draw(shape, generator), index)
            for index, (source, shape) in enumerate(zip(self.sources, shapes, strict=True))
        ]
        given = zip(self.sources, inputs.tensors_of(self.examples[0]), drawn, strict=True)
        tensors = []
        for source, old, new in given:
            # Counts and indices are often valid only as the example has them.
            keeps = shapes != self._base and not source.is_continuous and old.shape == new.shape
            tensor = old if keeps else new
            tensors.append(source.lengths.scaled(tensor, shapes) if source.lengths else tensor)
        return inputs.with_tensors(self.examples[0], tensors)

    def _view(self, index: int, shape: Sequence[int], generator: torch.Generator) -> Tensor:
        size = math.prod(shape)
        if index not in self._shared or len(self._shared[index]) < size:
            self._shared[index] = self._place(self.sources[index].draw((size,), generator), index)
        return self._shared[index][:size].view(tuple(shape))

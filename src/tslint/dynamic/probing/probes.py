"""The inputs that a model is tried on: the examples given, and those made up from them."""

import math
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice

import torch
from torch import Tensor

from tslint.core.settings import Settings
from tslint.dynamic.probing import inputs, sizes, values
from tslint.dynamic.probing.dims import Dim, Shapes, declared_dims, explored_dims, reshaped
from tslint.dynamic.probing.values import ValueSource, Variation
from tslint.dynamic.subject import Example, Subject

DEFAULT_PROBES = 40
_ALWAYS_AFFORDABLE = 2**16
"""Inputs of up to this many elements are tried however small the example is."""
_MOST_GROWTH = 4.5
_AIMED_AFFORDABLE = 2**21
_AIMED_GROWTH = 20.0
"""A threshold that the model itself names is worth a larger input than a blind guess is."""
_LONGEST_AXIS = 4200
"""Attention costs the square of an axis."""
_MANY_LAYERS = 65
_PAST_THE_LAYERS = re.compile(r"index \d+ is out of range")
"""What `nn.ModuleList` and its kin raise."""


class ProbePlanner:
    def __init__(
        self,
        subject: Subject,
        settings: Settings,
        place: Callable[[Tensor], Tensor],
        refusal: Callable[[Example], Exception | None],
    ) -> None:
        self._subject, self._seed = subject, settings.seed
        self._place, self._refusal = place, refusal
        self.budget = DEFAULT_PROBES if settings.probes is None else settings.probes
        given = [inputs.changed(example, place) for example in subject.examples]
        self.examples = [e for e in given if inputs.layout(e) == inputs.layout(given[0])]
        self.unlike = len(given) - len(self.examples)
        """How many examples differ from the first in more than their tensors."""
        self._base = inputs.shapes(given[0])
        self._by_shapes: dict[Shapes, Example] = {}
        self._wording: dict[Example, str] = {}
        seen = zip(*map(inputs.tensors_of, self.examples), strict=True)
        ranges = dict(enumerate(spec.values for spec in subject.specs))
        self._sources = [ValueSource.of(t, ranges.get(n), first=n == 0) for n, t in enumerate(seen)]

    @property
    def has_free_values(self) -> bool:
        return any(source.low != source.high and not source.is_mask for source in self._sources)

    @cached_property
    def dims(self) -> tuple[Dim, ...]:
        dims = declared_dims(self._subject, [inputs.shapes(e) for e in self.examples])
        if self.budget:
            dims = explored_dims(
                self._subject, self._base, dims, lambda shapes: self._accepts(self._shaped(shapes))
            )
        return tuple(dim for dim in dims if dim.declared or not self._has_layer_for_each(dim))

    def _has_layer_for_each(self, dim: Dim) -> bool:
        """Like the fields of a table: fewer may run, but the model fixes their number."""
        many = {dim: _MANY_LAYERS}
        is_short = dim.size < _MANY_LAYERS and not dim.is_spatial and self.affordable(many)
        error = self._refusal(self.resized(many if is_short else {dim: dim.size + 1}))
        return isinstance(error, IndexError) and bool(_PAST_THE_LAYERS.fullmatch(str(error)))

    def _accepts(self, example: Example) -> bool:
        return self._refusal(example) is None

    @cached_property
    def planned(self) -> list[Example]:
        """The examples, then made-up inputs. A quarter of the budget is left to the exporter."""
        given = [example for example in self.examples if self._accepts(example)]
        return given + self.taken(self._candidates(), given, self.budget - self.budget // 4)

    def taken(
        self, candidates: Iterable[Example], known: list[Example], most: int
    ) -> list[Example]:
        """The first candidates that are new and that eager mode takes."""
        seen = set(known)

        def new() -> Iterator[Example]:
            for example in candidates:
                if example not in seen and self._accepts(example):
                    seen.add(example)
                    yield example

        return list(islice(new(), max(most, 0)))

    def resized(self, sizes: Mapping[Dim, int]) -> Example:
        """New values at these sizes. Asked again, it gives the same example."""
        return self._shaped(reshaped(self._base, sizes))

    def affordable(
        self, sizes: Mapping[Dim, int], *, aimed: bool = False, is_linear: bool = False
    ) -> bool:
        """`aimed`: at a threshold. `is_linear`: the cost is known to grow with the elements."""
        count, base = (sum(map(math.prod, s)) for s in (reshaped(self._base, sizes), self._base))
        limit = max(_MOST_GROWTH * base, _ALWAYS_AFFORDABLE)
        if aimed:
            limit = max(_AIMED_GROWTH * base, _AIMED_AFFORDABLE)
        if all(size <= (dim.max or 0) for dim, size in sizes.items()):
            limit = max(limit, 2**22)
        is_short = all(size <= self._longest(dim) for dim, size in sizes.items())
        return count <= limit and (is_short or is_linear)

    def _longest(self, dim: Dim) -> int:
        """Samples and points come in great numbers; as many token ids would fill the memory."""
        is_signal = self._sources[dim.axes[0][0]].is_continuous
        return max(_LONGEST_AXIS, 2 * dim.size, (dim.max or 0) if is_signal else 0)

    def varied(
        self, wording: str, variation: Variation, *, of_example: bool = False
    ) -> Example | None:
        """The first example's shapes with other values, or None if nothing would change."""
        start = self.examples[0] if of_example else self.resized({})
        before = [tensor.to_dense() for tensor in inputs.tensors_of(start)]
        after = [variation(s, t) for s, t in zip(self._sources, before, strict=True)]
        if all(map(torch.equal, before, after)):
            return None
        example = inputs.with_tensors(
            self.examples[0], map(ValueSource.laid_out, self._sources, after)
        )
        self._wording[example] = wording
        return example

    def nudged(self, example: Example) -> Example:
        """The same example but for rounding."""
        generator = torch.Generator().manual_seed(self._seed)

        def nudge(tensor: Tensor) -> Tensor:
            if not tensor.is_floating_point() or tensor.layout != torch.strided:
                return tensor
            noise = torch.randn(tensor.shape, generator=generator).to(tensor)
            return tensor * (1 + torch.finfo(tensor.dtype).eps * noise)

        return inputs.changed(example, nudge)

    def wording(self, example: Example) -> str | None:
        """What a script needs to know, besides its shapes, to make a similar input."""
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
        varied = (self.varied(*variation) for variation in values.variations())
        yield from (example for example in varied if example is not None)
        yield from self._at(sizes.later_sizes(self.dims))
        if example := self.varied("integers in reverse order", values.reverse, of_example=True):
            yield example

    def _at(self, plans: Iterable[Mapping[Dim, int]]) -> Iterator[Example]:
        return (self.resized(plan) for plan in plans if self.affordable(plan))

    def _shaped(self, shapes: Shapes) -> Example:
        if shapes not in self._by_shapes:
            self._by_shapes[shapes] = self._drawn(shapes)
        return self._by_shapes[shapes]

    def _drawn(self, shapes: Shapes) -> Example:
        generator = torch.Generator().manual_seed(zlib.crc32(repr((self._seed, shapes)).encode()))
        pairs = zip(self._sources, shapes, strict=True)
        drawn = [self._place(source.draw(shape, generator)) for source, shape in pairs]
        example = inputs.with_tensors(self.examples[0], drawn)
        if shapes == self._base:
            return example
        # Lengths and indices are often valid only as the example has them.
        given = zip(self._sources, inputs.tensors_of(self.examples[0]), drawn, strict=True)
        kept = [
            old if not source.is_continuous and old.shape == new.shape else new
            for source, old, new in given
        ]
        return inputs.with_tensors(example, kept)

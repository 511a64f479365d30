"""The inputs on which a fault could have shown: no selection was empty, and no output NaN."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from torch import Tensor

from tslint.core.files import display_path
from tslint.core.finding import Span
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.runtime import inputs

_FACTORS = (4, 32, 255)


def informative(bench: Bench, examples: Iterable[Example]) -> list[Example]:
    """The inputs on which a fault could have shown, and which can therefore refute a finding."""
    return [each for each in examples if not _empty_at(bench, each) and _has_numbers(bench, each)]


def with_larger_values(bench: Bench) -> Subject | None:
    """The subject with larger made-up values, where only those let something pass a threshold."""
    subject = bench.subject
    is_free = (subject.drawn or subject.guessed) and not any(s.values for s in subject.specs[:1])
    if not is_free or not _empty_at(bench, bench.example):
        return None
    for factor in _FACTORS:
        example = inputs.changed(bench.example, partial(_scaled, factor))
        if bench.accepts(example) and informative(bench, [example]):
            return replace(subject, examples=(example,))
    return None


def _scaled(factor: int, tensor: Tensor) -> Tensor:
    return tensor * factor if tensor.is_floating_point() else tensor


def nothing_compared(bench: Bench, tried: Sequence[Example]) -> str | None:
    """Why an output went unchecked, if one did."""
    results = [bench.summary(example) for example in filter(bench.accepts, tried)]
    if any(each.shapes for each in results) and not any(each.has_numbers for each in results):
        return (
            "every output was empty or not finite, so there was nothing to compare; "
            "load its trained weights, or give `examples` that it has an answer for"
        )
    for number, shapes in enumerate(zip(*(each.shapes for each in results), strict=False)):
        if all(0 in shape for shape in shapes) and (places := _always_empty(bench, tried)):
            return (
                f"output {number} was empty on every input, as nothing passes the threshold at "
                f"{_shown(places[0])}; give `examples` in which the model finds something"
            )
    return None


def empty_selections(bench: Bench, tried: Sequence[Example]) -> Iterator[str]:
    for span in _always_empty(bench, tried):
        yield f"nothing passed the threshold at {_shown(span)}, so no finding could be refuted"


def _always_empty(bench: Bench, tried: Sequence[Example]) -> list[Span]:
    places = _empty_at(bench, bench.example)
    return [span for span in places if all(span in _empty_at(bench, each) for each in tried)]


def _empty_at(bench: Bench, example: Example) -> list[Span]:
    # Most models select nothing, and are spared a second call for each input.
    return list(bench.selections(example).empty) if bench.selections(bench.example) else []


def _has_numbers(bench: Bench, example: Example) -> bool:
    if not bench.accepts(example):
        return False
    return not any(kind == "NaN" and is_whole for _, kind, is_whole in bench.summary(example).flaws)


def _shown(span: Span) -> str:
    return f"{display_path(span.path)}:{span.line}"

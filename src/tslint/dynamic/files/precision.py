"""Files that were quantised or halved on purpose."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import torch

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import judge, lossy
from tslint.dynamic.judging.scales import scales_of
from tslint.dynamic.records.artifact import Artifact, Precision
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import inputs

DEFAULT_TOLERANCES = {"int8": 0.05, "bfloat16": 0.05, "float16": 0.01}
"""The error allowed for the file's lowest number type, as a share of the largest output."""
_ORDINARY_GROWTH = 16
"""A sum grows with its input, so only inputs up to this many times the example's set the scale."""
_ENOUGH_LABELS = 400
_MOST_DRAWS = 100
_BY_CHANCE = 0.01


def precision_of(bench: Bench, artifact: Artifact) -> Precision | None:
    """What to hold the file to, if it is in lower precision than its model."""
    if (lower := _lower_type(artifact, bench.model)) is None:
        return None
    planner, most = bench.planner, _ORDINARY_GROWTH * inputs.elements(bench.example)
    ordinary = (
        each
        for each in bench.probes
        if each in planner.examples
        or (not planner.is_varied(each) and inputs.elements(each) <= most)
    )
    scales = scales_of(map(bench.eager, chain(ordinary, _drawn(bench, 4))))
    tolerance = bench.settings.tolerance or DEFAULT_TOLERANCES[lower]
    return Precision(lower, tolerance, scales, artifact.is_calibrated())


def _lower_type(artifact: Artifact, model: Any) -> str | None:
    """The file's lowest number type, if the model itself does not use that."""
    is_module = isinstance(model, torch.nn.Module)
    tensors = (*model.parameters(), *model.buffers()) if is_module else ()
    own = {str(tensor.dtype).removeprefix("torch.") for tensor in tensors}
    if is_module and any("quantiz" in type(part).__module__ for part in model.modules()):
        own.add("int8")
    lower = artifact.number_types() - own
    return next((name for name in DEFAULT_TOLERANCES if name in lower), None)


def _drawn(bench: Bench, count: int) -> Iterator[Example]:
    """Further inputs like the example, unless the user wants none made up."""
    draws = map(bench.planner.redrawn, range(count if bench.planner.budget else 0))
    return filter(bench.accepts, draws)


def errors_on(bench: Bench, artifact: Artifact, example: Example) -> list[lossy.Error]:
    """The file's errors on an input, or none if it gives no result of the right shapes."""
    got, wanted = judge.result(bench, artifact, example), bench.eager(example)
    if isinstance(got, Exception) or [t.shape for t in got] != [t.shape for t in wanted]:
        return []
    return list(
        lossy.errors_of(wanted, got, artifact.precision.scales if artifact.precision else ())
    )


def overall_errors(
    bench: Bench, artifact: Artifact, examples: Sequence[Example]
) -> tuple[lossy.Error, lossy.Error]:
    """Over all inputs: the largest error of a float, and the integer output that is most wrong."""
    numbers: list[lossy.Error] = []
    labels: dict[str, lossy.Error] = {}

    def add(examples: Iterable[Example]) -> None:
        for example in examples:
            for error in errors_on(bench, artifact, example):
                if not error.count:
                    numbers.append(error)
                elif not bench.planner.is_varied(example):
                    old = labels.get(error.place, lossy.Error())
                    wrong, count = (
                        old.share * old.count + error.share * error.count,
                        old.count + error.count,
                    )
                    labels[error.place] = lossy.Error(wrong / count, place=error.place, count=count)

    add(examples)
    largest = lossy.largest(numbers)
    for example in _drawn(bench, _MOST_DRAWS):
        if all(each.count >= _ENOUGH_LABELS for each in labels.values()):
            break
        add([example])
    return largest, max(labels.values(), default=lossy.Error())


def has_too_many_wrong(labels: lossy.Error, tolerance: float) -> bool:
    is_sure = labels.count >= _ENOUGH_LABELS / 4 or lossy.is_significant(
        labels, tolerance, _BY_CHANCE
    )
    return labels.share > tolerance and is_sure

"""Which of a file's outputs is which of the model's, where both have names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch

from tslint.catalogue.shipped import FILE_MISMATCH
from tslint.core import nests
from tslint.core.listing import first_few
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import judge
from tslint.dynamic.records.artifact import Artifact
from tslint.dynamic.records.results import Fault
from tslint.dynamic.records.shipped_file import ShippedFile
from tslint.dynamic.runtime import inputs

Keys = tuple[str, ...]
"""The keys, fields and positions that lead to one output."""

_MOST_NAMES = 3


def order_by_name(bench: Bench, artifact: Artifact, file: ShippedFile) -> Iterator[Fault]:
    """Sets the artifact's `order` as a caller who reads by name gets it. Yields the wrong names."""
    with bench.afresh():
        output = bench.call(bench.model, bench.example)
    own = _keys(output)
    if len(own) != len(bench.eager(bench.example)) or all(map(_is_unnamed, own)):
        return
    if file.interface and file.interface.outputs:
        ports = file.interface.outputs
        theirs: list[Keys] = [
            (ports[index].name,) for index in artifact.outputs or range(len(ports))
        ]
    else:
        result = _first_result(bench, artifact)
        theirs = _keys(result)
        if isinstance(output, Mapping) and isinstance(result, Mapping) and {*output} - {*result}:
            lost = first_few((f"`{key}`" for key in output if key not in result), _MOST_NAMES)
            has = first_few((f"`{key}`" for key in result), _MOST_NAMES)
            yield _fault(bench, file, f"{file.shown} returns no {lost}", f"its keys are {has}")
            return
    places = {n: place for n, keys in enumerate(theirs) if (place := _place(keys, own)) is not None}
    if len(theirs) != len(own) or len({*places.values()}) < len(places):
        return
    misplaced = {number: place for number, place in places.items() if number != place}
    if not misplaced:
        return
    named, rest = (
        {place: n for n, place in places.items()},
        (n for n in range(len(own)) if n not in places),
    )
    by_name = artifact.order = [named[n] if n in named else next(rest) for n in range(len(own))]
    if _agrees(bench, artifact):
        return
    artifact.order = None
    if not _agrees(bench, artifact):
        artifact.order = by_name
        return
    pairs = (f"`{'.'.join(theirs[n])}` holds the model's `{'.'.join(own[n])}`" for n in misplaced)
    message = f"the outputs are misnamed: in {file.shown}, {first_few(pairs, _MOST_NAMES)}"
    proof = "the file agrees with eager mode only when its outputs are not read by name"
    order = ", ".join(f"`{'.'.join(keys)}`" for keys in own)
    advice = f"list `output_names` in the order in which the model returns them: {order}"
    yield _fault(bench, file, message, proof, advice if file.target == "onnx" else None)


def _keys(output: Any) -> list[Keys]:
    return [
        tuple(step.access[1:] if step.access[0] == "." else step.name for step in path)
        for path, leaf in nests.with_paths(output)
        if not isinstance(leaf, str | None)
    ]


def _is_unnamed(keys: Keys) -> bool:
    return all(key.isdigit() for key in keys)


def _place(keys: Keys, own: Sequence[Keys]) -> int | None:
    """The one output of the model that has this name: all of its keys, or else the last."""
    for kept in (slice(None), slice(-1, None)):
        found = [
            number
            for number, each in enumerate(own)
            if not _is_unnamed(each[kept]) and _spelling(each[kept]) == _spelling(keys)
        ]
        if len(found) == 1:
            return found[0]
    return None


def _spelling(keys: Keys) -> str:
    return re.sub(r"[\W_]", "", "".join(keys)).casefold()


def _first_result(bench: Bench, artifact: Artifact) -> Any:
    result = None
    with torch.no_grad(), suppress(Exception):  # The comparison reports a file that fails.
        result = artifact.run(inputs.copied(bench.example))
    if bench.writes_state:
        artifact.load()
    return result


def _agrees(bench: Bench, artifact: Artifact) -> bool:
    found = judge.mismatch(bench, artifact, bench.example)
    if bench.writes_state:
        artifact.load()
    return found is None


def _fault(
    bench: Bench, file: ShippedFile, message: str, proof: str, advice: str | None = None
) -> Fault:
    span, given = file.call or file.span, inputs.describe(bench.example)
    advice = advice or "export it again from this model, so that each name means what it does now"
    return Fault(FILE_MISMATCH.code, span, message, proof, given, help=advice, subject=file.shown)

"""Arguments that are not tensors. Only TorchScript's compiler keeps them as inputs."""

import ast
import inspect
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tslint import locate
from tslint.catalogue.data import BAKED_ARGUMENT
from tslint.core import nests
from tslint.core.finding import Span
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.judging import judge
from tslint.dynamic.records.artifact import Artifact, Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs

_PLAIN = (bool, int, float, str)
_LONGEST_VALUE = 30


def baked_remarks(bench: Bench, artifact: Artifact) -> Iterator[str]:
    if artifact.target.capture == "script":
        return
    baked = _plain_arguments(bench, bench.example, defaults=True)
    if baked:
        listed = ", ".join(f"`{name}={value!r:.{_LONGEST_VALUE}}`" for name, value in baked.items())
        yield f"what is not a tensor is baked into the file: {listed}"


def with_other_values(bench: Bench) -> list[Example]:
    """The examples that differ from the first only in the values of non-tensor arguments."""
    first = _plain_arguments(bench, bench.example)
    others = map(bench.placement.example, bench.subject.examples[1:])
    return [
        example
        for example in others
        if (own := _plain_arguments(bench, example)) != first and own.keys() == first.keys()
        if _form(example) == _form(bench.example) and bench.accepts(example)
    ]


def baked_faults(bench: Bench, artifact: Artifact) -> Iterator[Fault]:
    first = _plain_arguments(bench, bench.example)
    for example in with_other_values(bench):
        as_exported = inputs.with_tensors(bench.example, inputs.tensors_of(example))
        found = judge.mismatch(bench, artifact, example)
        if not found or (
            bench.accepts(as_exported) and judge.mismatch(bench, artifact, as_exported)
        ):
            continue  # With the exported values it differs too, so that another line is to blame.
        for name, value in _plain_arguments(bench, example).items():
            if value != first[name]:
                message = f"`{name}` is not a tensor, so the file keeps {first[name]!r} for it"
                witness = Mismatch(example, f"with {name}={value!r}, {found.description}")
                yield fault_at(bench, BAKED_ARGUMENT, [_parameter(bench, name)], message, witness)


def _form(example: Example) -> tuple[object, ...]:
    leaves = nests.leaves((example.args, example.kwargs))
    return len(example.args), tuple(example.kwargs), tuple(map(type, leaves))


def _plain_arguments(bench: Bench, example: Example, *, defaults: bool = False) -> dict[str, Any]:
    """The non-tensor arguments of a call. With `defaults`, also the numbers left at a default."""
    given = {f"argument {number}": value for number, value in enumerate(example.args, 1)}
    keywords = {**example.kwargs, **bench.subject.constants}
    with suppress(TypeError, ValueError):
        signature = inspect.signature(getattr(bench.model, bench.subject.method, bench.model))
        parameters = signature.parameters.values()
        names = (each.name for each in parameters if each.kind < each.VAR_POSITIONAL)
        given = {next(names, name): value for name, value in given.items()}
        for each in parameters if defaults else ():
            if type(each.default) in (int, float):
                given.setdefault(each.name, each.default)
    return {name: value for name, value in (given | keywords).items() if _is_plain(value)}


def _is_plain(value: object) -> bool:
    leaves = nests.leaves(value)
    return bool(leaves) and all(isinstance(leaf, _PLAIN) for leaf in leaves)


def _parameter(bench: Bench, name: str) -> Span:
    entry = bench.entry_span
    function = locate.definition_at(entry.path, entry.line)
    for part in ast.walk(function.args) if function else ():
        if isinstance(part, ast.arg) and part.arg == name:
            return locate.span_of(entry.path, part)
    return entry

"""A wrapper that returns the model's outputs as a tuple of tensors, which every exporter takes."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor

from tslint.core import nests
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.curing.plan import Intrusion, Way, wrapping
from tslint.dynamic.records.workarounds import Workaround
from tslint.dynamic.runtime import compare

_WRAPPER = """\
def with_flat_output(method):
    @wraps(method)
    def flat(*args, **kwargs):
        output = method(*args, **kwargs)
        return (
{}
        )

    return flat"""
_PLAIN = (Tensor, bool, int, float, str, type(None))
_DEEPEST = 4


def flat_output(bench: Bench) -> Iterator[Way]:
    with bench.afresh():
        output = bench.call(bench.model, bench.example)
    if all(type(each) is Tensor for each in nests.leaves(output, within=(tuple, list, dict))):
        return
    items, left_out = list[str](), list[str]()
    for text, leaf in _leaves("output", output):
        if isinstance(leaf, Tensor):
            items.append(text)
        elif isinstance(leaf, bool | int | float):
            items.append(f"torch.tensor({text})")
        elif not isinstance(leaf, _PLAIN):
            compared = list(map(id, compare.tensors_within(leaf)))
            for inner, tensor in _held(text, leaf, _DEEPEST):
                (items if id(tensor) in compared else left_out).append(inner)
    if not items:
        return
    summary = "returns the outputs as a tuple of tensors"
    if left_out:
        summary += f", without `{left_out[0]}`" + f" and {len(left_out) - 1} more" * bool(
            left_out[1:]
        )
    definition = _WRAPPER.format("\n".join(f"{'':12}{each}," for each in items))
    lines, imports = (wrapping(bench, "with_flat_output"),), {"from functools import wraps"}
    yield Way.of(Intrusion.WRAPPER, Workaround(summary, lines, (definition,), frozenset(imports)))


def _leaves(text: str, value: Any) -> Iterator[tuple[str, Any]]:
    for path, leaf in nests.with_paths(value):
        yield text + "".join(step.access for step in path), leaf


def _held(text: str, holder: Any, depth: int) -> Iterator[tuple[str, Tensor]]:
    """The tensors in an object's attributes, each with the expression that reads it."""
    fields = getattr(holder, "__dict__", None)
    for name, value in fields.items() if isinstance(fields, Mapping) and depth else ():
        for inner, leaf in _leaves(f"{text}.{name}", value):
            yield from (
                [(inner, leaf)] if isinstance(leaf, Tensor) else _held(inner, leaf, depth - 1)
            )

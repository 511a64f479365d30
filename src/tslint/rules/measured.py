"""Looks up what the analysis saw in the measured tables of operators."""

from collections.abc import Callable, Iterator
from functools import cache

from tslint.analysis.events import Place
from tslint.catalogue.operators.table import Facts, Failure, Operator, operators_of
from tslint.core.targets import CAPTURES, recorder_of

_ELSEWHERE = {"torch.amp.autocast": "autocast", "torch.autograd.grad": "grad"}


@cache
def operator_of(call_name: str) -> str | None:
    """`median` for `torch.median`, in place or not, and `Conv2d` for `torch.nn.Conv2d()`."""
    home, _, name = call_name.rpartition(".")
    if home == "torch.nn" and name.endswith("()"):
        return name.removesuffix("()")
    return name.removesuffix("_") if home == "torch" else _ELSEWHERE.get(call_name)


def failures(
    place: Place, name: str, facts_for: Callable[[Operator], Facts]
) -> Iterator[tuple[str, str, Facts, Failure]]:
    """Each target that this run stands for and that it fails in, with the first such route."""
    settings = place.activation.settings
    for target in settings.targets:
        capture = settings.capture_of(target)
        if place.activation.exporter != recorder_of(capture):
            continue
        for route in (capture,) if target in CAPTURES else (capture, target):
            entry = operators_of(route).get(name)
            if entry and (
                failure := entry.failure(facts := facts_for(entry), settings.exporting_torch)
            ):
                yield target, route, facts, failure
                break

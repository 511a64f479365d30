"""For a fault inside an installed library, what its user can change in their own call."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from tslint import locate
from tslint.core.finding import Related
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.lines import Coverage
from tslint.dynamic.judging import state
from tslint.dynamic.records.results import Fault


@dataclass(frozen=True)
class Switch:
    """An attribute of a layer, or of its `config`, that chooses between ways to the same result."""

    attribute: str
    value: object
    advice: str
    setter: str = ""
    """The model's method that sets it, if it has one."""
    changes_outputs: bool = False


def _implementation(part: str, value: str) -> Switch:
    advice = f'build the model with `{part}_implementation="{value}"`'
    return Switch(f"_{part}_implementation", value, advice, f"set_{part}_implementation")


_SWITCHES = (
    _implementation("attn", "eager"),
    _implementation("attn", "sdpa"),
    _implementation("experts", "batched_mm"),
    Switch("fused_attn", False, "call `timm.layers.set_fused_attn(False)` before you build it"),
    Switch("use_cache", False, "pass `use_cache=False`", changes_outputs=True),
    Switch("return_dict", False, "pass `return_dict=False`", changes_outputs=True),
)


def switches_round(bench: Bench, fault: Fault) -> Iterator[Switch]:
    """The settings under which eager mode skips the fault's line, with the same results."""
    return (each for each in _SWITCHES if _avoids(bench, each, fault))


def at_own_call(bench: Bench, fault: Fault) -> Fault:
    """Advises a setting that goes round a library's line."""
    if fault.is_note or not locate.is_installed(fault.span.path):
        return fault
    advice = next((each.advice for each in switches_round(bench, fault)), None)
    return with_own_cure(fault, advice) if advice else fault


def with_own_cure(fault: Fault, advice: str) -> Fault:
    own = [span for span in fault.callers if not locate.is_installed(span.path)][:1]
    return replace(
        fault,
        help=f"the library need not change: {advice}",
        related=(
            *fault.related,
            *(Related(span, f"your call: {advice}", is_cure=True) for span in own),
        ),
        callers=tuple(span for span in fault.callers if span not in own),
    )


def _avoids(bench: Bench, switch: Switch, fault: Fault) -> bool:
    holders = list(_holders(bench, switch))
    if not holders:
        return False
    coverage = Coverage()
    with bench.afresh(), ExitStack() as undo:
        for holder in holders:
            undo.callback(setattr, holder, switch.attribute, getattr(holder, switch.attribute))
        for holder in holders:
            setattr(holder, switch.attribute, switch.value)
        with coverage.recording(bench.example):
            result = bench.next_result(bench.example)
    # A library may take another line for the same step while it is exported.
    ran, stack = _statements(bench.coverage, bench), (fault.span, *fault.callers)
    place = next((each for each in map(locate.statement_key, stack) if each in ran), None)
    return (
        place is not None
        and place not in _statements(coverage, bench)
        and not state.differ(bench.eager(bench.example), result)
    )


def _statements(coverage: Coverage, bench: Bench) -> set[object]:
    return {locate.statement_key(locate.span_at(*at)) for at in coverage.lines([bench.example])}


def _holders(bench: Bench, switch: Switch) -> Iterator[Any]:
    for module in bench.state.modules:
        for holder in (module, getattr(module, "config", None)):
            value = getattr(holder, switch.attribute, None)
            if type(value) is type(switch.value) and value != switch.value:
                yield holder

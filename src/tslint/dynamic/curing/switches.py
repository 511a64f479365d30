"""Settings of the model, or of torch, that choose another way to the same result."""

from collections.abc import Iterator, Sequence

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.curing.plan import Intrusion, Way, wrapping
from tslint.dynamic.records.results import Fault
from tslint.dynamic.records.workarounds import Workaround
from tslint.dynamic.targets.program.libraries import Switch, switches_round
from tslint.dynamic.targets.recipes import quoted
from tslint.dynamic.targets.refused.calls import DISTRIBUTION
from tslint.internals.exporters import SIZE_SOLVER

_SWITCHED_OFF = """\
@contextmanager
def switched_off(switch):
    switch(False)
    try:
        yield
    finally:
        switch(True)"""
_VALIDATION = "torch.distributions.Distribution.set_default_validate_args"
_FAST_PATH = "torch.backends.mha.set_fastpath_enabled"
_WITHOUT_SOLVER = Workaround(
    "skips the exporter's solver for sizes, whose answer the graph does not need",
    imports=frozenset({"from unittest import mock"}),
    skipped=SIZE_SOLVER,
)
_UNPRINTED = Workaround(
    "gives each layer an empty `extra_repr`",
    ("for layer in model.modules():", "    layer.extra_repr = str"),
)
_ATTENTION_LAYERS = (
    "MultiheadAttention.forward",
    "TransformerEncoder.forward",
    "TransformerEncoderLayer.forward",
)


def other_settings(bench: Bench, fault: Fault, inside: Sequence[str]) -> Iterator[Way]:
    """`inside` names torch's own functions that the faulty statement runs."""
    for switch in switches_round(bench, fault):
        if lines := _statements(bench, switch):
            summary = f"sets `{switch.attribute.lstrip('_')}` to {switch.value!r}"
            yield Way.of(Intrusion.SETTING, Workaround(summary, lines), switch.attribute)
    if fault.cause.stage == "solver":
        yield Way.of(Intrusion.SETTING, _WITHOUT_SOLVER)
    if fault.cause.operator == "extra_repr":
        yield Way.of(Intrusion.SETTING, _UNPRINTED)
    if DISTRIBUTION in inside:
        yield _switching_off(bench, _VALIDATION, "has distributions skip the tests of arguments")
    if any(name in _ATTENTION_LAYERS for name in inside):
        yield _switching_off(bench, _FAST_PATH, "turns off the fast path of attention layers")


def _statements(bench: Bench, switch: Switch) -> tuple[str, ...]:
    """Empty for a switch that would change what the model returns."""
    value = quoted(switch.value) if isinstance(switch.value, str) else repr(switch.value)
    if switch.changes_outputs:
        return ()
    if not switch.setter:
        return (
            "for layer in model.modules():",
            f"    if hasattr(layer, {quoted(switch.attribute)}):",
            f"        layer.{switch.attribute} = {value}",
        )
    outermost: list[str] = []
    for name, module in bench.model.named_modules():
        is_within = any(not each or name.startswith(f"{each}.") for each in outermost)
        if hasattr(module, switch.setter) and not is_within:
            outermost.append(name)
    holders = (f"model.get_submodule({quoted(name)})" if name else "model" for name in outermost)
    return tuple(f"{holder}.{switch.setter}({value})" for holder in holders)


def _switching_off(bench: Bench, switch: str, summary: str) -> Way:
    line = wrapping(bench, f"switched_off({switch})")
    imports = frozenset({"from contextlib import contextmanager"})
    return Way.of(Intrusion.SETTING, Workaround(summary, (line,), (_SWITCHED_OFF,), imports))

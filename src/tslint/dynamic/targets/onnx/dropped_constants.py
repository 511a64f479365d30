"""The exporter's optimiser takes `x + 1e-8` for `x + 0`, which shows where `x` is near zero."""

from collections.abc import Collection
from typing import Any

from torch.overrides import TorchFunctionMode

from tslint import locate
from tslint.catalogue.export import TRANSLATION_MISMATCH
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import judge
from tslint.dynamic.records.artifact import Artifact, Mismatch
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import compare, inputs
from tslint.dynamic.runtime.labels import operator_name
from tslint.locate import Site

_LARGEST_DROPPED = 1e-8
_SUMS = frozenset({"add", "radd", "iadd", "sub", "isub"})
_CURE = (
    "pass `optimize=False` to `torch.onnx.export`; or use a constant above 1e-8, or "
    "`.clamp(min=...)` for a value that is never negative, which change eager results near zero"
)


class _Dropping(TorchFunctionMode):
    """Notes where a tiny number is added, and adds zero instead except at the `kept` places."""

    def __init__(self, kept: Collection[Site] = ()) -> None:
        super().__init__()
        self.found: dict[Site, float] = {}
        self._kept = kept

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_sum = operator_name(func).strip("_") in _SUMS and len(args) == 2
        if is_sum and _is_tiny(args[1]) and (sites := locate.current_sites()):
            self.found[sites[0]] = float(args[1])
            if sites[0] not in self._kept:
                args = args[0], 0.0
        return func(*args, **(kwargs or {}))


def _is_tiny(value: object) -> bool:
    return isinstance(value, float) and 0 < abs(value) <= _LARGEST_DROPPED


def dropped_constant_faults(bench: Bench, artifact: Artifact, mismatch: Mismatch) -> list[Fault]:
    """Those without which eager mode gives what the file does."""
    got = judge.result(bench, artifact, mismatch.example)
    if isinstance(got, Exception):
        return []

    def agrees(mode: _Dropping) -> bool:
        output = bench.rerun(mismatch.example, mode) or []
        return not compare.difference(output, got, slack=judge.slack_for(artifact.target, got))

    if not agrees(everywhere := _Dropping()):
        return []
    return [
        Fault(
            TRANSLATION_MISMATCH.code,
            site.expression,
            f"the ONNX exporter's optimiser drops this {number:g}, as if it were zero",
            mismatch.description,
            inputs.describe(mismatch.example),
            help=_CURE,
        )
        for site, number in everywhere.found.items()
        if not agrees(_Dropping(kept=[site]))
    ]

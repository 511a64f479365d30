"""Dropout that is kept on for sampling, and that the runtime removes when it loads the file."""

from typing import Any

from torch.overrides import TorchFunctionMode

from tslint import locate
from tslint.catalogue.export import TRANSLATION_MISMATCH
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.judging import noise, state
from tslint.dynamic.records.artifact import Artifact, Mismatch
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import seeds
from tslint.dynamic.runtime.labels import operator_name
from tslint.locate import Site

_OTHER_SEEDS = 3
_CURE = "draw the mask yourself, which the runtime keeps: `x * (torch.rand_like(x) >= p) / (1 - p)`"


def lost_dropout_faults(bench: Bench, artifact: Artifact) -> list[Fault]:
    """The comparison misses these, as it feeds eager mode's masks to a copy of the file."""
    # A model that was left in train mode is a fault of its own.
    if getattr(bench.model, "training", False) or not any(lost := artifact.lost_dropouts()):
        return []
    example = bench.example
    others = noise.with_other_seeds(bench, example, _OTHER_SEEDS)
    if not any(state.differ(bench.eager(example), other) for other in others):
        return []
    bench.rerun(example, calls := _Dropouts())
    sites = calls.sites
    if len(sites) == len(lost):
        sites = [each for each, is_lost in zip(sites, lost, strict=True) if is_lost]
    message = "this dropout stays on in eager mode, and ONNX Runtime switches it off"
    proof = (
        "two eager calls differ, and the runtime's EliminateDropout pass removes "
        f"{sum(lost)} of the file's {len(lost)} `Dropout` nodes when it loads the file"
    )
    witness = Mismatch(example, proof)
    return [
        fault_at(bench, TRANSLATION_MISMATCH, each, message, witness, help=_CURE)
        for each in sites or [()]
    ]


class _Dropouts(TorchFunctionMode):
    """Notes the calls that draw a dropout's mask, by themselves or inside an attention."""

    def __init__(self) -> None:
        super().__init__()
        self.sites: list[tuple[Site, ...]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = operator_name(func)
        if "dropout" not in name and "attention" not in name:
            return func(*args, **(kwargs or {}))
        before, result = seeds.torch_state(), func(*args, **(kwargs or {}))
        if seeds.torch_state() != before:
            self.sites.append(locate.current_sites())
        return result

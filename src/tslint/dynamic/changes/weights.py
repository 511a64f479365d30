"""Gives today's model a revision's weights, and leaves it what its own code computes or loads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from tslint.core.patching import patched
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.reinitialising import checkpoints_noticed
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.runtime import compare, device, inputs, seeds

_Pairs = dict[str, str]
"""For the name of each weight today, its name in the revision."""
_SAME_DRAWS = 1 - 1e-6
"""The correlation that shows two tensors to be the same random numbers, scaled or shifted."""


@dataclass(frozen=True)
class _Weight:
    value: Tensor
    """As the bench has it, which fills in what starts at zero."""
    built: Tensor
    """As the model's own code leaves it."""
    is_drawn: bool
    is_trainable: bool


@dataclass(frozen=True)
class Weights:
    """A model's `state_dict`, with where each entry comes from."""

    entries: Mapping[str, _Weight]
    in_order_of_use: Sequence[str]
    is_loaded: bool
    """Whether building the model loads a checkpoint."""
    is_instance: bool
    """Whether the model is built once, at import, so that what it draws cannot be told."""

    @classmethod
    def of(cls, bench: Bench) -> "Weights":
        if not isinstance(bench.model, nn.Module):
            return cls({}, (), is_loaded=False, is_instance=False)
        bench.reset()
        own, uses = _tensors(bench.model), _Uses()
        with checkpoints_noticed() as loaded:
            one, other = (_built(bench, bench.settings.seed + offset) for offset in (0, 1))
        entries = {}
        for name, tensor in own.items():
            [value] = compare.leaves(tensor)
            built = one.get(name, value)
            is_drawn = name not in other or not _equal(built, other[name])
            built = value if _equal(built, value) else built
            entries[name] = _Weight(value, built, is_drawn, tensor.requires_grad)
        bench.rerun(bench.example, uses)
        used = sorted(own, key=lambda name: uses.turns.get(id(own[name]), len(uses.turns)))
        origin = bench.subject.provenance
        named = origin and getattr(origin.module, origin.expression, None)
        is_loaded = bool(loaded) or not bench.subject.may_reinitialise
        return cls(entries, used, is_loaded, isinstance(named, nn.Module))


def ways_to_lend(bench: Bench, old: Weights) -> Iterator[None]:
    """Loads the old weights into the working copy, in each way that renamed layers allow."""
    new = Weights.of(bench)
    if not new.entries:
        return
    own = {name: each.value for name, each in new.entries.items()}
    for pairs in _matchings(old, new):
        lent = {
            name: old.entries[former].value
            for name, former in pairs.items()
            if _may_lend(old.entries[former], new.entries[name], old, new)
        }
        bench.reset()
        bench.load_weights({**bench.model.state_dict(), **own, **lent})
        yield


def _may_lend(then: _Weight, now: _Weight, old: Weights, new: Weights) -> bool:
    """Whether the old value only held a place. What was computed or loaded is part of the model."""
    if _equal(then.built, now.built):
        return True
    if then.is_drawn:
        is_redrawn = now.is_drawn and not _is_rescaled(then.built, now.built)
        return then.is_trainable or is_redrawn or (new.is_loaded and not now.is_drawn)
    is_uniform = bool((then.built == then.built.flatten()[:1]).all())
    return then.is_trainable and not old.is_loaded and (is_uniform or old.is_instance)


def _matchings(old: Weights, new: Weights) -> list[_Pairs]:
    """By name, the likeliest first. Renamed layers go by the order of definition, or of use."""
    found: list[_Pairs] = []
    for then, now in (
        (list(old.entries), list(new.entries)),
        (old.in_order_of_use, new.in_order_of_use),
    ):
        shapes = [{n: each.value.shape for n, each in side.entries.items()} for side in (old, new)]
        pairs = {name: name for name in now if shapes[0].get(name) == shapes[1][name]}
        # Numbered layers pass their names on, as when a `Sequential` gains an activation.
        places = [[name in pairs for name in side] for side in (then, now)]
        is_alike = [shapes[0][name] for name in then] == [shapes[1][name] for name in now]
        shifted = [dict(zip(now, then, strict=True))] if is_alike and places[0] != places[1] else []
        spare = [name for name in then if name not in pairs]
        for name in (name for name in now if name not in pairs):
            fitting = (each for each in spare if shapes[0][each] == shapes[1][name])
            if former := next(fitting, None):
                pairs[name] = former
                spare.remove(former)
        found += (each for each in (pairs, *shifted) if each not in found)
    needed = [name for name, each in new.entries.items() if each.is_trainable]
    if complete := [pairs for pairs in found if all(name in pairs for name in needed)]:
        return complete
    lacking = next(name for name in needed if name not in found[0])
    raise Unchecked(f"its weight `{lacking}` had no match then, so the two cannot be alike")


def _built(bench: Bench, seed: int) -> dict[str, Tensor]:
    """The weights of a new model. A factory's own seed would make what it draws seem computed."""
    seeds.seed_all(seed)
    with (
        device.serving(bench.settings, simulate=bench.simulated),
        patched(torch, "manual_seed", lambda *_, **__: torch.default_generator),
    ):
        tensors = _tensors(bench.subject.build())
    return {n: compare.leaves(t)[0] for n, t in tensors.items() if not nn.parameter.is_lazy(t)}


def _tensors(model: nn.Module) -> dict[str, Tensor]:
    entries = model.state_dict(keep_vars=True).items()
    return {name: t for name, t in entries if isinstance(t, Tensor) and not t.is_quantized}


def _equal(one: Tensor, other: Tensor) -> bool:
    return one.dtype == other.dtype and torch.equal(one, other)


def _is_rescaled(one: Tensor, other: Tensor) -> bool:
    if one.numel() < 3 or one.is_complex() or other.is_complex():
        return False
    correlation = torch.corrcoef(torch.stack([one.flatten().double(), other.flatten().double()]))
    return bool(correlation[0, 1].abs() > _SAME_DRAWS)


class _Uses(TorchFunctionMode):
    """Numbers the tensors in the order in which operators are first given them."""

    def __init__(self) -> None:
        super().__init__()
        self.turns: dict[int, int] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for tensor in inputs.operands((*args, *(kwargs or {}).values())):
            self.turns.setdefault(id(tensor), len(self.turns))
        return func(*args, **(kwargs or {}))

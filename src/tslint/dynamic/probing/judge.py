"""Whether an artifact gives what eager mode gives, as far as rounding lets one tell."""

import math
from typing import Any

import torch
from torch import Tensor

from tslint.deploy.runtime import machine, screening
from tslint.deploy.runtime.precision import exact_arithmetic
from tslint.dynamic import raised
from tslint.dynamic.artifact import Artifact, Mismatch
from tslint.dynamic.probing import compare, inputs, seeds
from tslint.dynamic.probing.bench import Bench
from tslint.dynamic.subject import Example

_NOISE = 1e-4
"""As a share of what the example gives."""
_AMPLIFICATION = 30
"""How many times the effect of rounding the input an artifact may be off by."""


def result(bench: Bench, artifact: Artifact, example: Example) -> list[Tensor] | Exception:
    example = inputs.copied(example)
    seeds.seed_all(bench.settings.seed)
    jit: Any = torch.jit
    try:
        with (
            torch.no_grad(),
            jit.optimized_execution(False),
            exact_arithmetic(on_gpu=bench.on_real_gpu),
            screening.refusals_worded(),
        ):
            return compare.leaves(artifact.run(example))
    except Exception as error:
        machine.note(error)
        return error


def mismatch(bench: Bench, artifact: Artifact, example: Example) -> Mismatch | None:
    wanted = bench.eager(example)
    return compared(bench, artifact, example, wanted, result(bench, artifact, example))


def compared(
    bench: Bench,
    artifact: Artifact,
    example: Example,
    wanted: list[Tensor],
    got: list[Tensor] | Exception,
    noun: str | None = None,
) -> Mismatch | None:
    target = artifact.target
    noun = noun or target.noun
    if isinstance(got, Exception):
        return Mismatch(example, f"eager runs and {noun} raises {raised.summary(got)}", got)
    has_own_noise = target.own_kernels and bench.draws_torch
    found = compare.difference(wanted, got, slack=target.tolerance, values=not has_own_noise)
    if found is None or _is_rounding(bench, example, found):
        return None
    if target.own_kernels and _is_noise(bench, found):
        return None
    reinitialised = bench.reinitialised and math.isfinite(found.gap)
    description = found.describe(noun) + (" (with woken weights)" if reinitialised else "")
    return Mismatch(example, description, reinitialised=reinitialised)


def _is_rounding(bench: Bench, example: Example, found: compare.Difference) -> bool:
    """Whether eager mode itself moves that far when its input is rounded differently."""
    if found.gap > max(1e-2 * found.scale, 1e-6):
        return False
    nudged = bench.planner.nudged(example)
    if not (bench.accepts(example) and bench.accepts(nudged)):
        return False
    own = compare.difference(bench.eager(example), bench.eager(nudged), slack=0.0)
    limit = _AMPLIFICATION
    return own is not None and found.gap <= limit * own.gap <= limit**2 * found.gap


def _is_noise(bench: Bench, found: compare.Difference) -> bool:
    """Whether both sides give next to nothing, as a norm does for a constant input."""
    scales = map(compare.scale_of, bench.eager(bench.example))
    return max(found.gap, found.scale) < _NOISE * min(scales, default=0)

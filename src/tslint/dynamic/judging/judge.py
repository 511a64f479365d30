"""Whether an artifact gives what eager mode gives, as far as rounding and chance let one tell."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import isfinite

import torch
from torch import Tensor

from tslint.core.targets import Target
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import eager_causes, lossy, noise, rounding, ties
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Artifact, Decision, Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import compare, inputs, machine, pieces, screening, seeds
from tslint.dynamic.runtime.precision import exact_arithmetic
from tslint.dynamic.sandbox import memory
from tslint.internals import torchscript

_SWAMPED = 0.03
"""The share of an output at which eager mode's own rounding error would hide any fault."""
_MOST_FROM_SAME_KERNELS = 0.1
"""The largest share of an output that rounding can explain, if the kernels are torch's own."""
_OTHER_SEEDS = 3
_ROUNDING = "rounding alone decides an output; give `examples` like real data, and trained weights"
_TIES = "near-ties decide an output; load trained weights, or return the scores alone"
_NOISE = "{} cannot be given eager mode's random numbers; pass the noise in as an input"


@dataclass(frozen=True)
class Judgement:
    """The comparison on one input. The artifact agrees if no mismatch or doubt is recorded."""

    mismatch: Mismatch | None = None
    undecided: str | None = None
    """Why this input shows neither agreement nor a fault, and the cure."""
    near_ties: Sequence[ties.Tie] = ()
    """The places where the artifact chose otherwise among values equal but for rounding."""


def result(bench: Bench, artifact: Artifact, example: Example) -> list[Tensor] | Exception:
    """The artifact's result or error, given eager mode's random numbers, which it then keeps."""
    run = partial(_result, bench, artifact, example)
    trials = []
    for got in _with_each_pairing(bench, artifact, example, run):
        if isinstance(got, Exception) or not bench.accepts(example):
            return got
        wanted = bench.eager(example)
        if not compare.difference(wanted, got, slack=slack_for(artifact.target, got)):
            return got
        trials.append((compare.distance(wanted, got), artifact.noise, got))
    _, artifact.noise, got = min(trials, key=lambda trial: trial[0])
    return got


def _with_each_pairing(
    bench: Bench, artifact: Artifact, example: Example, run: Callable[[], list[Tensor] | Exception]
) -> Iterator[list[Tensor] | Exception]:
    if kinds := artifact.noise_kinds():
        for artifact.noise in noise.drawn(bench, example).pairings(kinds):
            yield run()
        return
    seeds.seed_all(bench.settings.seed)
    start = seeds.torch_state()
    got = run()
    has_drawn = seeds.torch_state() != start
    yield got
    # A further call would move the file's own state out of step with eager mode's.
    for mode in (
        noise.realignments(bench, example, run) if has_drawn and not bench.writes_state else ()
    ):
        with mode:
            got = run()
        yield got


def _result(bench: Bench, artifact: Artifact, example: Example) -> list[Tensor] | Exception:
    with torchscript.unoptimised():
        got = _run(bench, artifact, example)
    if isinstance(got, Exception) and artifact.target.format == "torchscript":
        # A loaded trace holds a Python float as float64, until the default executor rewrites it.
        is_by_dtype = "double" in raised.summary(got).lower()
        return _run(bench, artifact, example) if is_by_dtype else got
    return got


def _run(bench: Bench, artifact: Artifact, example: Example) -> list[Tensor] | Exception:
    memory.release()
    example = inputs.copied(example)
    seeds.seed_all(bench.settings.seed)
    try:
        with (
            torch.no_grad(),
            exact_arithmetic(on_gpu=bench.on_real_gpu),
            screening.refusals_worded(),
        ):
            return compare.leaves(artifact.run(example), may_change=bench.writes_state)
    except Exception as error:
        machine.note(error)
        return error


def slack_for(target: Target, outputs: Sequence[Tensor]) -> float:
    """The factor on the tolerance for a runtime's approximations. 16-bit outputs need none."""
    is_coarse = any(each.dtype in (torch.float16, torch.bfloat16) for each in outputs)
    return 1.0 if is_coarse else target.tolerance


def mismatch(bench: Bench, artifact: Artifact, example: Example) -> Mismatch | None:
    return judgement(bench, artifact, example).mismatch


def judgement(bench: Bench, artifact: Artifact, example: Example) -> Judgement:
    wanted = bench.eager(example)
    return judged(bench, artifact, example, wanted, result(bench, artifact, example))


def compared(
    bench: Bench,
    artifact: Artifact,
    example: Example,
    wanted: list[Tensor],
    got: list[Tensor] | Exception,
    noun: str | None = None,
) -> Mismatch | None:
    return judged(bench, artifact, example, wanted, got, noun).mismatch


def judged(
    bench: Bench,
    artifact: Artifact,
    example: Example,
    wanted: list[Tensor],
    got: list[Tensor] | Exception,
    noun: str | None = None,
) -> Judgement:
    """Judge `got` against `wanted`: eager mode's result, in its first state or a later one."""
    target = artifact.target
    noun = noun or target.noun
    if isinstance(got, Exception):
        raises = f"eager runs and {noun} raises {raised.summary(got)}"
        return Judgement(Mismatch(example, raises, got))
    if artifact.precision and not _has_own_noise(bench, artifact, example):
        is_varied = bench.planner.is_varied(example)
        loss = lossy.loss(wanted, got, artifact.precision, are_rows_alike=is_varied)
        return Judgement(Mismatch(example, loss.describe(noun)) if loss else None)
    slack = slack_for(target, got)
    if (found := compare.difference(wanted, got, slack=slack)) is None:
        return Judgement()
    is_usual = bench.accepts(example) and not compare.difference(bench.eager(example), wanted)
    decisions = artifact.decisions(example) if is_usual else ()
    run = None
    if decisions or _may_be_rounding(target, found, wanted, got):
        run = rounding.rerun(bench, example, decisions or ())
    if run is not None:
        reference, errors = run.outputs if is_usual else wanted, run.errors
        found = compare.difference(reference, got, slack=slack, errors=errors)
        if found and isfinite(found.gap):
            errors = _with_jitter(bench, example, decisions or (), run)
            found = compare.difference(reference, got, slack=slack, errors=errors)
        if found is None:
            is_swamped = any(map(_is_swamped, run.outputs, errors))
            return Judgement(undecided=_ROUNDING if is_swamped else None, near_ties=run.ties)
    reinitialised = bench.reinitialised and isfinite(found.gap)
    description = found.describe(noun) + (" (with woken weights)" if reinitialised else "")
    witness = Mismatch(example, description, reinitialised=reinitialised)
    if not is_usual:
        return Judgement(witness)
    if target.own_kernels:
        if _has_own_noise(bench, artifact, example) and _is_due_to_noise(
            bench, example, got, slack
        ):
            return Judgement(undecided=_NOISE.format(noun))
        shaken = ties.shaken(partial(bench.rerun, example), bench.settings.seed)
        if decisions is None and _is_due_to_ties(wanted, got, shaken, slack):
            return Judgement(undecided=_TIES)
    return _with_causes(bench, target, witness, run, got)


def _may_be_rounding(
    target: Target, found: compare.Difference, wanted: list[Tensor], got: list[Tensor]
) -> bool:
    """Whether rounding might explain a difference, so that the costly float64 run is worth it."""
    if target.own_kernels:
        return not compare.difference(wanted, got, values=False)
    return found.gap <= max(_MOST_FROM_SAME_KERNELS * found.scale, 1e-6)


def _with_jitter(
    bench: Bench, example: Example, decisions: Sequence[Decision], run: rounding.Rerun
) -> list[Tensor]:
    other = rounding.rerun(bench, example, decisions, jitter=True)
    if other is None or compare.difference(run.outputs, other.outputs, values=False):
        return run.errors
    return [torch.maximum(*pair) for pair in zip(run.errors, other.errors, strict=True)]


def _with_causes(
    bench: Bench, target: Target, witness: Mismatch, run: rounding.Rerun | None, got: list[Tensor]
) -> Judgement:
    def agrees(other: list[Tensor]) -> bool:
        return not compare.difference(other, got, slack=target.tolerance)

    if (causes := eager_causes.fast_path_faults(bench, target, witness, agrees)) is not None:
        return Judgement(replace(witness, causes=tuple(causes)) if causes else None)
    causes = eager_causes.overflow_faults(bench, target, witness, run, agrees) if run else []
    return Judgement(replace(witness, causes=tuple(causes)))


def _is_swamped(output: Tensor, errors: Tensor) -> bool:
    return bool(errors.numel()) and float(errors.median()) > _SWAMPED * pieces.scale_of(output)


def _has_own_noise(bench: Bench, artifact: Artifact, example: Example) -> bool:
    kinds = artifact.noise_kinds()
    if kinds is not None and not kinds:
        return False
    draws = noise.drawn(bench, example)
    return bool(draws.unknown or (kinds is None and draws.numbers))


def _is_due_to_noise(bench: Bench, example: Example, got: list[Tensor], slack: float) -> bool:
    """Whether all that differs is something that another seed changes too."""
    others = list(noise.with_other_seeds(bench, example, _OTHER_SEEDS))
    wanted = bench.eager(example)
    if len(got) != len(wanted) or any(len(other) != len(wanted) for other in others):
        return any(len(other) != len(wanted) for other in others)
    for own, theirs, *alternatives in zip(wanted, got, *others, strict=True):
        if compare.difference([own], [theirs], slack=slack):
            values = own.shape == theirs.shape
            if not any(compare.difference([own], [each], values=values) for each in alternatives):
                return False
    return True


def _is_due_to_ties(
    wanted: list[Tensor], got: list[Tensor], others: Iterable[list[Tensor]], slack: float
) -> bool:
    """Whether all that differs is something that near-ties change too."""
    if len(wanted) != len(got):
        return False
    unexplained = [compare.differing(*pair, slack) for pair in zip(wanted, got, strict=True)]
    for other in (each for each in others if len(each) == len(wanted)):
        for number, pair in enumerate(zip(wanted, other, strict=True)):
            is_resized = wanted[number].shape != got[number].shape
            if pair[0].shape != pair[1].shape:
                unexplained[number] = torch.tensor(False)
            elif not is_resized:
                unexplained[number] = unexplained[number] & ~compare.differing(*pair, slack)
        if not any(each.any() for each in unexplained):
            return True
    return False

"""Applies `optimize_for_inference`, and tells rounding from a bug."""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tslint.catalogue import deploy as rules
from tslint.dynamic.files.serving.reload import check_reload
from tslint.dynamic.files.serving.saved import Saved
from tslint.dynamic.judging import lossy, rounding, ties
from tslint.dynamic.records.artifact import Artifact
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.raised import first_line
from tslint.dynamic.records.results import Checked, Fault
from tslint.dynamic.runtime import compare, machine
from tslint.dynamic.runtime.precision import exact_arithmetic
from tslint.internals import torchscript
from tslint.locate import blame, error_frames

_CALLS = 3
"""The executor rewrites the graph during the second call, so the third is the one to judge."""
_SLACK = 10.0
"""The factor on the tolerance for fused kernels, as for those of another runtime."""
_TIES = 0.01
"""The share of an integer output, such as an `argmax`, that rounding may flip."""


@dataclass(frozen=True, order=True)
class _Drift:
    """How far optimising moves one output. The greater drift is the worse one."""

    is_beyond_rounding: bool
    share: float
    text: str
    given: Saved = field(compare=False)
    own_errors: Callable[[], list[Tensor]] | None = field(default=None, compare=False)
    """Gives eager mode's rounding errors in this output. It costs several runs."""


def check_optimization(
    saved: Saved, save_within: float | None = None, further: Iterable[Example] = ()
) -> Checked:
    """Compares the model with its optimised form, on its example and on the `further` ones.

    Given `save_within`, it also reloads the optimised form.
    """
    try:
        model = _in_eval_mode(saved)
        runs = [(saved, _outputs(saved, model))]
    except Exception as error:
        return Checked(unchecked=f"not optimised, as it fails without that: {first_line(error)}")
    others = [] if saved.method == "forward" else [saved.method]
    stage, given = "`optimize_for_inference` crashes on this model", saved
    drifts: list[_Drift] = []
    try:
        optimised = _in_eval_mode(saved)
        optimised.loaded = torchscript.optimize_for_inference(optimised.loaded, others)
        stage = "the model fails after `optimize_for_inference`"
        for given, plain in chain(runs, _runs(saved, model, further)):
            drifts += _drifts(given, plain, _outputs(given, optimised))
            if any(drift.is_beyond_rounding for drift in drifts):
                break
    except Exception as error:
        if reason := machine.fault_in(error):
            return Checked(unchecked=f"not optimised, as {reason}")
        span = blame(error_frames(str(error)), saved.optimised_at or saved.place)
        proof = f"on {saved.device} it raises: {first_line(error)}"
        return Checked((given.fault(rules.OPTIMIZE_FAILURE, stage, proof, span=span),))
    checked = Checked(remarks=(f"optimised on {saved.device}, the results do not move",))
    if drifts:
        checked = Checked((_fault(max(drifts)),))
    if save_within is not None:
        checked += _save_and_reload(saved, optimised.loaded, save_within)
    return checked


def _runs(
    saved: Saved, model: Artifact, examples: Iterable[Example]
) -> Iterator[tuple[Saved, list[Tensor]]]:
    """The results before optimising. An input that fails even so is another check's finding."""
    for example in examples:
        given = replace(saved, example=example)
        try:
            yield given, _outputs(given, model)
        except Exception as error:
            machine.note(error)


def _in_eval_mode(saved: Saved) -> Artifact:
    artifact = saved.load()
    artifact.loaded.eval()
    return artifact


def _outputs(saved: Saved, artifact: Artifact) -> list[Tensor]:
    with exact_arithmetic(on_gpu=saved.device != "cpu"):
        return compare.leaves([saved.run(artifact) for _ in range(_CALLS)][-1])


def _own_errors(saved: Saved) -> list[Tensor]:
    """How far rounding takes each element before optimising. Empty if that is unknown.

    A step such as `round` jumps at a near-tie, which the float64 run does not show.
    """

    def under(mode: Any) -> list[Tensor] | None:
        model = _in_eval_mode(saved)
        with suppress(Exception), saved.seeded(), mode:
            return compare.leaves(model.run(saved.placed()))
        return None

    call = partial(_in_eval_mode(saved).run, saved.placed())
    with saved.seeded(), torchscript.unoptimised(), exact_arithmetic(on_gpu=saved.device != "cpu"):
        if (run := rounding.shadowed(call, saved.seed)) is None:
            return []
        errors = run.errors
        for other in ties.shaken(under, saved.seed):
            if not compare.difference(run.outputs, other, values=False):
                jumps = replace(run, precise=other).errors
                errors = [torch.maximum(*pair) for pair in zip(errors, jumps, strict=True)]
    return errors


def _drifts(saved: Saved, plain: list[Tensor], optimised: list[Tensor]) -> Iterator[_Drift]:
    if resized := compare.difference(plain, optimised, values=False):
        yield _Drift(True, math.inf, resized.describe("the optimised model"), saved)
        return
    all_errors = cache(partial(_own_errors, saved))

    def errors_in(number: int) -> list[Tensor]:
        return [each for each in all_errors()[number : number + 1] if each.numel()]

    for number, (before, after) in enumerate(zip(plain, optimised, strict=True)):
        error = lossy.error_of([before], [after])
        place = f" in output {number}" * (len(plain) > 1)
        if not error.absolute:
            continue
        if not (before.is_floating_point() or before.is_complex()):
            flipped, count = int((before != after).sum()), before.numel()
            text = f"{flipped} of the {count} values{place} change"
            yield _Drift(flipped > max(1, _TIES * count), error.share, text, saved)
            continue
        differs = partial(compare.difference, [before], [after], slack=_SLACK)
        is_beyond = bool(differs() and differs(errors=errors_in(number)))
        text = f"results move by {error.absolute:.1e}{place} (relative {error.share:.1e})"
        yield _Drift(is_beyond, error.share, text, saved, partial(errors_in, number))


def _fault(drift: _Drift) -> Fault:
    rule, effect = rules.OPTIMIZE_ROUNDING, "moves the results only by rounding"
    if drift.is_beyond_rounding:
        rule, effect = rules.OPTIMIZE_DRIFT, "changes the results by more than rounding"
    saved = drift.given
    proof = f"on {saved.device}, {drift.text}"
    if drift.own_errors:
        errors = drift.own_errors()
        own = f"against float64 is {float(errors[0].max()):.1e}" if errors else "is unknown"
        proof += f"; eager's own error {own}"
    return saved.fault(rule, f"`optimize_for_inference` {effect}", proof, span=saved.optimised_at)


def _save_and_reload(saved: Saved, optimised: Any, timeout: float) -> Checked:
    """A note if the optimised model does not reload. To optimise after loading is right."""
    with tempfile.TemporaryDirectory(prefix="tslint-", ignore_cleanup_errors=True) as folder:
        again = replace(saved, path=Path(folder, "optimised.pt"), shown="the optimised model")
        try:
            optimised.save(str(again.path))
        except Exception as error:
            return Checked(remarks=(f"the optimised model cannot be saved: {first_line(error)}",))
        checked = check_reload(replace(again, optimised_at=saved.place), timeout)
    code = rules.SAVE_AFTER_OPTIMIZE.code
    notes = tuple(_as_advice(fault) for fault in checked.faults if fault.code == code)
    return replace(checked, faults=notes)


def _as_advice(fault: Fault) -> Fault:
    message = "this model would not load if it were saved after `optimize_for_inference`"
    return replace(fault, severity="note", message=message)

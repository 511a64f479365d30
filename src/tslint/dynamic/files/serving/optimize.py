"""Applies `optimize_for_inference`, and tells rounding from a bug."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from tslint.catalogue import deploy as rules
from tslint.dynamic.files.serving.reload import check_reload
from tslint.dynamic.files.serving.saved import Saved
from tslint.dynamic.judging import lossy, rounding
from tslint.dynamic.records.artifact import Artifact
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


def check_optimization(saved: Saved, save_within: float | None = None) -> Checked:
    """Compares the model with its optimised form, and reloads that given `save_within`."""
    try:
        plain = _outputs(saved, _in_eval_mode(saved))
    except Exception as error:
        return Checked(unchecked=f"not optimised, as it fails without that: {first_line(error)}")
    others = [] if saved.method == "forward" else [saved.method]
    stage = "`optimize_for_inference` crashes on this model"
    try:
        optimised = _in_eval_mode(saved)
        optimised.loaded = torchscript.optimize_for_inference(optimised.loaded, others)
        stage = "the model fails after `optimize_for_inference`"
        outputs = _outputs(saved, optimised)
    except Exception as error:
        if reason := machine.fault_in(error):
            return Checked(unchecked=f"not optimised, as {reason}")
        span = blame(error_frames(str(error)), saved.optimised_at or saved.place)
        proof = f"on {saved.device} it raises: {first_line(error)}"
        return Checked((saved.fault(rules.OPTIMIZE_FAILURE, stage, proof, span=span),))
    checked = _judge(saved, plain, outputs, _own_errors(saved))
    if save_within is not None:
        checked += _save_and_reload(saved, optimised.loaded, save_within)
    return checked


def _in_eval_mode(saved: Saved) -> Artifact:
    artifact = saved.load()
    artifact.loaded.eval()
    return artifact


def _outputs(saved: Saved, artifact: Artifact) -> list[Tensor]:
    with exact_arithmetic(on_gpu=saved.device != "cpu"):
        return compare.leaves([saved.run(artifact) for _ in range(_CALLS)][-1])


def _own_errors(saved: Saved) -> list[Tensor] | None:
    """How far the model is from float64 before it is optimised, for each element."""
    call = partial(_in_eval_mode(saved).run, saved.placed())
    with saved.seeded(), torchscript.unoptimised(), exact_arithmetic(on_gpu=saved.device != "cpu"):
        run = rounding.shadowed(call, saved.seed)
    return run.errors if run else None


def _judge(
    saved: Saved, plain: list[Tensor], optimised: list[Tensor], errors: list[Tensor] | None
) -> Checked:
    drift, place = lossy.error_of(plain, optimised), saved.optimised_at or saved.place
    if not drift.absolute:
        return Checked(remarks=(f"optimised on {saved.device}, the results do not move",))
    own = max((float(each.max()) for each in errors or () if each.numel()), default=None)
    proof = f"results move by {drift.absolute:.1e} (relative {drift.share:.1e}); eager's own error "
    proof += "is unknown" if own is None else f"against float64 is {own:.1e}"
    if resized := compare.difference(plain, optimised, values=False):
        proof = resized.describe("the optimised model")
    is_changed = resized or compare.difference(
        plain, list(map(_without_ties, plain, optimised)), slack=_SLACK, errors=errors
    )
    rule, effect = rules.OPTIMIZE_ROUNDING, "moves the results only by rounding"
    if is_changed:
        rule, effect = rules.OPTIMIZE_DRIFT, "changes the results by more than rounding"
    message = f"`optimize_for_inference` {effect}"
    return Checked((saved.fault(rule, message, f"on {saved.device}, {proof}", span=place),))


def _without_ties(plain: Tensor, optimised: Tensor) -> Tensor:
    """The optimised output, or the plain one if they are whole numbers of which few differ."""
    is_whole = not (plain.is_floating_point() or plain.is_complex())
    is_tied = is_whole and int((plain != optimised).sum()) <= max(1, _TIES * plain.numel())
    return plain if is_tied else optimised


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

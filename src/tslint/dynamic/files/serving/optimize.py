"""Applies `optimize_for_inference`, and tells rounding from a bug."""

import math
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from tslint.catalogue import deploy as rules
from tslint.core.finding import Finding
from tslint.dynamic.files.serving.reload import check_reload
from tslint.dynamic.files.serving.saved import Checked, ModelCall, Saved
from tslint.dynamic.records.raised import first_line
from tslint.dynamic.runtime import machine
from tslint.dynamic.runtime.inputs import tensors_in
from tslint.dynamic.runtime.precision import exact_arithmetic
from tslint.internals import torchscript
from tslint.locate import blame, error_frames

_CALLS = 3
"""The executor rewrites the graph during the second call, so the third is the one to judge."""
_ROUNDING_RATIO = 10
_ROUNDING_EPSILONS = 100
_ROUNDING_WITHOUT_REFERENCE = 1e-3
_TIES = 0.01
"""The share of an integer output, such as an `argmax`, that rounding may flip."""


@dataclass(frozen=True)
class Drift:
    """Of one output: the largest differences, and the largest value."""

    absolute: float
    scale: float
    own: float | None
    epsilon: float

    @property
    def relative(self) -> float:
        return self.absolute / (self.scale or 1)

    @property
    def is_rounding(self) -> bool:
        if self.relative <= _ROUNDING_EPSILONS * self.epsilon and self.epsilon < 1e-6:
            return True
        if self.own is None:
            return self.relative <= max(_ROUNDING_WITHOUT_REFERENCE, _ROUNDING_RATIO * self.epsilon)
        return self.absolute <= _ROUNDING_RATIO * max(self.own, self.epsilon * self.scale)

    def __str__(self) -> str:
        moved = f"results move by {self.absolute:.1e} (relative {self.relative:.1e})"
        if self.own is None:
            return f"{moved}; the model does not run in float64, so eager's own error is unknown"
        ratio = f", a ratio of {self.absolute / self.own:.2g}" if self.own else ""
        return f"{moved}; eager's own error against float64 is {self.own:.1e}{ratio}"


def check_optimization(
    saved: Saved,
    call: ModelCall,
    *,
    eager: Callable[[], Any] | None = None,
    save_within: float | None = None,
) -> Checked:
    """`eager` builds the original model. With `save_within` seconds, the result is reloaded too."""
    try:
        plain = _outputs(saved, saved.load().eval(), call)
    except Exception as error:
        return Checked(unchecked=f"not optimised, as it fails without that: {first_line(error)}")
    others = [] if call.method == "forward" else [call.method]
    stage = "`optimize_for_inference` crashes on this model"
    try:
        optimised = torchscript.optimize_for_inference(saved.load().eval(), others)
        stage = "the model fails after `optimize_for_inference`"
        outputs = _outputs(saved, optimised, call)
    except Exception as error:
        if reason := machine.fault_in(error):
            return Checked(unchecked=f"not optimised, as {reason}")
        span = blame(error_frames(str(error)), saved.optimised_at or saved.place)
        proof = f"on {saved.device} it raises: {first_line(error)}"
        return Checked((saved.finding(rules.OPTIMIZE_FAILURE, stage, proof, span=span),))
    checked = _judge(saved, plain, outputs, _in_float64(saved, call, eager, plain))
    if save_within is not None:
        checked += _save_and_reload(saved, optimised, save_within)
    return checked


def _outputs(saved: Saved, model: Any, call: ModelCall) -> list[torch.Tensor]:
    for _ in range(_CALLS):
        with saved.seeded(), exact_arithmetic(on_gpu=saved.device != "cpu"):
            outputs = call.on(model)
    return [tensor.to_dense().cpu() for tensor in tensors_in(outputs)]


def _in_float64(
    saved: Saved, call: ModelCall, eager: Callable[[], Any] | None, plain: list[torch.Tensor]
) -> list[torch.Tensor] | None:
    """The loaded model serves where it can: its constants and casts may hold it to float32."""
    precise = call.map(lambda tensor: tensor.double() if tensor.is_floating_point() else tensor)
    for build in filter(None, (saved.load, eager)):
        with suppress(Exception):
            outputs = _outputs(saved, build().eval().double(), precise)
            # Random numbers differ between dtypes, and then this is no reference.
            if all(_is_reference(*pair) for pair in zip(outputs, plain, strict=True)):
                return outputs
    return None


def _is_reference(precise: torch.Tensor, plain: torch.Tensor) -> bool:
    if not plain.is_floating_point():
        return True
    comparable = precise.shape == plain.shape and precise.dtype == torch.float64
    return comparable and _distance(precise, plain) <= 0.1 * _scale(plain)


def _judge(
    saved: Saved,
    plain: list[torch.Tensor],
    optimised: list[torch.Tensor],
    precise: list[torch.Tensor] | None,
) -> Checked:
    def changed(proof: str) -> Checked:
        message = "`optimize_for_inference` changes the results by more than rounding"
        proof = f"on {saved.device}, {proof}"
        return Checked((saved.finding(rules.OPTIMIZE_DRIFT, message, proof, span=place),))

    place = saved.optimised_at or saved.place
    before, after = ([tuple(tensor.shape) for tensor in side] for side in (plain, optimised))
    if before != after:
        return changed(f"the shapes of the outputs change from {before} to {after}")
    drifts = []
    for index, (left, right) in enumerate(zip(plain, optimised, strict=True)):
        if left.is_floating_point() or left.is_complex():
            own = _distance(left, precise[index]) if precise else None
            epsilon = torch.finfo(left.dtype).eps
            drifts.append(Drift(_distance(left, right), _scale(left), own, epsilon))
        elif (flipped := int((left != right).sum())) > max(1, _TIES * left.numel()):
            return changed(f"{flipped} of the {left.numel()} values of output {index} change")
    worst = max(drifts, key=lambda drift: (not drift.is_rounding, drift.relative), default=None)
    if worst is None or worst.absolute == 0:
        return Checked(remarks=(f"optimised on {saved.device}, the results do not move",))
    if not worst.is_rounding:
        return changed(str(worst))
    note = saved.finding(
        rules.OPTIMIZE_ROUNDING,
        "`optimize_for_inference` moves the results only by rounding",
        f"on {saved.device}, {worst}",
        span=place,
    )
    return Checked((note,))


def _distance(left: torch.Tensor, right: torch.Tensor) -> float:
    same = (left == right) | (left.isnan() & right.isnan())
    wide = torch.promote_types(left.dtype, torch.float64)
    gaps = (left.to(wide) - right.to(wide))[~same].abs().nan_to_num(math.inf, math.inf)
    return float(gaps.max()) if gaps.numel() else 0.0


def _scale(tensor: torch.Tensor) -> float:
    finite = tensor[tensor.isfinite()].abs()
    return float(finite.max()) if finite.numel() else 0.0


def _save_and_reload(saved: Saved, optimised: Any, timeout: float) -> Checked:
    """Only a note: nothing says that the user saves it, and to optimise after loading is right."""
    with tempfile.TemporaryDirectory(prefix="tslint-", ignore_cleanup_errors=True) as folder:
        again = replace(saved, path=Path(folder, "optimised.pt"), shown="the optimised model")
        try:
            optimised.save(str(again.path))
        except Exception as error:
            return Checked(remarks=(f"the optimised model cannot be saved: {first_line(error)}",))
        checked = check_reload(replace(again, optimised_at=saved.place), timeout)
    code = rules.SAVE_AFTER_OPTIMIZE.code
    notes = tuple(_as_advice(finding) for finding in checked.findings if finding.code == code)
    return replace(checked, findings=notes)


def _as_advice(finding: Finding) -> Finding:
    message = "this model would not load if it were saved after `optimize_for_inference`"
    return replace(finding, severity="note", message=message)

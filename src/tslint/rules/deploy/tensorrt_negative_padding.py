import re

from tslint.analysis.library.exporters import TensorRtInput
from tslint.analysis.library.layers import kind_of
from tslint.analysis.values import Value, integer, leaves
from tslint.catalogue.deploy import TENSORRT_NEGATIVE_PADDING
from tslint.rules.check import JIT, Problem, check


@check(TensorRtInput, phases=("script", "forward"))
def tensorrt_negative_padding(step: TensorRtInput) -> Problem | None:
    """Where the frontend is the default one, `tslint.audit.tensorrt` settles it by the version."""
    if not any((integer(width) or 0) < 0 for width in leaves(_padding(step))):
        return None
    message = "Torch-TensorRT rejects negative padding from 1.4.0 on, and skips it before that"
    notes = ((step.compiled_at, "compiled here"),)
    return Problem(
        TENSORRT_NEGATIVE_PADDING,
        step.place,
        message,
        JIT,
        notes,
        fallback=step.by_default,
        subject="default" if step.by_default else None,
    )


def _padding(step: TensorRtInput) -> Value | None:
    if step.layer and re.fullmatch(r"(Zero|Constant)Pad\dd", kind_of(step.layer)):
        return step.layer.argument(0, "padding")
    if step.call and step.call.name in ("torch.pad", "torch.constant_pad_nd"):
        return step.call.argument(1, "pad")
    return None

"""Attention for a query whose keys are all masked, which torch answers with zeros."""

import inspect
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from tslint.dynamic.probing.bench import Bench
from tslint.dynamic.results import Fault
from tslint.dynamic.subject import Example

_FUNCTION, _LAYER = "scaled_dot_product_attention", "multi_head_attention_forward"
_CURES = {
    _FUNCTION: (
        "zero those rows yourself, `out.masked_fill(~allowed.any(-1, keepdim=True), 0)` where "
        "`allowed` is true for the keys that a query may see, or let each query see itself"
    ),
    _LAYER: (
        "zero the result at the padded places, `out.masked_fill(padding[..., None], 0)`, "
        "or pad on the right"
    ),
}


def has_masked_row(operator: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether this is a call of attention in which some query sees no key."""
    if operator == _FUNCTION:
        mask = args[3] if len(args) > 3 else kwargs.get("attn_mask")
        return mask is not None and bool(_hidden(mask, hides=False).all(-1).any())
    if operator != _LAYER:
        return False
    signature = inspect.signature(nn.functional.multi_head_attention_forward)
    given = signature.bind(*args, **kwargs).arguments
    hidden = torch.tensor([False])
    if (mask := given.get("attn_mask")) is not None:
        hidden = _hidden(mask, hides=True)
    if (padding := given.get("key_padding_mask")) is not None:
        keys = _hidden(padding, hides=True).reshape(-1, 1, padding.shape[-1])
        hidden = hidden | keys.repeat_interleave(given["num_heads"], 0)
    return bool(hidden.all(-1).any())


def _hidden(mask: Tensor, *, hides: bool) -> Tensor:
    """`hides` is the value with which a boolean mask hides a key."""
    if mask.is_floating_point():
        return (mask <= torch.finfo(mask.dtype).min).cpu()
    return (mask == hides).cpu()


def reworded(bench: Bench, fault: Fault, operator: str, example: Example) -> Fault:
    is_blank = any(not (t.is_floating_point() or t.any()) for t in bench.arguments(example))
    if is_blank and example not in bench.planner.examples:
        corner = "a mask that hides everything"
        message, cure = f"{fault.message} for {corner}", f"do not rely on the result for {corner}"
        return replace(fault, message=message, help=cure, severity="note")
    message = (
        "the mask hides every key from some queries here, as left padding does under a causal "
        "mask, and ONNX Runtime gives those rows other values than torch"
    )
    return replace(fault, message=message, help=_CURES[operator])

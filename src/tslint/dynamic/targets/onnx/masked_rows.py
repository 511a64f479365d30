"""Attention for a query whose keys are all masked, which torch answers with zeros."""

import inspect
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import judge
from tslint.dynamic.records.artifact import Artifact
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import compare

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
    """True at each key that a mask hides. A boolean mask hides with the value `hides`."""
    if mask.is_floating_point():
        return (mask <= torch.finfo(mask.dtype).min).cpu()
    return (mask == hides).cpu()


def reworded(
    bench: Bench, artifact: Artifact, fault: Fault, operator: str, example: Example
) -> Fault:
    is_blank = any(not (t.is_floating_point() or t.any()) for t in bench.arguments(example))
    if is_blank and example not in bench.planner.examples:
        corner = "a mask that hides everything"
        message, cure = f"{fault.message} for {corner}", f"do not rely on the result for {corner}"
        return replace(fault, message=message, help=cure, severity="note")
    message = (
        "the mask hides every key from some queries here, as left padding does under a causal "
        "mask, and ONNX Runtime gives those rows other values than torch"
    )
    proof = fault.proof
    if name := _mask_that_covers(bench, artifact, example):
        proof += (
            f"; real tokens are right, and only the places that `{name}` pads differ: "
            "zero your outputs there, or declare it `padded right` if you serve only that"
        )
    return replace(fault, message=message, proof=proof, help=_CURES[operator])


def _mask_that_covers(bench: Bench, artifact: Artifact, example: Example) -> str | None:
    """The name of the input mask whose padded places hold every difference, if there is one."""
    got = judge.result(bench, artifact, example)
    if isinstance(got, Exception) or compare.difference(bench.eager(example), got, values=False):
        return None
    slack = judge.slack_for(artifact.target, got)
    pairs = zip(bench.eager(example), got, strict=True)
    wrong = [places for pair in pairs if (places := compare.differing(*pair, slack)).any()]
    given = dict(zip(bench.planner.facts.tensors, bench.arguments(example), strict=True))
    for name, mask in bench.planner.masks.items():
        padding = (given[name] != mask.real).cpu()
        if mask.is_sure and padding.dim() == 2 and all(_lies_in(each, padding) for each in wrong):
            return name
    return None


def _lies_in(wrong: Tensor, padding: Tensor) -> bool:
    """Whether all wrong elements lie at padded tokens, along some axis.

    An axis that is shorter than the mask holds the last tokens, as the others are in a cache.
    """
    rows, length = padding.shape
    axes = (axis for axis in range(1, wrong.dim()) if 1 < wrong.shape[axis] <= length)
    places = (wrong.movedim(axis, 1).reshape(rows, wrong.shape[axis], -1).any(2) for axis in axes)
    has_rows = wrong.shape[:1] == (rows,)
    return has_rows and any(padding[:, -each.shape[1] :][each].all() for each in places)

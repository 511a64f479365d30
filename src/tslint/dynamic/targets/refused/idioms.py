"""The cause and the cure of a fault, where its call shows more than which operator was used."""

import re
from collections.abc import Callable
from typing import NamedTuple

import torch

from tslint.catalogue import branch, export, shape
from tslint.catalogue.operators.cures import advice_for
from tslint.dynamic.records.results import Fault, Lack
from tslint.dynamic.targets.refused.calls import DISTRIBUTION, Call

Route = str
"""A target's name, or that of a capture other than its usual one."""

RECURRENT = {"lstm": "LSTM", "gru": "GRU", "rnn_tanh": "RNN", "rnn_relu": "RNN"}
ONE_STEP = (
    "export one step of the recurrent layer, with its state as an input and an output, "
    "and loop in the caller"
)
_LENGTH_FROM_INPUT = (
    "read the length from the recurrent layer's input, and never from its output, as `.shape`, "
    "`expand_as` and `reshape` do; or set `onnx-legacy`"
)
_PACKING = frozenset(
    {"pack_padded_sequence", "pad_packed_sequence", "pack_sequence", "PackedSequence"}
)
_QUALIFIED = re.compile(r"(?!aten\.|prims\.|quantized\.)(\w+)\.(\w+)(?:\.\w+)?")
"""How an operator of `torch.ops` that is not torch's own prints."""


class Advice(NamedTuple):
    message: str
    help: str | None


def idiom(fault: Fault, call: Call, route: Route) -> Advice | None:
    return next(filter(None, (read(fault, call, route) for read in _READERS)), None)


def takes_gradient(call: Call) -> bool:
    return call.function in (torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward)


def _is_refusal(fault: Fault) -> bool:
    return fault.code == export.EXPORT_FAILURE.code


def _gradient(_: Fault, call: Call, __: Route) -> Advice | None:
    message = "this takes a gradient with autograd, which the exporter cannot follow"
    return Advice(message, advice_for("grad")) if takes_gradient(call) else None


def _transformer_mask(_: Fault, call: Call, __: Route) -> Advice | None:
    if call.name == "_nested_tensor_from_mask_left_aligned":
        return Advice(
            "`TransformerEncoder` reads the padding mask's values",
            "build the encoder with `enable_nested_tensor=False`",
        )
    if "_detect_is_causal_mask" not in call.inside:
        return None
    layers = [name.removesuffix(".forward") for name in call.inside if name.endswith(".forward")]
    flag = "tgt_is_causal" if layers[-1] == "TransformerDecoder" else "is_causal"
    if flag == "is_causal" and "Transformer" in layers:
        flag = "src_is_causal"
    return Advice(
        f"`{layers[-1]}` reads the mask's values to learn whether it is causal",
        f"pass `{flag}=True` in this call for a causal mask, and `{flag}=False` for any other",
    )


def _packing(_: Fault, call: Call, __: Route) -> Advice | None:
    if _PACKING.isdisjoint(call.inside) and "packed_sequence" not in call.name:
        return None
    return Advice(
        "the sizes of a packed sequence depend on the values of its lengths",
        "run the recurrent layer on the padded batch, and mask or gather its output by the "
        "lengths; for a backward direction, reverse each row within its length first",
    )


def _recurrence(fault: Fault, call: Call, route: Route) -> Advice | None:
    if call.name not in RECURRENT or fault.code != export.SPECIALISED_DIMENSION.code:
        return None
    layer, limit = RECURRENT[call.name], f"the export to {fault.cause.limit}"
    if route == "onnx" and layer != "RNN":
        cause = f"the exporter gives the output of this `{layer}` the example's length"
        return Advice(f"{cause}, which limits {limit}", _LENGTH_FROM_INPUT)
    other = "; or set `onnx-legacy`" if route == "onnx" else ""
    return Advice(f"the exporter unrolls this `{layer}`, which limits {limit}", ONE_STEP + other)


def _validation(fault: Fault, call: Call, _: Route) -> Advice | None:
    if Lack.VALUES not in fault.cause.lacks or DISTRIBUTION not in call.inside:
        return None
    return Advice(
        "a distribution tests the values that it is given, which the exporter does not have",
        "build the distribution with `validate_args=False`, or call "
        "`torch.distributions.Distribution.set_default_validate_args(False)` before you export",
    )


def _padding(fault: Fault, call: Call, route: Route) -> Advice | None:
    if call.name != "pad_sequence" or not _is_refusal(fault):
        return None
    cure = "find the longest row with `torch.sym_max`, pad each to it with `F.pad`, and stack them"
    if route == "onnx-legacy":
        return Advice(fault.message, f"use the default ONNX exporter; if it refuses too, {cure}")
    if Lack.VALUES not in fault.cause.lacks:
        return None
    return Advice("`pad_sequence` compares lengths that only a tensor's values decide", cure)


def _class_count(fault: Fault, call: Call, _: Route) -> Advice | None:
    is_given = len(call.args) > 1 or "num_classes" in (call.kwargs or {})
    if call.name != "one_hot" or is_given or Lack.VALUES not in fault.cause.lacks:
        return None
    return Advice("`one_hot` counts the classes by the largest value", "pass `num_classes`")


def _soft_targets(fault: Fault, call: Call, _: Route) -> Advice | None:
    if call.name != "cross_entropy" or Lack.DTYPE not in fault.cause.lacks:
        return None
    if not any(target.dtype.is_floating_point for target in call.operands[1:2]):
        return None
    return Advice(
        "ONNX's cross-entropy takes class indices, and this one is given probabilities",
        "write it out, as `-(target * logits.log_softmax(1)).sum(1)`, and reduce that as before",
    )


def _squeeze(fault: Fault, call: Call, _: Route) -> Advice | None:
    if call.name not in ("squeeze", "squeeze_") or Lack.UNIT_AXIS not in fault.cause.lacks:
        return None
    return Advice(
        "this squeezes an axis whose size is not 1, which torch ignores and ONNX refuses",
        "remove the `squeeze`, or leave that axis out of it",
    )


def _groups(fault: Fault, call: Call, _: Route) -> Advice | None:
    if not call.name.startswith("conv") or fault.code != shape.FROZEN_SIZE_ARGUMENT.code:
        return None
    groups = (call.kwargs or {}).get("groups", call.args[6] if len(call.args) > 6 else 1)
    if not isinstance(groups, torch.SymInt):
        return None
    return Advice(
        "ONNX needs a constant for `groups`, and this one is a varying size",
        "for a kernel for each row, cut the patches with `unfold`, and multiply them by the "
        "kernels; or declare that size fixed",
    )


def _cuts(fault: Fault, call: Call, _: Route) -> Advice | None:
    if call.name not in ("chunk", "split") or fault.cause.stage != "optimiser":
        return None
    if call.name == "chunk" and any(isinstance(each, torch.SymInt) for each in call.args[1:2]):
        message = "the ONNX exporter fails on a `chunk` into a varying number of pieces"
        return Advice(message, branch.SPLIT_OF_VARYING_AXIS.help_for(("onnx",)))
    return Advice(
        f"the ONNX exporter fails on a `{call.name}` whose pieces have a varying size",
        "take the pieces as slices, such as `x[:n]` and `x[n:]`; for `chunk(k)`, `n` is "
        "`(size + k - 1) // k`",
    )


def _even_steps(fault: Fault, call: Call, _: Route) -> Advice | None:
    if call.name != "linspace" or fault.code != export.SPECIALISED_DIMENSION.code:
        return None
    cure = "write it as `start + (end - start) * torch.arange(n) / torch.sym_max(n - 1, 1)`"
    return Advice(fault.message, cure)


def _resizing(_: Fault, call: Call, __: Route) -> Advice | None:
    if call.name not in ("resize_", "resize_as_"):
        return None
    return Advice(
        f"the exporter cannot follow `{call.name}`, which changes a tensor's size in place",
        "make a tensor of that size with `x.new_empty(size)`, or `reshape` one whose values matter",
    )


def _new_layer(fault: Fault, call: Call, _: Route) -> Advice | None:
    if "reset_parameters" not in call.inside or not _is_refusal(fault):
        return None
    return Advice(
        "this builds a layer, with new random weights, on each call",
        "build the layer in `__init__`, and only call it here",
    )


def _sparse(fault: Fault, call: Call, _: Route) -> Advice | None:
    is_sparse = "sparse" in call.name or any(each.is_sparse for each in call.operands)
    if not is_sparse or not _is_refusal(fault):
        return None
    return Advice(
        "the exporter cannot follow a sparse tensor here",
        "keep the tensor dense, with `to_dense()` before the export; for a large matrix, keep its "
        "indices and values, and multiply with `scatter_add`",
    )


def _quantising(fault: Fault, call: Call, route: Route) -> Advice | None:
    is_layer = "FakeQuantize.forward" in call.inside
    is_quantising = re.match(r"(fake_|de)?quantize(_per_|$)", call.name)
    if route == "onnx-legacy" or not (is_layer or is_quantising) or not _is_refusal(fault):
        return None
    other = "; or set `onnx-legacy`" if route == "onnx" else ""
    return Advice(
        "the exporter cannot follow torch's own quantisation of a tensor",
        "write it out, as `(((x / scale).round() + zero).clamp(low, high) - zero) * scale`" + other,
    )


def _copying(fault: Fault, call: Call, _: Route) -> Advice | None:
    if call.name != "__deepcopy__" or not _is_refusal(fault):
        return None
    message = "`deepcopy` reads a tensor's memory, which the exporter does not have"
    return Advice(message, "copy each tensor with `.detach().clone()`")


def _formatting(fault: Fault, call: Call, _: Route) -> Advice | None:
    if call.name != "__format__" or not _is_refusal(fault):
        return None
    return Advice(
        "formatting a tensor as a number needs its value, which the exporter does not have",
        "make this text only `if not torch.compiler.is_compiling()`",
    )


def _checkpoint(fault: Fault, call: Call, route: Route) -> Advice | None:
    is_reentrant = {"checkpoint", "forward"} <= set(call.inside)  # Of its autograd function.
    if route != "onnx-legacy" or not is_reentrant or not _is_refusal(fault) or fault.cause.lacks:
        return None
    message = "the legacy exporter cannot follow a reentrant `checkpoint`"
    return Advice(message, "pass `use_reentrant=False`")


def _custom_operator(fault: Fault, call: Call, route: Route) -> Advice | None:
    if not (found := _QUALIFIED.fullmatch(str(call.function))) or not _is_refusal(fault):
        return None
    name, lacks = f"`{found[1]}::{found[2]}`", fault.cause.lacks
    body = "compute it with torch's own operators `if torch.onnx.is_in_onnx_export()`"
    if Lack.FAKE in lacks:
        cure = "describe its result with `torch.library.register_fake`"
        return Advice(
            f"the custom operator {name} does not say what shape it returns",
            f"{body}, since ONNX lacks it too" if route == "onnx" else cure,
        )
    if Lack.TRANSLATION not in lacks or not route.startswith("onnx") or advice_for(found[2]):
        return None
    hook = "custom_translation_table" if route == "onnx" else "register_custom_op_symbolic"
    return Advice(
        f"ONNX has no translation for the custom operator {name}",
        f"{body}, or give the exporter its translation with `{hook}`",
    )


def _unbatched(fault: Fault, call: Call, route: Route) -> Advice | None:
    has_other_cause = fault.help or fault.cause.lacks & (Lack.DTYPE | Lack.TRANSLATION)
    sides = re.search(r"(?:pool|conv|conv_transpose)(\d)d", call.name)
    if route != "onnx-legacy" or has_other_cause or sides is None or not call.operands:
        return None
    if (rank := call.operands[0].rank) != int(sides[1]) + 1:
        return None
    return Advice(
        f"`{call.name}` is given {rank} axes, and ONNX needs a batch and a channel axis",
        "put `unsqueeze(0)` before this, and `squeeze(0)` after it",
    )


_READERS: tuple[Callable[[Fault, Call, Route], Advice | None], ...] = (
    *(_gradient, _transformer_mask, _packing, _recurrence, _validation, _padding, _class_count),
    *(_soft_targets, _squeeze, _groups, _cuts, _resizing, _new_layer, _sparse, _quantising),
    *(_copying, _formatting, _checkpoint, _even_steps, _custom_operator, _unbatched),
)

"""Mistakes in the arguments of a script's export call, as its run shows them."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from math import inf

from tslint.catalogue import export_call as rules
from tslint.catalogue.export import EXPORT_FAILURE
from tslint.core.report import ValidRange
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Interface
from tslint.dynamic.records.raised import chain_of
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime.inputs import shapes
from tslint.dynamic.subjects.interception.export_call import ExportCall

_VIOLATED = re.compile(r"Constraints violated|specialized|0/1 specializ")
_SUGGESTED_MAX = re.compile(r"^\s*(\w+) = Dim\('\w+'(?:, min=\d+)?, max=(\d+)\)", re.MULTILINE)
_FIXES = re.compile(r"Suggested fixes:\n((?: +.+\n?)+)")


def unknown_keys(export: ExportCall, written: Interface | None) -> Iterator[Fault]:
    """Faults for `dynamic_axes` keys that name nothing. `written` is None if export raised."""
    options = export.options
    keyed = options.get("dynamic_axes") or {}
    if not keyed or options.get("dynamic_shapes") or (written is None and not export.error):
        return
    inputs = [port.name for port in written.inputs] if written else options.get("input_names", ())
    outputs = [port.name for port in written.outputs] if written else []
    known = {*inputs, *outputs, *options.get("input_names", ()), *options.get("output_names", ())}
    fixed = [name for name in inputs if name not in keyed]
    if written:
        ports = (port for port in written.inputs if port.name in fixed and port.axes)
        fixed = [p.name for p in ports if all(isinstance(axis, int) for axis in p.axes or ())]
    spare = [name for name in outputs if name not in keyed]
    # The harmful ones come first, as one finding stands for all.
    strays = sorted(
        (_is_harmless(key, fixed, spare, len(inputs)), key) for key in keyed if key not in known
    )
    for is_harmless, key in strays[:1] if written or fixed else ():
        listed = ", ".join(f"`{name}`" for name in fixed)
        message = f"`dynamic_axes` has the key `{key}`, which names no input or output"
        if is_harmless:
            proof = f"the file's names are {', '.join([*inputs, *outputs])}"
            yield Fault(rules.UNKNOWN_AXES_KEY.code, export.call, message, proof, severity="note")
        elif export.error:
            proof = f"the call raises {raised.summary(export.error)}; {listed} has no entry"
            yield Fault(rules.UNKNOWN_AXES_KEY.code, export.call, message, proof)
        else:
            proof = f"in the file, {listed} has no dynamic axis, and so takes one size"
            yield Fault(rules.UNKNOWN_AXES_KEY.code, export.call, message, proof)


def _is_harmless(key: str, fixed: list[str], spare_outputs: list[str], inputs: int) -> bool:
    """Whether an unknown key was meant for an output, whose axes are only a label."""
    if not fixed or not spare_outputs or len(fixed) == inputs:
        return not fixed
    close = get_close_matches(key, [*fixed, "input", *spare_outputs, "output", "logits"], n=1)
    return bool(close) and close[0] not in (*fixed, "input")


def other_opset(export: ExportCall, written: Interface | None) -> Iterator[Fault]:
    """A fault if the exporter kept its own opset, as it does where it cannot convert."""
    wanted = export.options.get("opset_version")
    if written and wanted and (found := written.options.get("opset_version")) not in (None, wanted):
        yield Fault(
            EXPORT_FAILURE.code,
            export.call,
            f"the model cannot be converted to opset {wanted}",
            f"asked for opset {wanted}, `torch.onnx.export` writes opset {found}",
            help=f"use opset {found}, or the legacy exporter (`dynamo=False`)",
        )


def refused_dims(export: ExportCall) -> Iterator[Fault]:
    """What torch refused in `dynamic_shapes` through no fault of the model."""
    text = _error_text(export.error)
    if export.error is None or export.example is None or not _VIOLATED.search(text):
        return
    proof = f"the call raises {raised.summary(export.error).partition('! For more')[0]}"
    sizes, free = shapes(export.example), export.free or {}
    ones = [axis for axis, dim in free.items() if sizes[axis[0]][axis[1]] == 1]
    if ones and re.search(r"constant \(1\)|hint of 1", text):
        name = free[ones[0]].name
        axis = f"`{name}`" if name else f"axis {ones[0][1]}"
        message = f"{axis} is declared dynamic, but the example has size 1 there"
        yield Fault(rules.SIZE_ONE_EXAMPLE.code, export.call, message, proof)
    declared = {dim.name: dim.bounds.max for dim in free.values() if dim.name}
    for name, limit in _SUGGESTED_MAX.findall(text):
        if name in declared and (declared[name] or inf) > int(limit):
            yield _past_limit(export, name, declared[name], int(limit), proof)


def refused_otherwise(export: ExportCall) -> Fault | None:
    """The fault for a refusal that no line of the model and no known mistake explains."""
    text = _error_text(export.error)
    if not _VIOLATED.search(text):
        return None
    reason = next(iter(re.findall(r"^\s+- (.+)", text, re.MULTILINE)), text.partition("\n")[0])
    fixes = _FIXES.search(text)
    advice = fixes and f"declare {', '.join(f'`{x.strip()}`' for x in fixes[1].splitlines())}"
    return Fault(
        EXPORT_FAILURE.code,
        export.call,
        "the model does not take every size that `dynamic_shapes` declares",
        f"torch says: {reason[:300]}",
        help=advice or "declare the axis with `Dim.AUTO`, which takes on the model's own limits",
    )


def past_limits(export: ExportCall, valid_for: ValidRange | None) -> Iterator[Fault]:
    """Faults for a declared `max` that the exporter let pass and eager mode does not reach."""
    declared = {dim.name: dim.bounds.max for dim in (export.free or {}).values()}
    for dim in valid_for.dims if valid_for else ():
        most = declared.get(dim.name)
        if most is not None and dim.max is not None and dim.max + dim.step <= most:
            proof = f"the model and the file take `{dim.name}` up to {dim.max}, and no further"
            yield _past_limit(export, dim.name, most, dim.max, proof)


def _past_limit(export: ExportCall, name: str, most: int | None, limit: int, proof: str) -> Fault:
    reach = "has no `max`" if most is None else f"may reach {most}"
    message = f"`{name}` {reach}, but the model takes at most {limit}"
    advice = f'declare `Dim("{name}", max={limit})`'
    proof = f"{proof}; the bound is {limit}"
    return Fault(rules.DIM_PAST_LIMIT.code, export.call, message, proof, help=advice)


def _error_text(error: BaseException | None) -> str:
    """The text of the innermost error: the ONNX exporter wraps that of `torch.export`."""
    return next(filter(None, map(str, chain_of(error))), "") if error else ""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from tslint.analysis.library.export_arguments import ExportCall
from tslint.analysis.values import Const, Seq, Table
from tslint.catalogue.export_call import UNKNOWN_AXES_KEY
from tslint.core.rule import Severity
from tslint.rules.check import ONNX, Problem, check
from tslint.rules.export_call.common import at_callee, call_problem, is_legacy

_MADE_UP = re.compile(r"input|\d+|.*(::|\.|/).*")
"""What the legacy exporter may call a value that the call does not name."""


@check(ExportCall, phases=("script",))
def unknown_axes_key(call: ExportCall) -> Iterator[Problem]:
    inputs, outputs, legacy = call.input_names, call.output_names, is_legacy(call)
    if inputs is None or outputs is None:
        return
    unknown = [key for key in call.axes_keys if key not in (*inputs, *outputs)]
    if not _names_every_input(call, inputs):
        # The new exporter gives the spare keys to the other inputs, whatever they say.
        known = call.parameters if legacy and call.parameters else unknown
        unknown = [key for key in unknown if key not in known and not _MADE_UP.fullmatch(key)]
    elif not outputs:
        unknown = [key for key in unknown if key == "input" or not _MADE_UP.fullmatch(key)]
    if not unknown:
        return
    spare = [name for name in inputs or call.parameters or () if name not in call.axes_keys]
    for_inputs = [key for key in unknown if spare and not _is_for_an_output(key, spare, call)]
    key, refused = (for_inputs or unknown)[0], legacy is False
    message = f"`dynamic_axes` has the key `{key}`, which names no input or output"
    if refused:
        message += ", so the export fails"
    elif for_inputs:
        message += f", so `{(get_close_matches(key, spare, 1, 0) or spare)[0]}` keeps a fixed shape"
    names = ", ".join(f"`{name}`" for name in (*inputs, *outputs))
    advice = f"use one of {names}" if inputs else "name the inputs with `input_names`"
    # The legacy exporter works out an output's axes for itself.
    severity: Severity | None = None if for_inputs or refused else "note"
    yield call_problem(
        UNKNOWN_AXES_KEY, at_callee(call), message, ONNX, help=advice, severity=severity
    )


def _names_every_input(call: ExportCall, names: tuple[str, ...]) -> bool:
    if call.examples is None:
        return bool(names) and len(names) >= len(call.parameters or ())
    values = [each.value for each in call.examples if not isinstance(each.value, Const)]
    is_nested = any(isinstance(value, Seq | Table) for value in values)
    return len(names) >= len(values) and not is_nested


def _is_for_an_output(key: str, spare_inputs: list[str], call: ExportCall) -> bool:
    """A key is likelier meant for an input while no input has one."""
    if not any(name in call.axes_keys for name in call.input_names or ()):
        return False
    spare_outputs = [name for name in call.output_names or () if name not in call.axes_keys]
    close = get_close_matches(key, [*spare_inputs, *spare_outputs], 1)
    return close[0] in spare_outputs if close else "out" in key or bool(spare_outputs)

import re
from collections.abc import Sequence
from itertools import pairwise

from tslint.analysis.library.export_arguments import ExportCall
from tslint.catalogue.export_call import MISORDERED_INPUT_NAMES
from tslint.rules.check import ONNX, Problem, check
from tslint.rules.export_call.common import at_callee, call_problem, is_legacy

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


@check(ExportCall, phases=("script",))
def misordered_input_names(call: ExportCall) -> Problem | None:
    names = call.input_names or ()
    order = _order_of_inputs(call, is_legacy(call))
    if order is None:
        return None
    meant, source = _meant(names, order), "parameter"
    if len(meant) < 2 and not any(each.by_keyword for each in call.examples or ()):
        # The parameters are unknown, or are called `x` and `y`: the examples' names may tell.
        order, source = [each.label for each in call.examples or ()], "example"
        meant = {name: order.index(name) for name in names if order.count(name) == 1}
    for first, second in pairwise(meant):
        if meant[first] > meant[second]:
            message = (
                f"`input_names` has `{first}` before `{second}`, but the {source} "
                f"`{order[meant[second]]}` comes before `{order[meant[first]]}`, so the file's "
                "inputs get each other's names"
            )
            advice = f"list them in this order: {', '.join(sorted(meant, key=meant.__getitem__))}"
            return call_problem(MISORDERED_INPUT_NAMES, at_callee(call), message, ONNX, help=advice)
    return None


def _order_of_inputs(call: ExportCall, legacy: bool | None) -> list[str | None] | None:
    """Keywords follow the signature in the legacy exporter, and the call in the new one."""
    declared: list[str | None] = list(call.parameters or ())
    if call.examples is None:
        return declared if legacy else None
    given = [each.parameter for each in call.examples]
    if legacy is False or not any(each.by_keyword for each in call.examples):
        return given
    signature = [name for name in declared if name in given]
    return signature if len(signature) == len(given) and (legacy or signature == given) else None


def _meant(names: Sequence[str], parameters: Sequence[str | None]) -> dict[str, int]:
    """The position that each name speaks of, as `attention_mask` does of `mask`, where only one."""
    words = {name: set(map(str.lower, _WORD.findall(name or ""))) for name in (*names, *parameters)}
    meant = {name: parameters.index(name) for name in names if name in parameters}
    pairs = [
        (name, position)
        for name in names
        for position, parameter in enumerate(parameters)
        if name not in meant and position not in meant.values()
        if _is_part(words[name], words[parameter]) or _is_part(words[parameter], words[name])
    ]
    for name, position in pairs:
        if sum(other == name or at == position for other, at in pairs) == 1:
            meant[name] = position
    return {name: meant[name] for name in names if name in meant}


def _is_part(part: set[str], whole: set[str]) -> bool:
    """Every input is an `input`, and `x` may be any."""
    return part <= whole and any(len(word) > 2 for word in part - {"input", "inputs", "data"})

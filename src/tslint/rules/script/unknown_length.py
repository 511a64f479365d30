from collections.abc import Iterator

import libcst as cst

from tslint.analysis.events import Activation, Enter, Place
from tslint.catalogue.script import UNKNOWN_LENGTH
from tslint.rules.check import Problem, check
from tslint.rules.phrases import quote
from tslint.rules.script.compiler import callee_of, is_list, is_tensor, places_in, refusal

_UNKNOWN = "its length is not known when it is compiled"


@check(Enter, dormant=True)
def unknown_length(entry: Enter) -> Iterator[Problem | None]:
    return (_as_tuple(entry.callee, place) for place in places_in(entry.callee))


def _as_tuple(activation: Activation, place: Place) -> Problem | None:
    match place.node:
        case cst.Arg(star="*", value=source) | cst.StarredElement(value=source):
            if source in activation.values and is_list(activation, source):
                message = f"`*` cannot spread {quote(place, source)}: {_UNKNOWN}"
                return refusal(UNKNOWN_LENGTH, place.at(source), message)
        case cst.Call(args=[cst.Arg(value=source)]):
            listed = is_list(activation, source) or callee_of(activation, source) == "range"
            if listed and callee_of(activation, place.node) == "tuple":
                message = f"{quote(place, source)} cannot become a tuple: {_UNKNOWN}"
                return refusal(UNKNOWN_LENGTH, place, message, "keep it a list")
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Tuple() | cst.List() as names)]):
            return _unpacked(activation, place.at(place.node.value), names)
    return None


def _unpacked(activation: Activation, place: Place, names: cst.Tuple | cst.List) -> Problem | None:
    value = activation.values.get(place.node)
    if is_tensor(value):
        message = f"{quote(place)} is a tensor, which TorchScript cannot unpack"
        return refusal(UNKNOWN_LENGTH, place, message, "unpack `x.unbind(0)`")
    starred = any(isinstance(element, cst.StarredElement) for element in names.elements)
    if starred and value is not None and is_list(activation, place.node):
        message = f"`*` cannot take the rest of {quote(place)}: {_UNKNOWN}"
        return refusal(UNKNOWN_LENGTH, place, message, "index and slice it")
    return None

from collections import Counter

import libcst as cst

from tslint.analysis.events import Call, DataAccess
from tslint.analysis.source.fragment import walk
from tslint.analysis.values import Size, Tensor, live_tensor
from tslint.catalogue.data import UNTRACED_ALIAS
from tslint.core.targets import CAPTURES
from tslint.rules.check import GRAPHS, TRACE, Problem, check
from tslint.rules.phrases import quote


@check(DataAccess)
def dot_data(access: DataAccess) -> Problem | None:
    place, code = access.place, quote(access.place)
    if not live_tensor(access.tensor):
        reads_values = access.then not in (*_SIZES, "numel", "nelement", *_SAME_FOR_EVERY_INPUT)
        if reads_values and (access.tensor.registered or not access.tensor.polymorphic):
            message = f"the exporter cannot follow {code}, even of a weight or a constant"
            return Problem(UNTRACED_ALIAS, place, message, ("export", "onnx"))
        return None
    if access.assigned is not None:
        return Problem(UNTRACED_ALIAS, place, f"the assignment to {code} is not recorded", CAPTURES)
    if access.then in _SAME_FOR_EVERY_INPUT or (access.then in _SIZES and _only_fixed(access)):
        return None
    message = f"{code} is cut off from the graph, and becomes a constant"
    return Problem(UNTRACED_ALIAS, place, message, TRACE if access.then in _SIZES else GRAPHS)


_SIZES = ("size", "shape")
_SAME_FOR_EVERY_INPUT = ("dtype", "device", "dim", "ndim", "is_cuda", "type", "new")


def _only_fixed(access: DataAccess) -> bool:
    """Whether none of the sizes that the code takes from it varies, as with channels."""
    axes, shape = _axes_read(access), access.tensor.shape
    return axes is not None and not any(Size((shape.at(n),), None, "axis").varies for n in axes)


def _axes_read(access: DataAccess) -> list[int] | None:
    place = access.place

    def is_shape(node: cst.CSTNode) -> bool:
        node = node.func if isinstance(node, cst.Call) and not node.args else node
        return isinstance(node, cst.Attribute) and node.value is place.node

    for node in walk(place.statement) if place.statement else ():
        match node:
            case cst.Call(func=whole, args=[cst.Arg(value=index)]) if is_shape(whole):
                return _literal_axis(place.code(index))
            case cst.Subscript(value=whole, slice=[index]) if is_shape(whole):
                return _literal_axis(place.code(index))
            case cst.Assign(
                targets=[cst.AssignTarget(target=cst.Tuple(elements=parts))], value=whole
            ) if is_shape(whole) and all(type(part) is cst.Element for part in parts):
                names = walk(place.activation.node or node)
                uses = Counter(name.value for name in names if isinstance(name, cst.Name))
                stored = [place.code(part.value) for part in parts]
                return [n for n, name in enumerate(stored) if name != "_" and uses[name] != 1]
    return None


def _literal_axis(text: str) -> list[int] | None:
    return [int(text)] if text.removeprefix("-").isdecimal() else None


@check(Call, "copy.deepcopy")
def deep_copy(call: Call) -> Problem | None:
    if not isinstance(call.argument(0), Tensor) or not live_tensor(call.argument(0)):
        return None
    message = "a deep copy of a tensor is cut off from the graph, and becomes a constant"
    return Problem(
        UNTRACED_ALIAS,
        call.place,
        message,
        CAPTURES,
        help="use `t.detach().clone()`, which takes no gradient",
    )

import libcst as cst

from tslint.analysis.events import Call, Lookup, Place
from tslint.analysis.shapes import Varies
from tslint.analysis.source.fragment import walk
from tslint.analysis.values import Tensor, live_tensor
from tslint.catalogue.data import TENSOR_TO_PYTHON
from tslint.core.targets import Capture
from tslint.rules.check import EXPORTS, GRAPHS, JIT, TRACE, Problem, check, operators
from tslint.rules.phrases import called, use

_WITHOUT_LISTS = (
    "index or mask with the tensor itself, or do this in a `torch.jit.script_if_tracing` helper"
)


@check(Call, "int", "float", "math.*", operators("item tolist"))
def tensor_to_python(call: Call) -> Problem | None:
    tensor = live_tensor(*call.args)
    if tensor is None or call.name == "math.prod":
        return None
    message = f"{called(call)} takes values out of the graph; the example's are kept"
    cure = _WITHOUT_LISTS if call.short_name == "tolist" else None
    return Problem(TENSOR_TO_PYTHON, call.place, message, _harmed(call, tensor), (use(call),), cure)


def _harmed(call: Call, tensor: Tensor) -> tuple[Capture, ...]:
    if call.short_name == "tolist":
        jit = TRACE if _is_given_a_type(call.place) else JIT
        return (*jit, *EXPORTS) if tensor.shape.at(0).varies >= Varies.LIKELY else jit
    if call.steers:
        return GRAPHS
    return TRACE if call.short_name == "item" and not call.converted else ("trace", "export")


def _is_given_a_type(place: Place) -> bool:
    for node in walk(place.statement) if place.statement else ():
        match node:
            case cst.AnnAssign(value=value) | cst.Call(
                cst.Attribute(attr=cst.Name("annotate")), [_, cst.Arg(value)]
            ) if value is place.node:
                return True
    return False


@check(Lookup)
def tensor_as_list_index(lookup: Lookup) -> Problem | None:
    index = live_tensor(lookup.index)
    if index is None or index.shape.rank != 0:
        return None
    message = "a tensor indexes a Python sequence; only the example's choice is kept"
    cure = "if the candidates have one shape, stack them into one tensor, and index that"
    return Problem(TENSOR_TO_PYTHON, lookup.place, message, GRAPHS, help=cure)

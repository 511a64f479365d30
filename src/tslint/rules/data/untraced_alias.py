from tslint.analysis.events import Call, DataAccess
from tslint.analysis.values import Tensor, live_tensor
from tslint.catalogue.data import UNTRACED_ALIAS
from tslint.core.settings import Settings
from tslint.core.targets import CAPTURES
from tslint.rules.check import GRAPHS, TRACE, Problem, check
from tslint.rules.phrases import quote


@check(DataAccess)
def dot_data(access: DataAccess, settings: Settings) -> Problem | None:
    place, code = access.place, quote(access.place)
    if not live_tensor(access.tensor):
        if access.tensor.registered and access.assigned is None:
            message = f"the exporter cannot follow {code}, though it is a weight"
            return Problem(UNTRACED_ALIAS, place, message, ("export", "onnx"))
        return None
    if access.assigned is not None:
        return Problem(UNTRACED_ALIAS, place, f"the assignment to {code} is not recorded", CAPTURES)
    if access.then in _SAME_FOR_EVERY_INPUT:
        return None
    message = f"{code} is cut off from the graph, and becomes a constant"
    return Problem(UNTRACED_ALIAS, place, message, TRACE if access.then in _SIZES else GRAPHS)


_SIZES = ("size", "shape")
_SAME_FOR_EVERY_INPUT = ("dtype", "device", "dim", "ndim", "is_cuda", "type", "new")


@check(Call, "copy.deepcopy")
def deep_copy(call: Call, settings: Settings) -> Problem | None:
    if not isinstance(call.argument(0), Tensor) or not live_tensor(call.argument(0)):
        return None
    message = "a deep copy of a tensor is cut off from the graph, and becomes a constant"
    return Problem(UNTRACED_ALIAS, call.place, message, CAPTURES, help="use `t.clone()`")

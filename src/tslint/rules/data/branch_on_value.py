from tslint.analysis.events import Branch, Call, Place
from tslint.analysis.values import live_tensor, stored_tensor
from tslint.catalogue.data import BRANCH_ON_VALUE
from tslint.rules.check import EXPORTS, GRAPHS, JIT, TRACE, Problem, check, operators
from tslint.rules.phrases import called, quote


@check(Branch)
def branch_on_value(branch: Branch) -> Problem | None:
    if not live_tensor(branch.value):
        return None
    kept = "number of rounds" if branch.loops else "side"
    refused = branch.place.activation.exporter in EXPORTS
    harm = "the exporter has none" if refused else f"the example's {kept} is kept"
    message = f"{quote(branch.place)} depends on a tensor's values; {harm}"
    return Problem(BRANCH_ON_VALUE, branch.place, message, GRAPHS)


@check(Branch)
def branch_on_weight(branch: Branch) -> Problem | None:
    return _needs_weight(branch.place) if stored_tensor(branch.value) else None


@check(Call, "range", "int", "float", operators("item"))
def number_from_weight(call: Call) -> Problem | None:
    steers = call.steers or call.name == "range"
    return _needs_weight(call.place) if steers and stored_tensor(*call.args) else None


def _needs_weight(place: Place) -> Problem:
    message = f"{quote(place)} needs a weight's or a buffer's values; the exporter has none"
    cure = (
        "keep that value in a Python attribute too, set it wherever the tensor changes or is "
        "loaded, and use the attribute here"
    )
    return Problem(BRANCH_ON_VALUE, place, message, EXPORTS, help=cure, fallback=True)


@check(Call, "min", "max")
def min_max_of_values(call: Call) -> Problem | None:
    if not live_tensor(*call.args):
        return None
    message = f"{called(call)} compares tensors in Python; only the example's choice is kept"
    cure = (
        "use `torch.minimum`, `torch.maximum` or `clamp`, which differ only for a NaN or in "
        "the gradient at a tie"
    )
    # Beside an `int`, TorchScript reads a tensor as an `int` too, which suits an index.
    targets = JIT if all(map(live_tensor, call.args)) else TRACE
    return Problem(BRANCH_ON_VALUE, call.place, message, targets, help=cure)


@check(Call, operators("equal allclose"))
def tensors_compared_in_python(call: Call) -> Problem | None:
    if not live_tensor(*call.args):
        return None
    message = f"{called(call)} gives a Python bool; only the example's answer is kept"
    cure = (
        "if the shapes always agree, keep it a tensor: `(a == b).all()` for `equal`, and "
        "`torch.isclose(a, b).all()` for `allclose`"
    )
    return Problem(BRANCH_ON_VALUE, call.place, message, GRAPHS, help=cure)

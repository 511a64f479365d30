from tslint.analysis.events import Call
from tslint.analysis.library.vocabulary import RESIZES
from tslint.analysis.values import varying_size
from tslint.catalogue.shape import SCALE_FACTOR_FROM_SIZE
from tslint.core.targets import CAPTURES
from tslint.rules.check import GRAPHS, Problem, check, operators
from tslint.rules.phrases import a_size, origin
from tslint.rules.replaceable import replaceable
from tslint.rules.resizing import RESIZING_LAYERS, scale_factor


@check(Call, operators(RESIZES), RESIZING_LAYERS)
def scale_factor_from_size(call: Call) -> Problem | None:
    size = varying_size(scale_factor(call))
    if size is None:
        return None
    message = f"`scale_factor` must be a constant, but comes from {a_size(size)}"
    targets = CAPTURES if call.name in RESIZING_LAYERS else GRAPHS
    problem = Problem(SCALE_FACTOR_FROM_SIZE, call.place, message, targets, (origin(size),))
    return replaceable(problem, call.short_name, "scale_factor")

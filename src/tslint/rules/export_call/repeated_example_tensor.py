from itertools import combinations

from tslint.analysis.library.export_arguments import ExportCall
from tslint.catalogue.export_call import REPEATED_EXAMPLE_TENSOR
from tslint.rules.check import Problem, check
from tslint.rules.export_call.common import at_callee, call_problem, is_legacy, name_of


@check(ExportCall, phases=("script",))
def repeated_example_tensor(call: ExportCall) -> Problem | None:
    if is_legacy(call) is not False:
        return None  # The tracer gives each input a value of its own.
    held = [(each, tensor) for each in call.examples or () for tensor in each.tensors]
    for (first, ours), (second, theirs) in combinations(held, 2):
        if ours is theirs:
            names = name_of(call, first), name_of(call, second)
            inputs = f"two inputs in {names[0]}" if first is second else " and ".join(names)
            message = f"the same tensor is the example for {inputs}, so the graph reads only one"
            return call_problem(REPEATED_EXAMPLE_TENSOR, at_callee(call), message, (call.capture,))
    return None

from tslint.analysis.library.export_arguments import ExportCall
from tslint.analysis.source.prose import lines_naming
from tslint.catalogue.export_call import SIZE_ONE_EXAMPLE
from tslint.rules.check import Problem, check
from tslint.rules.export_call.common import at_callee, call_problem, name_of


@check(ExportCall, phases=("script",))
def size_one_example(call: ExportCall) -> Problem | None:
    # The ONNX exporter turns on `backed_size_oblivious` for itself.
    script = call.place.activation.fragment.source.text
    if call.capture != "export" or lines_naming(script, "backed_size_oblivious"):
        return None
    for example in call.examples or ():
        for axis in example.axes:
            if axis.has_size_one and not (axis.is_blanket and axis.index) and axis.max != 1:
                message = (
                    f"axis {axis.index} of {name_of(call, example)} is declared dynamic, but its "
                    "example has size 1 there, which `torch.export` takes for a constant"
                )
                return call_problem(SIZE_ONE_EXAMPLE, at_callee(call), message, (call.capture,))
    return None

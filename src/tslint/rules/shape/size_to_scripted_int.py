import libcst as cst

from tslint.analysis.events import Enter
from tslint.analysis.values import varying_size
from tslint.catalogue.shape import SIZE_TO_SCRIPTED_INT
from tslint.rules.check import TRACE, Problem, check
from tslint.rules.phrases import a_size, origin


@check(Enter)
def size_to_scripted_int(entry: Enter) -> Problem | None:
    callee = entry.callee
    if callee.exporter != "script" or not isinstance(callee.node, cst.FunctionDef):
        return None
    for parameter in callee.node.params.params:
        annotation = parameter.annotation and callee.fragment.code(parameter.annotation.annotation)
        size = varying_size(entry.parameters.get(parameter.name.value))
        if size and annotation in ("int", "float", "bool", "Optional[int]"):
            message = (
                f"{a_size(size)} is frozen when it is passed to the scripted `{callee.name}` "
                f"as `{parameter.name.value}: {annotation}`"
            )
            return Problem(SIZE_TO_SCRIPTED_INT, entry.place, message, TRACE, (origin(size),))
    return None

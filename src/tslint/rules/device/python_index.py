from tslint.analysis.events import PythonIndex
from tslint.catalogue.device import PYTHON_INDEX
from tslint.rules.check import TRACE, Problem, check


@check(PythonIndex)
def python_index(index: PythonIndex) -> Problem | None:
    tensor = index.tensor
    follows_model = tensor.live or tensor.registered
    if not tensor.certain or not follows_model or tensor.on_cpu_since or tensor.stays_behind:
        return None
    message = "this index is made a tensor on the GPU, which a trace made there records"
    return Problem(PYTHON_INDEX, index.place, message, TRACE)

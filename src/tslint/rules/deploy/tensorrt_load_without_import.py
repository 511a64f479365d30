from tslint.analysis.events import Call
from tslint.catalogue.deploy import TENSORRT_LOAD_WITHOUT_IMPORT
from tslint.rules.check import JIT, Problem, check
from tslint.rules.deploy.save_calls import file_name


@check(Call, "torch.jit.load", phases=("script", "init"))
def tensorrt_load_without_import(call: Call) -> Problem | None:
    """Every load of a named file: `tslint.audit.tensorrt` keeps those of an engine."""
    name = file_name(call.argument(0, "f"))
    if name is None:
        return None
    message = f"`{name}` is a Torch-TensorRT module, and nothing here imports `torch_tensorrt`"
    return Problem(
        TENSORRT_LOAD_WITHOUT_IMPORT, call.place, message, JIT, even_in_checks=True, subject=name
    )

from tslint.analysis.events import Call
from tslint.analysis.library.exporters import TENSORRT_COMPILERS
from tslint.analysis.values import Foreign
from tslint.catalogue.deploy import TENSORRT_UNLOADABLE_SAVE
from tslint.rules.check import JIT, Problem, check
from tslint.rules.deploy.save_calls import SAVES, saved_module, saved_name


@check(Call, SAVES, "torch_tensorrt.save", phases=("script",))
def tensorrt_unloadable_save(call: Call) -> Problem | None:
    """Every such save: `tslint.audit.tensorrt` keeps those that the version makes a fault."""
    module = saved_module(call)
    if not isinstance(module, Foreign) or module.name not in TENSORRT_COMPILERS:
        return None
    name = saved_name(call)
    message = f"{f'`{name}`' if name else 'this module'} will not load if an engine in it has "
    message += "several outputs"
    return Problem(
        TENSORRT_UNLOADABLE_SAVE, call.place, message, JIT, even_in_checks=True, subject=name
    )

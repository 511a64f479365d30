"""Builds a subject's model, and puts it on the device of the run."""

from typing import Any

from torch import nn

from tslint import locate
from tslint.core.settings import Settings
from tslint.dynamic.bench.model_state import modules_of
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.runtime import device, seeds


def built(subject: Subject, settings: Settings, *, simulated: bool) -> Any:
    seeds.seed_all(settings.seed)
    gpu = settings.device if device.is_real_gpu(settings, simulated=simulated) else None
    try:
        with device.serving(settings, simulate=simulated):
            model = subject.build()
            if isinstance(model, nn.Module) and not subject.keep_state:
                model.eval()  # Not chained: an overridden `train` may return None.
        device.place_model(model, gpu, simulated=simulated)
    except Exception as error:
        raise Unchecked(f"it could not be built: {located(error)}") from error
    if any(weight.is_meta for each in modules_of(model) for weight in each.parameters(False)):
        raise Unchecked("its weights are on the meta device; build it with real ones")
    return model


def located(error: Exception) -> str:
    stack = locate.error_stack(error)
    return raised.summary(error) + (f" ({stack[0].path.name}:{stack[0].line})" if stack else "")

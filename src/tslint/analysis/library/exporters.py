"""Calls that script, trace or export something, as an export script makes them."""

import dataclasses

from tslint.analysis.events import Activation, Call, Enter, Event, Place
from tslint.analysis.flow import calls, names
from tslint.analysis.flow.state import Frame
from tslint.analysis.library import layers
from tslint.analysis.library.export_arguments import read_export_call
from tslint.analysis.values import (
    Foreign,
    Function,
    Instance,
    Object,
    Partial,
    Table,
    Value,
    string,
)
from tslint.core.targets import Capture

TENSORRT_COMPILERS = ("torch_tensorrt.compile", "torch_tensorrt.ts.compile")
EXPORTERS: dict[str, Capture] = {
    "torch.jit.trace": "trace",
    "torch.jit.trace_module": "trace",
    "torch.jit.script": "script",
    "torch.jit.script_if_tracing": "script",
    "torch.export.export": "export",
    "torch.onnx.export": "onnx",
    "torch.onnx.dynamo_export": "onnx",
    **dict.fromkeys(TENSORRT_COMPILERS, "script"),
}
_TRANSFORMS = ("torch.jit.freeze", "torch.jit.optimize_for_inference")


@dataclasses.dataclass(slots=True, eq=False)
class TensorRtInput(Event):
    """An operator or a layer of a model that Torch-TensorRT compiles through TorchScript."""

    compiled_at: Place
    call: Call | None
    layer: Foreign | None
    by_default: bool
    """Whether TorchScript is only the default for a plain module, as it was before version 2."""


def original_model(value: Value | None) -> Value | None:
    """What a traced, scripted, frozen or optimised module was made from."""
    while isinstance(value, Foreign) and (value.name in EXPORTERS or value.name in _TRANSFORMS):
        value = next(iter([*value.args, *value.keywords.values()]), None)
    return value


def exported_model(call: Call) -> Value | None:
    return call.argument(0, "func", "mod", "obj", "model", "module")


def export(frame: Frame, call: Call) -> Value:
    model = exported_model(call)
    scripts = EXPORTERS[call.name] == "script"
    if scripts and frame.activation.phase != "script":
        # Part of a larger model, which calls it.
        if isinstance(model, Function):
            return dataclasses.replace(model, decorators=model.decorators | {call.name})
        if isinstance(model, Instance):
            return dataclasses.replace(model, scripted=True)
    if call.name in TENSORRT_COMPILERS:
        _compile_with_tensorrt(frame, call, model)
    elif frame.activation.phase == "script":
        start = len(frame.run.events)
        _run_exported(frame, call, model)
        if call.name in ("torch.export.export", "torch.onnx.export"):
            frame.record(read_export_call(call, EXPORTERS[call.name], frame.run.events, start))
    # The mode counts as it is now, whatever the script does later.
    training = model.training if isinstance(model, Object) else None
    return Foreign(call.name, call.args, call.keywords, training=training)


def _run_exported(frame: Frame, call: Call, model: Value | None) -> None:
    if isinstance(model, Instance):
        frame.run.exported.append(model)
        listed = call.argument(1, "inputs") if call.name.endswith("trace_module") else None
        for name in listed.entries if isinstance(listed, Table) else ["forward"]:
            method = names.class_member(frame.run, model.cls.lineage, str(name))
            if isinstance(method, Function):
                calls.run_entry_point(frame.run, method, [model], exported=True)
    elif isinstance(model, Function):
        calls.run_entry_point(frame.run, model, [], exported=True)
    elif isinstance(model, Partial) and isinstance(model.callee, Function):
        calls.run_entry_point(frame.run, model.callee, model.args, exported=True)


def _tensorrt_frontend(call: Call, given: Value | None) -> str | None:
    """The `ir` in force, where the source shows it. It stays `default` for a plain module."""
    if call.name == "torch_tensorrt.ts.compile":
        return "ts"
    named = call.argument(1, "ir")
    frontend = "default" if named is None else string(named)
    if frontend == "default" and isinstance(given, Foreign) and original_model(given) is not given:
        return "ts" if given.name.startswith("torch.jit.") else None
    return "ts" if frontend == "default" and getattr(given, "scripted", False) else frontend


def _compile_with_tensorrt(frame: Frame, call: Call, given: Value | None) -> None:
    frontend, model = _tensorrt_frontend(call, given), original_model(given)
    by_default = frontend == "default"
    if frame.activation.phase != "script" or frontend not in ("default", "ts", "torchscript"):
        return
    events, start = frame.run.events, len(frame.run.events)
    _run_exported(frame, call, model)
    entered = (event.callee for event in events[start:] if isinstance(event, Enter))
    reached = _called_from(set(entered), events)
    for event in list(events):
        if isinstance(event, Call) and event.place.activation in reached:
            frame.record(TensorRtInput(event.place, call.place, event, event.layer, by_default))
    if isinstance(model, Foreign):
        for layer in layers.objects_within(model):
            if isinstance(layer, Foreign):
                frame.record(TensorRtInput(call.place, call.place, None, layer, by_default))


def _called_from(reached: set[Activation], events: list[Event]) -> set[Activation]:
    """A function that an earlier export ran is not run again: it only gains a caller."""
    others = {event.place.activation for event in events} - reached
    while more := {a for a in others if any(at.activation in reached for at in a.callers)}:
        reached, others = reached | more, others - more
    return reached

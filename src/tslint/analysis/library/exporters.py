"""Calls that script, trace or export something, as an export script makes them."""

import dataclasses

from tslint.analysis.events import Call
from tslint.analysis.flow import calls, names
from tslint.analysis.flow.state import Frame
from tslint.analysis.values import Foreign, Function, Instance, Object, Partial, Table, Value
from tslint.core.rule import Target

EXPORTERS: dict[str, Target] = {
    "torch.jit.trace": "trace",
    "torch.jit.trace_module": "trace",
    "torch.jit.script": "script",
    "torch.jit.script_if_tracing": "script",
    "torch.export.export": "export",
    "torch.onnx.export": "onnx",
    "torch.onnx.dynamo_export": "onnx",
}


def exported_model(call: Call) -> Value | None:
    return call.argument(0, "func", "mod", "obj", "model")


def export(frame: Frame, call: Call) -> Value:
    model = exported_model(call)
    scripts = EXPORTERS[call.name] == "script"
    if scripts and frame.activation.phase != "script":
        # Part of a larger model, which calls it.
        if isinstance(model, Function):
            return dataclasses.replace(model, decorators=model.decorators | {call.name})
        if isinstance(model, Instance):
            return dataclasses.replace(model, scripted=True)
    if frame.activation.phase == "script":
        _run_exported(frame, call, model)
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

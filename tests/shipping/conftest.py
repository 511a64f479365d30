import pytest
import torch
import torchscript

from tslint.core.targets import TARGETS


@pytest.fixture
def export_file(lab):
    """Exports as a user would, with plain torch. `free` are the dynamic axes of the one input."""

    def export(model, example, target, free=(0,), dim=None):
        kind = TARGETS[target].format
        path = lab.folder / f"net.{'pt' if kind == 'torchscript' else kind}"
        if target == "trace":
            torchscript.trace(model, example).save(path)
        elif target == "script":
            torchscript.script(model).save(path)
        elif target == "export":
            shapes = (dict.fromkeys(free, dim or torch.export.Dim.AUTO),)
            torch.export.save(torch.export.export(model, (example,), dynamic_shapes=shapes), path)
        else:
            axes = {"input_names": ["x"], "dynamic_axes": {"x": {n: f"n{n}" for n in free}}}
            torch.onnx.export(model, (example,), path, dynamo=False, **axes)
        return path

    return export

"""Asks PyTorch whether an exporter harms a model. Uses no part of tslint."""

import contextlib
import io
import random
import re
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime
import torch
import torchscript
from torch.utils._pytree import tree_leaves

Shape = tuple[int, ...]
Build = Callable[[], torch.nn.Module]
Artifact = Callable[[torch.Tensor], object]

# `meta` stands in for a second device. It holds no values, so its other errors prove nothing.
DEVICE_CLASH = re.compile(r"expected device|same device|copy out of meta", re.IGNORECASE)


def harm(build: Build, shapes: Sequence[Shape], target: str, *, warm: bool = False) -> str | None:
    """How the model, exported at the first shape, falls short of eager mode; None if it does not.

    An error in eager mode is raised: that is a broken example, not the exporter's doing.
    """
    inputs = _inputs(shapes)

    def fresh() -> torch.nn.Module:
        model = _seeded(0, build).eval()
        if warm:
            model(inputs[0].clone())
        return model

    with warnings.catch_warnings(), _validating():
        warnings.simplefilter("ignore")
        wanted = _outputs(fresh(), inputs)
        try:
            artifact = EXPORTERS[target](fresh(), inputs[0].clone(), shapes)
        except Exception as error:
            return f"fails: {_gist(error)}"
        try:
            got = _outputs(artifact, inputs)
        except Exception as error:
            return f"rejects an input: {_gist(error)}"
        for x, left, right in zip(inputs, wanted, got, strict=True):
            if not _same(left, right):
                return f"wrong at {tuple(x.shape)}"
        return _pin(artifact, inputs[0]) if isinstance(artifact, torch.jit.ScriptModule) else None


@contextlib.contextmanager
def _validating():
    """A first `torch.cond` or `scan` turns the checks of distributions off for the process."""
    torch.distributions.Distribution.set_default_validate_args(True)
    try:
        yield
    finally:
        torch.distributions.Distribution.set_default_validate_args(True)


def _trace(model: torch.nn.Module, x: torch.Tensor, shapes: Sequence[Shape]) -> Artifact:
    return _reloaded(torchscript.trace(model, (x,), check_trace=False, strict=False))


def _script(model: torch.nn.Module, x: torch.Tensor, shapes: Sequence[Shape]) -> Artifact:
    return _reloaded(torchscript.script(model))


def _export(model: torch.nn.Module, x: torch.Tensor, shapes: Sequence[Shape]) -> Artifact:
    archive = io.BytesIO()
    torch.export.save(torch.export.export(model, (x,), dynamic_shapes=(_varying(shapes),)), archive)
    archive.seek(0)
    return torch.export.load(archive).module()


def _onnx(model: torch.nn.Module, x: torch.Tensor, shapes: Sequence[Shape]) -> Artifact:
    program = torch.onnx.export(model, (x,), dynamic_shapes=(_varying(shapes),), verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
    return lambda x: session.run(None, {arg.name: x.numpy() for arg in session.get_inputs()})


def _aoti(model: torch.nn.Module, x: torch.Tensor, shapes: Sequence[Shape]) -> Artifact:
    program = torch.export.export(model, (x,), dynamic_shapes=(_varying(shapes),))
    return torch._inductor.aoti_load_package(torch._inductor.aoti_compile_and_package(program))


def _executorch(model: torch.nn.Module, x: torch.Tensor, shapes: Sequence[Shape]) -> Artifact:
    from executorch.exir import to_edge_transform_and_lower
    from executorch.runtime import Runtime

    bounded = {n: auto(max=max(each[n] for each in shapes)) for n, auto in _varying(shapes).items()}
    program = torch.export.export(model, (x,), dynamic_shapes=(bounded,))
    loaded = Runtime.get().load_program(to_edge_transform_and_lower(program).to_executorch().buffer)
    return lambda x: loaded.load_method("forward").execute([x])


def _openvino(model: torch.nn.Module, x: torch.Tensor, shapes: Sequence[Shape]) -> Artifact:
    import openvino

    program = torch.export.export(model, (x,), dynamic_shapes=(_varying(shapes),))
    exact = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.compile_model(openvino.convert_model(program), "CPU", exact)
    return lambda x: compiled(x.numpy()).to_tuple()


EXPORTERS = {"trace": _trace, "script": _script, "export": _export, "onnx": _onnx}
EXPORTERS |= {"aoti": _aoti, "executorch": _executorch, "openvino": _openvino}


def _varying(shapes: Sequence[Shape]) -> dict[int, object]:
    axes = enumerate(zip(*shapes, strict=True))
    return {axis: torch.export.Dim.AUTO for axis, sizes in axes if len(set(sizes)) > 1}


def _reloaded(module: torch.jit.ScriptModule, device: str = "cpu") -> torch.jit.ScriptModule:
    archive = io.BytesIO()
    torchscript.save(module, archive)
    archive.seek(0)
    return torchscript.load(archive, map_location=device)


def _moved(module: torch.jit.ScriptModule) -> torch.jit.ScriptModule:
    """As `map_location` leaves it, but scalar constants keep the values that sizes need."""
    moved = _reloaded(module)
    constants = [
        node
        for part in moved.modules()
        if part._c._has_method("forward")
        for node in part.graph.findAllNodes("prim::Constant")
        if node.output().type().kind() == "TensorType"
    ]
    if not constants:
        return _reloaded(module, "meta")
    for node in constants:
        if node.t("value").dim():
            node.t_("value", node.t("value").to("meta"))
    for part in moved.modules():
        for name, tensor in [*part.named_parameters("", False), *part.named_buffers("", False)]:
            setattr(part, name, tensor.detach().to("meta"))
    return moved


def _pin(module: torch.jit.ScriptModule, x: torch.Tensor) -> str | None:
    moved = _moved(module)
    try:
        with torch.no_grad(), torch.jit.optimized_execution(False):
            result = moved(x.to("meta"))
    except RuntimeError as error:
        return f"pinned: {_gist(error)}" if DEVICE_CLASH.search(str(error)) else None
    tensors = [leaf for leaf in tree_leaves(result) if torch.is_tensor(leaf) and leaf.dim()]
    return None if all(t.is_meta for t in tensors) else "pinned: the output stays on the CPU"


def _inputs(shapes: Sequence[Shape]) -> list[torch.Tensor]:
    """The first shape twice, then the others. The mean changes sign, to flip tests of values."""
    generator = torch.Generator().manual_seed(0)
    return [
        torch.randn(shape, generator=generator) * (1 + number) + (-1) ** number
        for number, shape in enumerate([shapes[0], *shapes])
    ]


def _outputs(model: Artifact, inputs: list[torch.Tensor]) -> list[list[object]]:
    with torch.no_grad(), torch.jit.optimized_execution(False):
        return [
            [_plain(leaf) for leaf in tree_leaves(_seeded(number, model, x.clone()))]
            for number, x in enumerate(inputs, start=1)
        ]


def _plain(leaf: object) -> object:
    if isinstance(leaf, np.ndarray | int | float | torch.Tensor):
        return torch.as_tensor(leaf).double().clone()
    return leaf


def _same(left: list[object], right: list[object]) -> bool:
    # ONNX has no counterpart of None and drops it, which loses nothing.
    left, right = ([leaf for leaf in side if leaf is not None] for side in (left, right))
    return len(left) == len(right) and all(map(_same_leaf, left, right))


def _same_leaf(a: object, b: object) -> bool:
    if torch.is_tensor(a) and torch.is_tensor(b):
        return a.shape == b.shape and torch.allclose(a, b, rtol=1e-3, atol=1e-4)
    return type(a) is type(b) and a == b


def _seeded(seed: int, call: Callable, *args: object):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
    return call(*args)


def _gist(error: Exception) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    causes = [line for line in lines if re.match(r"\w+Error: ", line)]
    return f"{type(error).__name__}: {(causes or lines)[0]}"[:200]

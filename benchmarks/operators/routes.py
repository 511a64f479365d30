"""The ways from a model to its results in a runtime. A new target needs one entry in `ROUTES`."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import torch

Inputs = tuple[torch.Tensor, ...]
Run = Callable[[range], Sequence[object]]
"""Loads the file, and gives these of its outputs. It raises if the runtime cannot."""


@dataclass(frozen=True)
class Route:
    convert: Callable[[torch.nn.Module, Inputs], Run]
    """Raises if the model is refused."""
    packages: tuple[str, ...] = ()
    """Those beside torch whose versions are recorded."""
    skips: tuple[str, ...] = ()
    """The dtypes that say nothing new about an operator on this route."""
    batch: int = 24
    isolates: bool = False
    """Whether its `Run` loads only what the outputs need, so that one failure spares the rest."""
    is_slow: bool = False
    """It is given only the calls that another route gets wrong in silence."""


def repeated(call: Callable[[], Sequence[object]]) -> Sequence[object]:
    """Only a third call shows a lost update of a buffer, as tracing itself makes one."""
    call()
    call()
    return call()


def _program(model: torch.nn.Module, inputs: Inputs) -> Run:
    archive = io.BytesIO()
    torch.export.save(torch.export.export(model, inputs), archive)
    archive.seek(0)
    return _whole(lambda: partial(torch.export.load(archive).module(), *inputs))


def _whole(load: Callable[[], Callable[[], Sequence[object]]]) -> Run:
    """For a runtime that gives all its outputs or none."""

    @cache
    def outputs() -> Sequence[object] | Exception:
        try:
            return repeated(load())
        except Exception as error:
            return error

    def run(wanted: range) -> Sequence[object]:
        if isinstance(got := outputs(), Exception):
            raise got
        return [got[index] for index in wanted]

    return run


@cache
def _list_operators_once() -> None:
    """Each lowering would list all of torch's operators a hundred times."""
    from torch._export import utils

    utils._materialize_cpp_cia_ops = cache(utils._materialize_cpp_cia_ops)


def _executorch(model: torch.nn.Module, inputs: Inputs) -> Run:
    from executorch.exir import to_edge_transform_and_lower
    from executorch.runtime import Runtime

    _list_operators_once()
    file = to_edge_transform_and_lower(torch.export.export(model, inputs)).to_executorch().buffer

    def load():
        program = Runtime.get().load_program(file)
        method = program.load_method("forward")
        # Updated buffers come first, and the method reads its program's memory.
        return lambda kept=program: method.execute(inputs)[-sum(model.counts) :]

    return _whole(load)


def _openvino(model: torch.nn.Module, inputs: Inputs) -> Run:
    import openvino

    # It forgets the sizes of inputs, and some operators need those that layers would fix.
    model.register_forward_pre_hook(lambda _, given: tuple(x.reshape(x.shape) for x in given))
    converted = openvino.convert_model(torch.export.export(model, inputs))
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}

    def load():
        compiled = openvino.compile_model(converted, "CPU", options)
        return lambda: compiled([each.numpy() for each in inputs]).to_tuple()[-sum(model.counts) :]

    return _whole(load)


def _aoti(model: torch.nn.Module, inputs: Inputs) -> Run:
    import torch._inductor

    _list_operators_once()
    package = io.BytesIO()
    torch._inductor.aoti_compile_and_package(
        torch.export.export(model, inputs),
        package_path=package,
        inductor_configs={"aot_inductor.compile_wrapper_opt_level": "O0"},
    )
    package.seek(0)
    return _whole(lambda: partial(torch._inductor.aoti_load_package(package), *inputs))


@cache
def _keep_onnx_registry() -> None:
    """Building it takes longer than a small export, and is otherwise done for each."""
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    ONNXRegistry.from_torchlib = staticmethod(cache(ONNXRegistry.from_torchlib))


def _onnx(model: torch.nn.Module, inputs: Inputs, *, dynamo: bool) -> Run:
    import onnx

    names = [f"input{number}" for number in range(len(inputs))]
    if dynamo:
        _keep_onnx_registry()
        exported = torch.onnx.export(model, inputs, input_names=names, dynamo=True, verbose=False)
        proto = exported.model_proto
    else:
        file = io.BytesIO()
        torch.onnx.export(model, inputs, file, input_names=names, dynamo=False)
        proto = onnx.load_from_string(file.getvalue())
    return partial(_run_onnx, proto, dict(zip(names, inputs, strict=True)))


def _run_onnx(proto, feed: dict[str, torch.Tensor], wanted: range) -> Sequence[object]:
    import onnx.utils
    import onnxruntime

    outputs = [proto.graph.output[index].name for index in wanted]
    if len(outputs) < len(proto.graph.output):
        inputs = [each.name for each in proto.graph.input]
        proto = onnx.utils.Extractor(proto).extract_model(inputs, outputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(
        proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    given = {arg.name: feed[arg.name].numpy() for arg in session.get_inputs()}
    return repeated(lambda: session.run(outputs, given))


_RARE = ("float64", "float16", "bfloat16", "uint8", "complex64")
ROUTES = {
    "onnx": Route(partial(_onnx, dynamo=True), ("onnxscript", "onnxruntime"), isolates=True),
    # It has no complex numbers at all, which the rows of `complex` and `fft` record.
    "onnx-legacy": Route(
        partial(_onnx, dynamo=False), ("onnxruntime",), ("complex64",), batch=1, isolates=True
    ),
    "export": Route(_program, skips=("float64", "float16", "bfloat16", "int32", "uint8"), batch=48),
    "executorch": Route(_executorch, ("executorch",), _RARE, batch=6),
    "openvino": Route(_openvino, ("openvino",), _RARE),
    "aoti": Route(_aoti, (), _RARE, batch=100, is_slow=True),
}
"""By the target's name in core/targets.py; `onnx-legacy` is `onnx` with that setting."""

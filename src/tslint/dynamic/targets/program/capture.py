"""What `torch.export` and the ONNX exporter, which is built on it, have in common."""

import runpy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import torch
from torch.overrides import TorchFunctionMode

from tslint.core.patching import quiet
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.probes.dims import axis_sizes
from tslint.dynamic.records.artifact import Exported, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.specs import NamedSizes
from tslint.dynamic.runtime import compare, device, seeds, simulation
from tslint.dynamic.runtime.inputs import copied, tensors_of
from tslint.dynamic.targets.program.errors import refusal
from tslint.dynamic.targets.program.guards import Guard
from tslint.internals.known_cases import known_case, ones
from tslint.locate import Site

_TRIES_PER_GUARD = 12


@dataclass
class GuardedExport(Exported):
    guards: Sequence[Guard] = ()
    program: Any = None
    """The `ExportedProgram` that the file was made from."""


class Packed(torch.nn.Module):
    """Takes the tensors as one list: torch 2.9 cannot evaluate a guard on `*args`."""

    def __init__(self, entry: torch.nn.Module) -> None:
        super().__init__()
        self.entry, self.training = entry, entry.training

    def forward(self, tensors: Sequence[torch.Tensor]) -> Any:
        return self.entry(*tensors)

    @staticmethod
    def call(tensors: Sequence[torch.Tensor]) -> Example:
        return Example((list(tensors),))


_KNOWN_MODEL = """\
import torch
class Known(torch.nn.Module):
    def forward(self, x):
        if x.shape[0] > 1:
            x = x + 1
        if x.shape[0] > 700:
            x = x * 2
        return x
"""


@known_case("hear an export's guards")
def guards_failure(exporter: Literal["export", "strict export", "onnx"]) -> bool:
    """Checks that guards are heard, as an export with none is taken to hold at every size."""
    from tslint.dynamic.targets.program.shape_guards import GuardLog
    from tslint.internals.guards import forget_recurrent_kernels

    export: Callable[..., Any] = partial(torch.export.export, strict=exporter == "strict export")
    if exporter == "onnx":
        export = partial(torch.onnx.export, dynamo=True, verbose=False)
    log, shapes = GuardLog(), ({0: torch.export.Dim.AUTO},)
    forget_recurrent_kernels()
    with TemporaryDirectory(prefix="tslint-") as folder:
        file = Path(folder, "known.py")  # Only a line outside tslint is ever blamed.
        file.write_text(_KNOWN_MODEL, encoding="utf-8")
        with log.listening():
            result = export(runpy.run_path(str(file))["Known"](), (ones(3),), dynamic_shapes=shapes)
        guards = log.guards(getattr(result, "exported_program", result), [{0: ("n", 3)}], {})
    by_line = {guard.sites[0].line: guard for guard in guards if guard.sites}
    assumed, checked = by_line.get(4), by_line.get(6)
    hears_checked = bool(checked and checked.enforced and checked.fails({"n": 701}))
    hears_assumed = bool(assumed and assumed.fails({"n": 1}))
    # Dynamo decides the first test without a word.
    return hears_checked and (hears_assumed or exporter == "strict export")


def export_tiny_model() -> Any:
    """Pays for the imports of a first export."""
    guards_failure("export")
    with quiet():
        return torch.export.export(torch.nn.ReLU(), (ones(2),))


def missing_export() -> str | None:
    if hasattr(getattr(getattr(torch, "export", None), "Dim", None), "AUTO"):
        return None
    return f"torch {torch.__version__} lacks `torch.export` with `Dim.AUTO`; upgrade torch"


def exported_with_guards(
    bench: Bench,
    step: str,
    module: Any,
    call: Example,
    export: Callable[..., Any],
    largest: Mapping[str, int] | None = None,
) -> tuple[Any, list[Guard]]:
    """Call an exporter with the varying dimensions dynamic. Returns the program and its guards."""
    from tslint.dynamic.targets.program.shape_guards import GuardLog
    from tslint.internals.guards import forget_recurrent_kernels

    if isinstance(bench.model, torch.jit.ScriptModule):
        raise Unchecked(
            "`torch.export` takes no `ScriptModule`; name the model before it is compiled, "
            "or derive its class from `nn.Module`"
        )
    call = copied(call)
    tensors = tensors_of(call)
    axes = dynamic_axes(bench, tensors)
    shapes: Any = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    auto, tops = torch.export.Dim.AUTO, axis_sizes(bench.dims, largest) if largest else {}
    for index, (tensor, varying) in enumerate(zip(tensors, axes, strict=False)):
        if varying:
            shapes[tensor] = {n: auto(max=tops[index, n]) if tops else auto for n in varying}
    log = GuardLog()
    forget_recurrent_kernels()
    with exporting(bench, step, log.last_relation), log.listening():
        dynamic = shapes.dynamic_shapes(module, call.args, call.kwargs) if any(axes) else None
        result = export(module, call.args, kwargs=call.kwargs, dynamic_shapes=dynamic)
    program = getattr(result, "exported_program", result)
    pinned = {dim.name: dim.size for dim in bench.planner.pinned}
    return program, log.guards(program, axes, pinned)


def dynamic_axes(bench: Bench, tensors: Sequence[torch.Tensor]) -> list[dict[int, tuple[str, int]]]:
    """For each tensor, the formula and the size of each axis that varies."""
    axes: list[dict[int, tuple[str, int]]] = [{} for _ in tensors]
    for dim in bench.dims:
        for (index, axis), formula in dim.terms:
            axes[index][axis] = formula.text, tensors[index].shape[axis]
    return axes


def breaking_inputs(bench: Bench, exported: GuardedExport) -> Iterator[Example]:
    """For each guard that no probe breaks, an input that does and that eager mode takes."""
    start = bench.sizes(exported.example)
    covered: list[NamedSizes] = [bench.sizes(probe) for probe in bench.probes]
    rejected: list[NamedSizes] = []
    for guard in exported.guards:
        if guard.excludes_one or any(map(guard.fails, covered)):
            continue
        candidates = (s for s in guard.breaking_sizes(start) if within_bounds(bench, s))
        for sizes in islice(candidates, _TRIES_PER_GUARD):
            if sizes in rejected:
                continue
            if bench.accepts(example := bench.resized(sizes)):
                covered.append(sizes)
                yield example
                break
            rejected.append(sizes)


def within_bounds(bench: Bench, sizes: NamedSizes) -> bool:
    for dim in bench.dims:
        size = sizes[dim.name]
        if dim.nearest(size) != size:
            return False
    return bench.planner.affordable({dim: sizes[dim.name] for dim in bench.dims}, aimed=True)


@contextmanager
def exporting(
    bench: Bench, step: str, last_relation: Callable[[], Sequence[Site]] = tuple
) -> Iterator[None]:
    """The surroundings of an exporter's call, whose errors become a `Refusal`."""
    try:
        with on_this_machine(bench), quiet(), torch.no_grad(), bench.workarounds.skipping():
            yield
    except Exception as error:
        raise refusal(bench, step, error, last_relation()) from error


@contextmanager
def on_this_machine(bench: Bench) -> Iterator[None]:
    """Serves CUDA from the plain CPU, as these exporters cannot run on the simulated GPU."""
    if bench.on_real_gpu or _runs_unaided(bench):
        yield
        return
    claim = simulation.gpu_claimed() if bench.simulated else nullcontext()
    with _PlainCpu(), device.serving(replace(bench.settings, device="cpu"), simulate=True), claim:
        yield


def _runs_unaided(bench: Bench) -> bool:
    """Whether the model runs without asking for a GPU, and as it does on the simulated one."""
    seeds.seed_all(bench.settings.seed)
    leaves = None
    with suppress(Exception), bench.afresh(), torch.no_grad(), simulation.GpuRefused():
        output = bench.entry(bench.model)(*bench.arguments(copied(bench.example)))
        leaves = compare.leaves(output, may_change=True)
    if leaves is None or not bench.simulated:
        return leaves is not None
    return not compare.difference(bench.eager(bench.example), leaves)


class _PlainCpu(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def plain(value: Any) -> Any:
            return torch.device("cpu") if isinstance(value, torch.device) else value

        return func(*map(plain, args), **{k: plain(v) for k, v in (kwargs or {}).items()})

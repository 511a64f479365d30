"""The `executorch` target: lowers the program, and runs the `.pte` file in ExecuTorch."""

import inspect
import re
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from tslint.core.patching import quiet
from tslint.core.report import DimRange, ValidRange
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records import raised
from tslint.dynamic.targets.executorch import planning
from tslint.dynamic.targets.executorch.recipe import PARTITIONER, XNNPACK
from tslint.dynamic.targets.executorch.runtime import ExecuTorchArtifact
from tslint.dynamic.targets.lowered.exporter import Lowered, LoweringExporter
from tslint.dynamic.targets.program import capture
from tslint.internals import runtimes
from tslint.internals.frames import refused_function

_INSTALL = "run `pip install executorch torch=={}`, which keeps your torch"


class ExecuTorchExporter(LoweringExporter):
    runtime = ExecuTorchArtifact
    title = "ExecuTorch"
    file_name = "model.pte"
    missing_operators = re.compile(
        r"(?:Missing out variants: |Missing operator: |Operator (?=\S+ is not in Core ATen))(.*)"
    )

    def unavailable(self) -> str | None:
        install = _INSTALL.format(torch.__version__.partition("+")[0])
        if find_spec("executorch") is None:
            return f"`executorch` is missing; {install}"
        try:
            with quiet():
                import_module("executorch.exir")
                import_module("executorch.extension.pybindings.portable_lib")
                runtimes.pte_loader()
        except Exception as error:  # Each release is built against one torch.
            return f"`executorch` does not load ({raised.summary(error)}); {install}"
        return None

    def preload(self) -> None:
        with quiet():
            _lowered(capture.export_tiny_model(), {})

    def plan(self, bench: Bench, exported: Lowered) -> None:
        bounds = exported.largest = planning.upper_bounds(bench, exported)
        exported.valid_for = ValidRange(
            tuple(DimRange(dim.label, 1, bounds[dim.name]) for dim in bench.dims)
        )
        if chosen := [f"{d.label} <= {bounds[d.name]}" for d in bench.dims if d.max is None]:
            exported.remarks.append(
                f"ExecuTorch needs upper bounds, and tslint chose {', '.join(chosen)}; "
                "set your own with `--dim` or `dims`"
            )
        if planning.needs_delegate(bench, bounds):
            exported.options = {XNNPACK: True}
            exported.remarks.append(
                "lowered to XNNPACK, as the portable kernels are too slow for it"
            )

    def convert(self, program: Any, path: Path, options: Mapping[str, Any]) -> None:
        path.write_bytes(_lowered(program, options).buffer)

    def missing(self, error: Exception) -> set[str]:
        return {name} if (name := _size_function(error)) else super().missing(error)

    def reason(self, error: BaseException) -> str:
        name = _size_function(error)
        return f"Missing operator: function {name}" if name else super().reason(error)


def _size_function(error: BaseException) -> str | None:
    """The function of sizes, such as `sym_min`, that the verifier refused without a message."""
    refused = refused_function(error) if isinstance(error, AssertionError) else None
    return refused.__name__ if inspect.isfunction(refused) else None


def _lowered(program: Any, options: Mapping[str, Any]) -> Any:
    delegates = [import_module(PARTITIONER).XnnpackPartitioner()] if options.get(XNNPACK) else None
    exir = import_module("executorch.exir")
    return exir.to_edge_transform_and_lower(program, partitioner=delegates).to_executorch()


EXPORTER = ExecuTorchExporter

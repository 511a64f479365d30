"""Recognises a `.pte` file, and writes the lines that make one."""

import io
from collections.abc import Iterator
from pathlib import Path

from tslint.dynamic.targets.lowered.recipe import CpuRecipe
from tslint.dynamic.targets.recipes import ExportPlan, Step, head_of

XNNPACK = "xnnpack"
"""The name of the option that delegates operators to the XNNPACK backend."""
PARTITIONER = "executorch.backends.xnnpack.partition.xnnpack_partitioner"
_HOME = "executorch.exir.program._program"


class ExecuTorchRecipe(CpuRecipe):
    suffix = ".pte"
    packages = ("executorch",)
    steps = (
        Step("executorch.exir", "to_edge", converts=True),
        Step("executorch.exir", "to_edge_transform_and_lower", converts=True),
        Step(_HOME, "EdgeProgramManager.transform"),
        Step(_HOME, "EdgeProgramManager.to_backend"),
        Step(_HOME, "EdgeProgramManager.to_executorch", wrote=lambda _, it: io.BytesIO(it.buffer)),
    )

    def recognises(self, path: Path) -> bool:
        return head_of(path)[4:6] == b"ET"

    def imports(self, plan: ExportPlan) -> set[str]:
        delegate = [f"from {PARTITIONER} import XnnpackPartitioner"] * (XNNPACK in plan.options)
        lowering = "from executorch.exir import to_edge_transform_and_lower"
        return {lowering, *delegate, *super().imports(plan)}

    def lines(self, plan: ExportPlan) -> Iterator[str]:
        yield from self.capture(plan)
        delegate = ", partitioner=[XnnpackPartitioner()]" * (XNNPACK in plan.options)
        yield f"program = to_edge_transform_and_lower(program{delegate}).to_executorch()"
        yield from ('with open(path, "wb") as file:', "    program.write_to_file(file)")


RECIPE = ExecuTorchRecipe()

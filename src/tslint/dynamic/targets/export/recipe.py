"""Recognises a `.pt2` archive, and writes the lines that make one."""

from collections.abc import Iterator
from pathlib import Path

from tslint.audit.archive.reader import read_archive
from tslint.core.settings import DimBounds
from tslint.dynamic.targets.recipes import ExportPlan, Recipe, quoted


class ProgramRecipe(Recipe):
    suffix = ".pt2"
    other_suffixes: tuple[str, ...] = (".pt",)

    def recognises(self, path: Path) -> bool:
        return read_archive(path, needs_only=True).capture == "export"

    def lines(self, plan: ExportPlan) -> Iterator[str]:
        yield from self.capture(plan)
        yield "torch.export.save(program, path)"

    def capture(self, plan: ExportPlan) -> Iterator[str]:
        """The statements that leave the exported program in the variable `program`."""
        if not any(plan.inputs.values()):
            yield f"program = torch.export.export(model, {plan.arguments})"
            return
        yield "dynamic_shapes = {"
        for name, axes in plan.inputs.items():
            dims = (f"{axis}: {_dim(plan.bounds.get(dim))}" for axis, dim in axes.items())
            yield f"    {quoted(name)}: {{{', '.join(dims)}}},"
        yield "}"
        shapes = "dynamic_shapes=dynamic_shapes"
        yield f"program = torch.export.export(model, {plan.arguments}, {shapes})"


def _dim(bounds: DimBounds | None) -> str:
    """The source of one dynamic axis. `AUTO` lets torch work out how sizes are related."""
    return "torch.export.Dim.AUTO" + (f"(max={bounds.max})" if bounds and bounds.max else "")


RECIPE = ProgramRecipe()

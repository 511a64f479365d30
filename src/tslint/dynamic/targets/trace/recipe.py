"""The files of the `trace` target."""

from collections.abc import Iterator
from pathlib import Path

from tslint.deploy.archive.reader import read_archive
from tslint.dynamic.targets.recipes import ExportPlan, Recipe


class TraceRecipe(Recipe):
    suffix = ".pt"
    other_suffixes = (".pth", ".ts", ".jit", ".torchscript")

    def recognises(self, path: Path) -> bool:
        return read_archive(path).capture == "trace"

    def lines(self, plan: ExportPlan) -> Iterator[str]:
        yield "with torch.no_grad():"
        options = "check_trace=False, strict=False"
        yield f"    traced = torch.jit.trace(model, {plan.arguments}, {options})"
        yield "traced.save(path)"


RECIPE = TraceRecipe()

"""Recognises a scripted archive, and writes the lines that make one."""

from collections.abc import Iterator
from pathlib import Path

from tslint.audit.archive.reader import read_archive
from tslint.dynamic.targets.recipes import (
    WITHOUT_DEBUG_INFO,
    ExportPlan,
    Recipe,
    Snippet,
    quoted,
    torchscript_function,
)


class ScriptRecipe(Recipe):
    suffix = ".script.pt"
    other_suffixes = (".pt", ".pth", ".ts", ".jit", ".torchscript")
    takes_example = False
    keeps_attributes = True

    def recognises(self, path: Path) -> bool:
        return read_archive(path).capture == "script"

    def lines(self, plan: ExportPlan) -> Iterator[str]:
        if plan.method != "forward":
            yield f"torch.jit.export(getattr(type(model), {quoted(plan.method)}))"
        script, comment = torchscript_function("script")
        yield comment
        yield f"{script}(model).save(path)"

    def stripping(self, *, with_example: bool) -> Snippet:
        return WITHOUT_DEBUG_INFO


RECIPE = ScriptRecipe()

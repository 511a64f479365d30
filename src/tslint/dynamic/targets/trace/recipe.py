"""Recognises a traced archive, and writes the lines that make one."""

from collections.abc import Iterator
from pathlib import Path

from tslint.audit.archive.reader import read_archive
from tslint.dynamic.targets.recipes import (
    WITHOUT_DEBUG_INFO,
    ExportPlan,
    Recipe,
    Snippet,
    torchscript_function,
)


class TraceRecipe(Recipe):
    suffix = ".pt"
    other_suffixes = (".pth", ".ts", ".jit", ".torchscript")

    def recognises(self, path: Path) -> bool:
        return read_archive(path).capture == "trace"

    def lines(self, plan: ExportPlan) -> Iterator[str]:
        trace, comment = torchscript_function("trace")
        yield comment
        yield "with torch.no_grad():"
        options = "check_trace=False, strict=False"
        yield f"    traced = {trace}(model, {plan.arguments}, {options})"
        yield "traced.save(path)"

    def stripping(self, *, with_example: bool) -> Snippet:
        return WITHOUT_DEBUG_INFO


RECIPE = TraceRecipe()

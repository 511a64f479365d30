"""Recognises a `.pt2` archive, and writes the lines that make one."""

from collections.abc import Iterator
from pathlib import Path

from tslint.audit.archive.reader import read_archive
from tslint.core.settings import DimBounds
from tslint.dynamic.targets.recipes import ExportPlan, Recipe, Snippet, quoted, rewriting

_WITHOUT_STACKS = """\
data = old.read(member)
if "/models/" in member.filename and member.filename.endswith(".json"):
    data = json.dumps(
        json.loads(data, object_hook=lambda d: {k: d[k] for k in d if k != "stack_trace"})
    )
"""
_WITH_ZEROS = """\
elif "/sample_inputs/" in member.filename and data:
    # The guards need the example's form, so only its values go.
    with ZipFile(BytesIO(data)) as real, ZipFile(buffer := BytesIO(), "w") as zeros:
        for part in real.infolist():
            held = real.read(part)
            zeros.writestr(part, bytes(len(held)) if "/data/" in part.filename else held)
    data = buffer.getvalue()
"""


class CapturingRecipe(Recipe):
    """A recipe that starts from an exported program."""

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


class ProgramRecipe(CapturingRecipe):
    suffix = ".pt2"
    other_suffixes = (".pt",)
    takes_any_letters = True

    def recognises(self, path: Path) -> bool:
        return read_archive(path, needs_only=True).capture == "export"

    def lines(self, plan: ExportPlan) -> Iterator[str]:
        yield from self.capture(plan)
        yield "torch.export.save(program, path)"

    def stripping(self, *, with_example: bool) -> Snippet:
        body = f"{_WITHOUT_STACKS}{_WITH_ZEROS * with_example}new.writestr(member, data)"
        imports = ("import json", *["from io import BytesIO"] * with_example)
        comment = "The nodes' stack traces hold absolute paths and source lines."
        return rewriting(comment, body.splitlines(), *imports)


def _dim(bounds: DimBounds | None) -> str:
    """The source of one dynamic axis. `AUTO` lets torch work out how sizes are related."""
    return "torch.export.Dim.AUTO" + (f"(max={bounds.max})" if bounds and bounds.max else "")


RECIPE = ProgramRecipe()

"""Recognises an AOTInductor package, and writes the lines that make one."""

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tslint.dynamic.targets.export.recipe import CapturingRecipe
from tslint.dynamic.targets.recipes import ExportPlan, Snippet, Step, rewriting

_WITHOUT_FOLDERS = r"""data = old.read(member)
if member.filename.endswith(".so"):
    # The folders of headers, libraries and the compiler's cache. Every offset must stay.
    folder = rb"/(?<=[\0 ]/)[^\0\n]*(?=/(include|lib[:\0]|c[a-z2-7]{51}))"
    data = re.sub(folder, lambda found: b"_" * len(found[0]), data)
if not member.filename.endswith(".cpp"):
    new.writestr(member, data)
"""


class PackageRecipe(CapturingRecipe):
    suffix = ".aoti.pt2"
    other_suffixes = (".pt2",)
    steps = (
        Step("torch._inductor", "aoti_compile_and_package", converts=True, wrote=lambda _, it: it),
    )

    def recognises(self, path: Path) -> bool:
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as package:
            return any("data/aotinductor/" in name for name in package.namelist())
        return False

    def lines(self, plan: ExportPlan) -> Iterator[str]:
        yield from self.capture(plan)
        configs = f", inductor_configs={dict(plan.options)}" if plan.options else ""
        yield f"torch._inductor.aoti_compile_and_package(program, package_path=path{configs})"

    def stripping(self, *, with_example: bool) -> Snippet:
        comment = "The library holds absolute paths, and so does its C++, which nothing reads."
        return rewriting(comment, _WITHOUT_FOLDERS.splitlines(), "import re")


RECIPE = PackageRecipe()

"""Recognises an AOTInductor package, and writes the lines that make one."""

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tslint.dynamic.targets.export.recipe import ProgramRecipe
from tslint.dynamic.targets.recipes import ExportPlan, Step


class PackageRecipe(ProgramRecipe):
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


RECIPE = PackageRecipe()

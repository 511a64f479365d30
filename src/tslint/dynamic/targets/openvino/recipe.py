"""Recognises an OpenVINO model, and writes the lines that make one."""

import re
from collections.abc import Iterator
from pathlib import Path

from tslint.dynamic.targets.lowered.recipe import CpuRecipe
from tslint.dynamic.targets.recipes import ExportPlan, Step, head_of


class OpenVinoRecipe(CpuRecipe):
    suffix = ".xml"
    packages = ("openvino",)
    steps = (
        Step("openvino", "convert_model", converts=True, example="example_input"),
        Step("openvino", "save_model", wrote=lambda given, _: given[1]),
    )

    def recognises(self, path: Path) -> bool:
        return bool(re.match(rb"(<\?xml[^>]*>)?\s*<net ", head_of(path)))

    def imports(self, plan: ExportPlan) -> set[str]:
        return {"import openvino", *super().imports(plan)}

    def lines(self, plan: ExportPlan) -> Iterator[str]:
        yield from self.capture(plan)
        yield "# For these very results, compile it with INFERENCE_PRECISION_HINT set to f32."
        yield "openvino.save_model(openvino.convert_model(program), path, compress_to_fp16=False)"


RECIPE = OpenVinoRecipe()

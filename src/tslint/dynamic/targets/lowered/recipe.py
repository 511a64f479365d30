"""What the recipes of the runtimes that take only a program on the CPU share."""

from collections.abc import Iterator

from tslint.dynamic.targets.export.recipe import CapturingRecipe
from tslint.dynamic.targets.recipes import ExportPlan


class CpuRecipe(CapturingRecipe):
    def imports(self, plan: ExportPlan) -> set[str]:
        return {"from torch.export.passes import move_to_device_pass"} if _on_gpu(plan) else set()

    def capture(self, plan: ExportPlan) -> Iterator[str]:
        yield from super().capture(plan)
        if _on_gpu(plan):
            yield 'program = move_to_device_pass(program, "cpu")'


def _on_gpu(plan: ExportPlan) -> bool:
    return plan.settings.device != "cpu"

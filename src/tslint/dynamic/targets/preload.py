"""Pay once, before forking, for what the exporters import and build on first use."""

from collections.abc import Iterable
from contextlib import suppress

from tslint.core.rule import Target
from tslint.core.settings import Settings


def preload(targets: Iterable[Target], settings: Settings) -> None:
    """Export a tiny model. An exporter that is missing or broken says so when it is used."""
    wanted = {"export", "onnx"} & set(targets)
    if not wanted:
        return
    import torch

    from tslint.dynamic.targets.program.capture import quiet

    class Tiny(torch.nn.Module):
        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return x.relu()

    example = (torch.empty(2),)
    with suppress(Exception), quiet():
        shapes = ({0: torch.export.Dim.AUTO},)
        if "export" in wanted:
            torch.export.export(Tiny(), example, dynamic_shapes=shapes).module()
        if "onnx" in wanted and not settings.onnx_legacy:
            torch.onnx.export(Tiny(), example, dynamic_shapes=shapes, dynamo=True, verbose=False)

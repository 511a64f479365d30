"""Recognises an ONNX file, and writes the lines that make one."""

from collections.abc import Container, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path

from tslint.dynamic.targets.recipes import ExportPlan, Recipe, Snippet, quoted

_MOST_INLINE_BYTES = 3 * 2**29
"""The most weights that stay in the file itself, which ships easier. Protobuf ends at 2 GiB."""
_STRIPPING = """\
# The nodes' stack traces hold absolute paths and source lines.
proto = onnx.load(path, load_external_data=False)
graphs = [proto.graph, *proto.functions]
for graph in graphs:
    graph.ClearField("doc_string")
    for node in graph.node:
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
        graphs += [each.g for each in node.attribute if each.HasField("g")]
onnx.save(proto, path)
"""


class OnnxRecipe(Recipe):
    suffix = ".onnx"
    packages = ("onnx", "onnxruntime", "onnxscript")
    takes_any_letters = True

    def recognises(self, path: Path) -> bool:
        if find_spec("onnx"):  # Without it, the exporter says what to install.
            from tslint.audit.onnx.reader import read_model

            read_model(path)
        return True

    def fills_defaults(self, plan: ExportPlan) -> bool:
        return _is_legacy(plan)

    def lines(self, plan: ExportPlan) -> Iterator[str]:
        is_legacy = _is_legacy(plan)
        may_clash = not is_legacy and any(map(_names_an_operator, plan.outputs))
        yield f"{'program = ' * may_clash}torch.onnx.export("
        yield from ("    model,", f"    {plan.arguments},", *["    path,"] * (not may_clash))
        yield f"    input_names=[{', '.join(map(quoted, plan.inputs))}],"
        yield f"    output_names=[{', '.join(map(quoted, plan.outputs))}],"
        if any(plan.inputs.values()):
            yield f"    {'dynamic_axes' if is_legacy else 'dynamic_shapes'}={{"
            for name, axes in plan.inputs.items():
                yield f"        {quoted(name)}: {_named(axes, () if is_legacy else plan.held)},"
            yield "    },"
        if plan.settings.onnx_opset:
            yield f"    opset_version={plan.settings.onnx_opset},"
        if "optimize" in plan.options:
            yield f"    optimize={plan.options['optimize']},"
        yield f"    dynamo={not is_legacy},"
        external = f"external_data={plan.weight_bytes > _MOST_INLINE_BYTES}"
        if not (is_legacy or may_clash):
            yield f"    {external},"
        yield ")"
        if may_clash:
            yield "# Values are named after their operators, which may repeat an output's name."
            yield "from onnx_ir.passes.common import NameFixPass"
            yield "NameFixPass()(program.model)"
            yield f"program.save(path, {external})"

    def stripping(self, *, with_example: bool) -> Snippet:
        return Snippet(_STRIPPING.splitlines(), {"import onnx"})


def _is_legacy(plan: ExportPlan) -> bool:
    return not plan.options.get("dynamo", plan.settings.capture_of("onnx") == "onnx")


def _names_an_operator(name: str) -> bool:
    import torch

    stem = name.rstrip("0123456789").rstrip("_")
    return stem in ("getitem", "val") or (stem.isascii() and hasattr(torch.ops.aten, stem))


def _named(axes: Mapping[int, str], held: Container[str]) -> str:
    """The exporter refuses a name for an axis that it has taken for one number."""
    texts = {
        n: "torch.export.Dim.AUTO" if name in held else quoted(name) for n, name in axes.items()
    }
    return f"{{{', '.join(f'{axis}: {text}' for axis, text in texts.items())}}}"


RECIPE = OnnxRecipe()

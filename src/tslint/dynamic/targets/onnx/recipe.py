"""Recognises an ONNX file, and writes the lines that make one."""

from collections.abc import Iterator, Mapping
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

    def lines(self, plan: ExportPlan) -> Iterator[str]:
        is_legacy = plan.settings.capture_of("onnx") == "onnx-legacy"
        yield "torch.onnx.export("
        yield from ("    model,", f"    {plan.arguments},", "    path,")
        yield f"    input_names=[{', '.join(map(quoted, plan.inputs))}],"
        yield f"    output_names=[{', '.join(map(quoted, plan.outputs))}],"
        if any(plan.inputs.values()):
            yield f"    {'dynamic_axes' if is_legacy else 'dynamic_shapes'}={{"
            for name, axes in plan.inputs.items():
                yield f"        {quoted(name)}: {_named(axes)},"
            yield "    },"
        if plan.settings.onnx_opset:
            yield f"    opset_version={plan.settings.onnx_opset},"
        yield f"    dynamo={not is_legacy},"
        if not is_legacy:
            yield f"    external_data={plan.weight_bytes > _MOST_INLINE_BYTES},"
        yield ")"

    def stripping(self, *, with_example: bool) -> Snippet:
        return Snippet(_STRIPPING.splitlines(), {"import onnx"})


def _named(axes: Mapping[int, str]) -> str:
    return f"{{{', '.join(f'{axis}: {quoted(name)}' for axis, name in axes.items())}}}"


RECIPE = OnnxRecipe()

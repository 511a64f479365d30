"""The exporters that one file calls, from its syntax."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tslint.analysis.source.parsing import ParseError, parse
from tslint.core.source import Source
from tslint.core.targets import TARGETS
from tslint.core.torchscript_names import HOMES

_TARGET_OF = {
    **{
        f"{home}.{name}": target
        for name, target in (("trace", "trace"), ("trace_module", "trace"), ("script", "script"))
        for home in ("torch.jit", HOMES[name])
    },
    "torch.export.export": "export",
    "torch.export.export_for_training": "export",
    "torch.onnx.export": "onnx",
    "torch.onnx.dynamo_export": "onnx",
    "torch.onnx.utils.export": "onnx",
    "torch.onnx._export": "onnx",
    **{call: target.name for target in TARGETS.values() for call in target.converters},
}
_DYNAMO_OF = {
    "torch.onnx.dynamo_export": True,
    "torch.onnx.utils.export": False,
    "torch.onnx._export": False,
}


class ExporterCall(NamedTuple):
    target: str
    dynamo: bool | None
    """None where the call leaves it to the version of torch, or to a variable."""


_OF_ONE_ONNX = ("dynamo", r"\._export", r"onnx(\.utils| import)", r"utils\.export")
_SIGNS = (
    (ExporterCall("trace", None), ("torch", "jit"), (r"trace(?<!\wtrace)(_module)?\b",)),
    (ExporterCall("script", None), ("torch", "jit"), (r"script(?<!\wscript)\b",)),
    (ExporterCall("export", None), ("torch",), (r"torch\.export", r"export(\.export| as)")),
    (ExporterCall("onnx", None), ("torch", "onnx"), ("export",)),
    (ExporterCall("onnx", True), ("torch", "onnx", "export"), _OF_ONE_ONNX),
    (ExporterCall("onnx", False), ("torch", "onnx", "export"), _OF_ONE_ONNX),
    *(
        (ExporterCall(target.name, None), (call.partition(".")[0],), (call.rpartition(".")[2],))
        for target in TARGETS.values()
        for call in target.converters
    ),
)
"""A call, the patterns that a file with it must hold, and some of which it must hold one."""


def possible_calls(data: bytes) -> list[ExporterCall]:
    """A look at a file as it is stored, which spares the parser most of a project."""
    data = data.replace(b"\0", b"")  # A notebook may be in UTF-16.
    holds = cache(lambda pattern: re.search(pattern.encode(), data))
    return [call for call, each, some in _SIGNS if all(map(holds, each)) and any(map(holds, some))]


def exporter_calls(source: Source) -> Iterator[ExporterCall]:
    """A function that is only passed on, as to `partial`, counts too."""
    from tslint.rules.references import references, scripts_a_part
    from tslint.rules.rewrites.syntax_tree import Syntax

    try:
        syntax = Syntax(source, parse(source.text))
    except ParseError:
        return  # The static pass reports it.
    for node, name in references(syntax, _TARGET_OF):
        if isinstance(node, ast.alias):
            continue
        target, holder = _TARGET_OF[name], syntax.parent(node)
        call = holder if isinstance(holder, ast.Call) else None
        is_called = call is not None and call.func is node
        if target == "script" and not (call and is_called and not scripts_a_part(syntax, call)):
            continue
        if call and is_called and any(type(each) is ast.Constant for each in call.args[:1]):
            continue  # It converts a file, which may come from anywhere.
        keywords = call.keywords if call and target == "onnx" else ()
        given = next((each.value for each in keywords if each.arg == "dynamo"), None)
        dynamo = bool(given.value) if isinstance(given, ast.Constant) else None
        yield ExporterCall(target, _DYNAMO_OF.get(name, dynamo))

"""The exporters that one file calls, from its syntax."""

import ast
from collections.abc import Iterator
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
    **{call: target.name for target in TARGETS.values() for call in target.converters},
}
_DYNAMO_OF = {"torch.onnx.dynamo_export": True, "torch.onnx.utils.export": False}
_SIGNS = (
    ("torch", "jit", ("trace", "script")),
    ("torch", "onnx", ("export",)),
    ("torch", "export", (".export", "import export")),
    *(
        (call.partition(".")[0], call.rpartition(".")[2], ("",))
        for target in TARGETS.values()
        for call in target.converters
    ),
)
"""Two words that the text must hold, and some of which it must hold one."""


class ExporterCall(NamedTuple):
    target: str
    dynamo: bool | None
    """None where the call leaves it to the version of torch, or to a variable."""


def may_call_exporter(data: bytes) -> bool:
    """A look at a file as it is stored, which spares the parser most of a project."""
    data = data.replace(b"\0", b"")  # A notebook may be in UTF-16.
    return any(
        package.encode() in data and word.encode() in data
        for package, word, endings in _SIGNS
        if any(each.encode() in data for each in endings)
    )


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
        given = next((k.value for k in (call.keywords if call else ()) if k.arg == "dynamo"), None)
        dynamo = bool(given.value) if isinstance(given, ast.Constant) else None
        yield ExporterCall(target, _DYNAMO_OF.get(name, dynamo))

"""The user's lines behind a graph's node, or behind an error that names none."""

import ast
import operator
import re

import torch

from tslint.core.finding import Span
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.executed import executed_nodes
from tslint.locate import called_name, is_user_file, span_at, statement_key, text_stack

_NODE_SOURCE = re.compile(r"# (\S+?):(\d+):\d+")
_WRITE_DIRECTLY = (
    "drop `.data`, and write under `torch.no_grad()`, with `w.copy_(v)` for `w.data = v`; where "
    "each call moves the value on, as in spectral norm, write only `if self.training`"
)
_DESCRIPTIONS = ("shape", "size", "dim", "ndim", "numel", "dtype", "device", "is_cuda")


def stack_spans(text: str) -> tuple[Span, ...]:
    """The user's lines in a graph node's stack trace, innermost first."""
    legacy = (span_at(p, int(n)) for p, n in _NODE_SOURCE.findall(text) if is_user_file(p))
    return text_stack(text)[:: -1 if 'File "' in text else 1] or tuple(legacy)


def data_attributes(bench: Bench) -> list[Span]:
    """Each `.data` of which more is used than its shape, dtype or device."""
    nodes = list(executed_nodes(bench))
    asked = (node for node, _ in nodes if isinstance(node, ast.Attribute))
    described = {node.value for node in asked if node.attr in _DESCRIPTIONS}
    return [span for node, span in nodes if _is_data(node) and node not in described]


def data_writes(bench: Bench) -> list[tuple[Span, str | None]]:
    """Where the model writes through `.data`, each with its cure, unless the rule's own serves."""
    writes: dict[Span, str | None] = {}
    for node, span in executed_nodes(bench):
        match node:
            case ast.Attribute(ast.Name(), "data", ast.Store()):
                writes[span] = None
            case ast.Attribute(_, "data", ast.Store()):
                writes[span] = _WRITE_DIRECTLY
            case ast.Subscript(written, _, ast.Store()) if _is_data(written):
                writes[span] = _WRITE_DIRECTLY
            case ast.Attribute(written, method) if _is_data(written) and method.endswith("_"):
                writes[span] = _WRITE_DIRECTLY
    return list(writes.items())


def _is_data(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "data"


def writes_to(bench: Bench, attribute: str) -> list[Span]:
    """Where the model changes the tensor in this attribute in place."""

    def is_write(node: ast.AST) -> bool:
        match node:
            case ast.Attribute(ast.Attribute(attr=name), method):
                return name == attribute and method.endswith("_")
            case ast.Subscript(ast.Attribute(attr=name), ctx=ast.Store()):
                return name == attribute
        return False

    return [span for node, span in executed_nodes(bench) if is_write(node)]


def calls_to(bench: Bench, name: str) -> list[Span]:
    return [span for node, span in executed_nodes(bench) if called_name(node) == name]


def node_source(bench: Bench, node: torch.fx.Node | None) -> tuple[Span, ...]:
    """The user's lines behind a node, with the helper that its `forward` frames leave out."""
    if node is None:
        return ()
    stack = stack_spans(node.meta.get("stack_trace") or "")
    calls = calls_to(bench, operator_of(node)) if stack else []
    known = set(map(statement_key, stack))
    if len(calls) == 1 and statement_key(calls[0]) not in known:
        return (*calls, *stack)
    return stack


def operator_of(node: torch.fx.Node) -> str:
    if node.target is operator.getitem and node.all_input_nodes:
        return operator_of(node.all_input_nodes[0])
    return str(node.target).removeprefix("aten.").partition(".")[0]

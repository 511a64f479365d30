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


def stack_spans(text: str) -> tuple[Span, ...]:
    """The user's lines in a graph node's stack trace, innermost first."""
    legacy = (span_at(p, int(n)) for p, n in _NODE_SOURCE.findall(text) if is_user_file(p))
    return text_stack(text)[:: -1 if 'File "' in text else 1] or tuple(legacy)


def data_attributes(bench: Bench, *, written: bool = False) -> list[Span]:
    """Where the model uses `.data`, or only where it writes through it."""
    return [span for node, span in executed_nodes(bench) if _is_data(node, written)]


def _is_data(node: ast.AST, written: bool) -> bool:
    match node:
        case ast.Attribute(attr="data", ctx=context):
            return not written or isinstance(context, ast.Store)
        case ast.Attribute(value=ast.Attribute(attr="data"), attr=method):
            return written and method.endswith("_")
        case ast.Subscript(value=ast.Attribute(attr="data"), ctx=ast.Store()):
            return written
    return False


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

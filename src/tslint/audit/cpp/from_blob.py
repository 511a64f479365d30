"""Finds `torch::from_blob` tensors that outlive the local buffer they borrow."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tree_sitter import Node

from tslint.audit.cpp import syntax
from tslint.audit.cpp.buffers import local_buffer
from tslint.audit.cpp.syntax import Variable, contains, items_of, last_name, resolve, text_of
from tslint.catalogue.deploy import DANGLING_FROM_BLOB
from tslint.core.finding import Finding, Related, Span

# Each returns, at least for some tensors, one that shares the memory.
_VIEWS = frozenset(
    {"to", "cpu", "toType", "contiguous", "detach", "view", "reshape", "permute", "transpose", "t"}
    | {"squeeze", "unsqueeze", "flatten", "expand", "narrow", "slice", "select", "view_as"}
)
_WRAPPERS = frozenset({"move", "make_tuple", "make_pair", "IValue", "Tensor", "make_optional"})
_KEEPERS = frozenset({"push_back", "emplace_back", "push", "emplace", "insert", "push_front"})
_PASSES_THROUGH = ("parenthesized_expression", "initializer_list", "compound_literal_expression")
_DELETER = re.compile(r"delet|free|release|destroy|noop", re.I)
_REAL_COPY = re.compile(r"\bkCUDA\b|\btrue\s*,\s*true\b|\bfalse\s*,\s*(/\*.*\*/\s*)?true\b")

_Escape = tuple[Node, str]


def dangling_tensors(path: Path, text: bytes, targets: tuple[str, ...]) -> Iterator[Finding]:
    for call in syntax.descendants(syntax.parse(text)):
        if call.type != "call_expression":
            continue
        name = text_of(call.child_by_field_name("function")).removeprefix("::")
        if name not in ("torch::from_blob", "at::from_blob", "from_blob"):
            continue
        arguments = items_of(call.child_by_field_name("arguments"))
        # Only generated code nests so deeply, and a fault there is not worth a crash.
        with suppress(RecursionError):
            if len(arguments) < 2 or any(map(_is_deleter, arguments[2:])):
                continue
            buffer = local_buffer(arguments[0])
            if buffer and (escape := _Borrow(buffer).escape(call)):
                owner = text_of(buffer.name)
                yield Finding.of(
                    DANGLING_FROM_BLOB,
                    _span(path, text, call),
                    f"this tensor borrows the local `{owner}`, and is {escape[1]}",
                    targets,
                    related=(
                        Related(_span(path, text, buffer.name), "freed at the end of its block"),
                        Related(_span(path, text, escape[0]), f"the tensor is {escape[1]}"),
                    ),
                )


def _is_deleter(argument: Node) -> bool:
    variable = resolve(argument) if argument.type == "identifier" else None
    value = variable.value if variable and variable.value else argument
    return value.type == "lambda_expression" or bool(_DELETER.search(text_of(argument)))


class _Borrow:
    """Follows a tensor over one buffer through the expressions and variables that hold it."""

    def __init__(self, buffer: Variable) -> None:
        self._buffer = buffer
        self._followed: set[tuple[int, int]] = set()

    def escape(self, value: Node) -> _Escape | None:
        value = _outermost_alias(value)
        parent = value.parent
        if parent is None:
            return None
        field = parent.child_by_field_name
        if parent.type == "return_statement":
            function = syntax.enclosing(parent, *syntax.FUNCTIONS)
            ends_buffer = function is not None and contains(function, self._buffer.name)
            return (parent, "returned") if ends_buffer else None
        if parent.type == "assignment_expression" and field("right") == value:
            return self._stored(field("left"), parent)
        if parent.type == "init_declarator" and field("value") == value:
            return self._stored(field("declarator"), parent)
        if parent.type == "argument_list" and (call := parent.parent):
            function = call.child_by_field_name("function")
            if function and function.type == "field_expression" and last_name(function) in _KEEPERS:
                return self._stored(function.child_by_field_name("argument"), call)
            if call.type == "init_declarator":
                return self._stored(call.child_by_field_name("declarator"), call)
        return None

    def _stored(self, target: Node | None, store: Node) -> _Escape | None:
        name = _root_name(target)
        # `out[i] = tensor` copies the values when `out` is itself a tensor.
        holder = resolve(name) if name else None
        if target and target.type == "subscript_expression" and not _may_hold_tensors(holder):
            return None
        declared = store.type == "init_declarator"
        if holder is None or holder.is_static or (holder.is_indirect and not declared):
            replaced = name is not None and self._next_overwrite(name, store) is not None
            return None if replaced else (store, f"stored in `{text_of(name or target)}`")
        if (key := (holder.name.id, store.id)) in self._followed:
            return None
        self._followed.add(key)
        for use in self._uses(holder, store):
            if not contains(self._buffer.block, use):
                return use, f"used through `{text_of(use)}` after that buffer's block has ended"
            if escape := self.escape(use):
                return escape
        return None

    def _uses(self, holder: Variable, store: Node) -> Iterator[Node]:
        """Where the holder is read after the store, until it is certainly overwritten."""
        overwrite = self._next_overwrite(holder.name, store)
        for node in syntax.descendants(holder.block):
            if node.type != "identifier" or node.text != holder.name.text:
                continue
            if overwrite and node.start_byte >= overwrite.end_byte:
                return
            written = node.parent and node.parent.child_by_field_name("left") == node
            assigned = written and node.parent and node.parent.type == "assignment_expression"
            if node.start_byte >= store.end_byte and not assigned and resolve(node) == holder:
                yield node

    @staticmethod
    def _next_overwrite(name: Node, store: Node) -> Node | None:
        """A later `name = ...` or `name.clear()` on every path from the store."""
        pattern = re.compile(rf"(this->|\*)?{re.escape(text_of(name))}\s*(=[^=]|\.clear\(\))")
        step: Node | None = store
        while step and step.type not in syntax.FUNCTIONS:
            in_block = step.parent is not None and step.parent.type == "compound_statement"
            later = step.next_named_sibling if in_block else None
            while later:
                if later.type == "expression_statement" and pattern.match(text_of(later)):
                    return later
                later = later.next_named_sibling
            step = step.parent
        return None


def _outermost_alias(value: Node) -> Node:
    """The largest expression around a tensor that still refers to its memory."""
    while parent := value.parent:
        call = parent.parent
        called = last_name(call.child_by_field_name("function")) if call else ""
        if parent.type in _PASSES_THROUGH or (
            parent.type == "conditional_expression"
            and parent.child_by_field_name("condition") != value
        ):
            value = parent
        elif call and _keeps_memory(parent, call, called):
            value = call
        else:
            break
    return value


def _keeps_memory(part: Node, call: Node, called: str) -> bool:
    if part.type == "argument_list":
        return called in _WRAPPERS
    if part.type != "field_expression" or call.type != "call_expression":
        return False
    if called == "to" and _REAL_COPY.search(text_of(call.child_by_field_name("arguments"))):
        return False
    if called in ("to", "toType") and _converts(call):
        return False
    return called in _VIEWS or called.endswith("_")


def _converts(call: Node) -> bool:
    """Whether the one chain of calls names two dtypes, so that the cast must copy."""
    pattern = r"\bk(Byte|UInt8|Float(?:16|32|64)?|Double|Half|Long|Int(?:8|16|32|64)?|Bool)\b"
    same = {"Byte": "UInt8", "Float": "Float32", "Double": "Float64", "Half": "Float16"}
    same |= {"Long": "Int64", "Int": "Int32"}
    return len({same.get(name, name) for name in re.findall(pattern, text_of(call))}) > 1


def _root_name(target: Node | None) -> Node | None:
    """`out` of `out->items[0]`, and `cache` of `this->cache`."""
    while target and target.type not in ("identifier", "field_identifier"):
        inner = target.child_by_field_name("argument") or next(iter(items_of(target)), None)
        target = target.child_by_field_name("field") if inner and inner.type == "this" else inner
    return target


def _may_hold_tensors(holder: Variable | None) -> bool:
    return holder is not None and ("<" in holder.type or "array_declarator" in holder.shapes)


def _span(path: Path, text: bytes, node: Node) -> Span:
    def column(offset: int) -> int:
        before = text[text.rfind(b"\n", 0, offset) + 1 : offset]
        return len(before.decode("utf-8-sig", errors="replace")) + 1

    first, last = node.start_point[0] + 1, node.end_point[0] + 1
    return Span(path, first, column(node.start_byte), last, column(node.end_byte))

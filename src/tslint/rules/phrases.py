"""Phrases and notes that several rules share."""

import re

import libcst as cst

from tslint.analysis.events import Call, Place
from tslint.analysis.values import Size
from tslint.rules.check import Note, SizeFromValues

_LONGEST_QUOTE = 40


def quote(place: Place, node: cst.CSTNode | None = None) -> str:
    code = re.sub(r"(?<=[(\[]) |,? (?=[)\]])", "", " ".join(place.code(node).split()))
    return f"`{code}`" if len(code) <= _LONGEST_QUOTE else f"`{code[: _LONGEST_QUOTE - 3]}...`"


def called(call: Call) -> str:
    """`math.ceil()` or `.item()`."""
    if call.receiver is not None and not call.name.endswith("()"):
        return f"`.{call.short_name}()`"
    name = call.name.removesuffix("()")
    return f"`{name if name.startswith(('math.', 'numpy.', 'random.')) else call.short_name}()`"


def a_size(size: Size) -> str:
    """`a size of `x``, where the tensor has a name."""
    node = size.read.node if size.read else None
    if isinstance(node, cst.Call):
        node = node.func
    if size.read and isinstance(node, cst.Attribute) and isinstance(node.value, cst.Name):
        return f"a size of `{node.value.value}`"
    return "a varying size"


def origin(size: Size) -> Note:
    return SizeFromValues(size.read) if size.follows_data else (size.read, "the size is read here")


def use(call: Call) -> Note:
    return call.used_at, "the constant is used here"

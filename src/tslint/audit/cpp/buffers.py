"""Which local variable owns the memory that a pointer points into."""

import re

from tree_sitter import Node

from tslint.audit.cpp.syntax import Variable, items_of, last_name, resolve, text_of

_OWNER = re.compile(r"(\w+::)*(vector|array|valarray|string|unique_ptr|Mat\w*|Vector\w*)\b")
_MAKES_OWNER = frozenset({"vector", "array", "make_unique", "imread", "imdecode", "blobFromImage"})
_INTO_STORAGE = frozenset({"data", "ptr", "get", "c_str", "begin"})
_ELEMENTS = frozenset({"front", "at"})
_CASTS = frozenset({"static_cast", "reinterpret_cast", "const_cast"})
_NUMBER = re.compile(r"(unsigned |std::)?(float|double|int|long|char|bool|u?int\d+_t)$")


def local_buffer(pointer: Node | None, addressed: bool = False) -> Variable | None:
    if pointer is None:
        return None
    field = pointer.child_by_field_name
    match pointer.type:
        case "identifier":
            return _owner(resolve(pointer), addressed)
        case "cast_expression":
            return local_buffer(field("value"), addressed)
        case "parenthesized_expression" | "initializer_list":
            return local_buffer(next(iter(items_of(pointer)), None), addressed)
        case "binary_expression":
            return local_buffer(field("left"), addressed)
        case "pointer_expression" if text_of(field("operator")) == "&":
            return local_buffer(field("argument"), addressed=True)
        case "subscript_expression" if addressed:
            return local_buffer(field("argument"), addressed)
        case "field_expression" if last_name(pointer) in _INTO_STORAGE | _ELEMENTS:
            return local_buffer(field("argument"), addressed=True)
        case "call_expression" if last_name(field("function")) in _ELEMENTS and not addressed:
            return None
        case "call_expression" if last_name(field("function")) in _CASTS:
            return local_buffer(next(iter(items_of(field("arguments"))), None), addressed)
        case "call_expression" if (function := field("function")) and function.type != "identifier":
            return local_buffer(function)
    return None


def _owner(variable: Variable | None, addressed: bool) -> Variable | None:
    if variable is None or variable.is_static or _is_handed_on(variable):
        return None
    if "array_declarator" in variable.shapes and not variable.is_indirect:
        return variable
    if not variable.is_indirect and addressed and _owns_memory(variable):
        return variable
    # A pointer or a reference: whatever it was first set to, if that came before it.
    if variable.value and (variable.is_indirect or variable.type == "auto"):
        if _mentions(variable.value, variable) or _in_block(r"(?<![\w*.>])NAME\s*=[^=]", variable):
            return None
        return local_buffer(variable.value, "reference_declarator" in variable.shapes)
    return None


def _owns_memory(variable: Variable) -> bool:
    value = variable.value
    maker = last_name(value.child_by_field_name("function")) if value else ""
    if variable.type == "auto":
        return maker in _MAKES_OWNER
    if re.search(r"\bMat(_|$)", variable.type):
        return _mat_owns_pixels(variable, maker)
    return bool(_OWNER.match(variable.type) or _NUMBER.match(variable.type))


def _mat_owns_pixels(variable: Variable, maker: str) -> bool:
    """Whether a `cv::Mat` owns its pixels, and does not share or wrap another's."""
    value = variable.value
    if variable.block.type != "compound_statement":
        return False
    if value is None or maker in _MAKES_OWNER or maker in ("clone", "zeros", "ones"):
        return True
    given = items_of(value.child_by_field_name("arguments") if maker == "Mat" else value)
    if value.type == "call_expression" and maker != "Mat":
        return False
    last = text_of(given[-1]) if given else ""
    return last.startswith("CV_") or "Scalar" in last


def _is_handed_on(variable: Variable) -> bool:
    """Whether something else may take its memory over."""
    return _in_block(r"move\(NAME\)|swap\([^;]*\bNAME\b|\bNAME\.(swap|release)\(", variable)


def _in_block(pattern: str, variable: Variable) -> bool:
    """Whether the pattern, with the variable as NAME, occurs after its declaration."""
    rest = (variable.block.text or b"")[variable.name.end_byte - variable.block.start_byte :]
    name = re.escape(text_of(variable.name))
    return bool(re.search(pattern.replace("NAME", name), rest.decode(errors="replace")))


def _mentions(value: Node, variable: Variable) -> bool:
    return bool(re.search(rf"(?<![\w.>]){re.escape(text_of(variable.name))}\b", text_of(value)))

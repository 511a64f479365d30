"""Questions about a tree-sitter C++ tree, within one function."""

from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

FUNCTIONS = ("function_definition", "lambda_expression")
_PARAMETERS = ("parameter_declaration", "optional_parameter_declaration")


@dataclass(frozen=True)
class Variable:
    name: Node
    type: str
    shapes: frozenset[str]
    """The kinds of declarator around the name, such as `pointer_declarator`."""
    value: Node | None
    block: Node
    """What it lives as long as."""
    is_static: bool

    @property
    def is_indirect(self) -> bool:
        return bool(self.shapes & {"pointer_declarator", "reference_declarator"})


def parse(text: bytes) -> Node:
    return Parser(Language(tree_sitter_cpp.language())).parse(text).root_node


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(node.named_children))


def enclosing(node: Node, *kinds: str) -> Node | None:
    parent = node.parent
    while parent and parent.type not in kinds:
        parent = parent.parent
    return parent


def contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def items_of(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def last_name(node: Node | None) -> str:
    """`data_ptr` of `t.data_ptr<float>`, and `from_blob` of `torch::from_blob`."""
    while node and (inner := node.child_by_field_name("field") or node.child_by_field_name("name")):
        node = inner
    return text_of(node)


def resolve(use: Node) -> Variable | None:
    """The local variable or parameter that a name refers to. Anything else outlives the call."""
    name, scope = text_of(use), use.parent
    while scope and scope.type not in ("translation_unit", "declaration_list"):
        for variable in reversed(list(_declared_in(scope))):
            if text_of(variable.name) == name and variable.name.start_byte <= use.start_byte:
                return variable
        if scope.type == "function_definition":
            break
        scope = scope.parent
    return None


def _declared_in(scope: Node) -> Iterator[Variable]:
    if scope.type in FUNCTIONS:
        signature = scope.child_by_field_name("declarator")
        nodes = descendants(signature) if signature else iter(())
        declarations = [node for node in nodes if node.type in _PARAMETERS]
    elif scope.type == "for_range_loop":
        declarations = [scope]
    else:
        declarations = [node for node in scope.named_children if node.type == "declaration"]
    for declaration in declarations:
        storage = {text_of(child) for child in declaration.children if "specifier" in child.type}
        is_static = bool(storage & {"static", "thread_local", "extern"})
        for declarator in declaration.children_by_field_name("declarator"):
            name, shapes, value = _unwrap(declarator)
            if declaration.type in _PARAMETERS and "array_declarator" in shapes:
                shapes.add("pointer_declarator")
            kind = text_of(declaration.child_by_field_name("type"))
            yield Variable(name, kind, frozenset(shapes), value, scope, is_static)


def _unwrap(declarator: Node) -> tuple[Node, set[str], Node | None]:
    shapes, value = set(), declarator.child_by_field_name("value")
    while declarator.type != "identifier" and declarator.named_children:
        shapes.add(declarator.type)
        # `std::vector<float> v(n)` reads as a function, since `n` could be a type.
        if declarator.type == "function_declarator":
            value = declarator.child_by_field_name("parameters")
        declarator = declarator.child_by_field_name("declarator") or declarator.named_children[-1]
    return declarator, shapes, value

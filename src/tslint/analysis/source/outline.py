"""What a file defines and imports, and on which lines. Bodies are parsed only when reached."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from tslint.analysis.source.parsing import MAX_NESTING, TooDeepError, check_nesting


@dataclass(frozen=True, slots=True)
class Region:
    """Columns count UTF-8 bytes from 0, as in `ast`."""

    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True, slots=True)
class Imported:
    module: str
    name: str | None
    level: int = 0


@dataclass(frozen=True, slots=True)
class Literal:
    value: object


@dataclass(frozen=True, slots=True)
class Assigned:
    """`region` is None where only running the file would tell the value."""

    region: Region | None


@dataclass(slots=True, eq=False)
class FunctionOutline:
    name: str
    region: Region
    decorators: tuple[str, ...]
    takes_arguments: bool


@dataclass(slots=True, eq=False)
class ClassOutline:
    name: str
    region: Region
    decorators: tuple[str, ...]
    bases: tuple[str, ...]
    members: "Bindings"
    fields: tuple[str, ...]
    """The annotated names, in order, as a dataclass or `NamedTuple` reads them."""


Binding = Imported | Literal | Assigned | FunctionOutline | ClassOutline
Bindings = dict[str, list[Binding]]


@dataclass(slots=True)
class Outline:
    bindings: Bindings = field(default_factory=dict)
    stars: list[Imported] = field(default_factory=list)
    public: frozenset[str] | None = None
    classes: list[ClassOutline] = field(default_factory=list)
    """All of them, those inside functions too."""
    script: list[Region] = field(default_factory=list)
    """The top-level statements that are neither imports nor definitions."""
    rebound_globals: set[str] = field(default_factory=set)
    rebound_attributes: set[str] = field(default_factory=set)
    """Attributes assigned outside any `__init__`: their first value is no constant."""


_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)


def outline_of(tree: ast.Module, lines: list[str]) -> Outline:
    outline = Outline()
    class_nodes = _survey(tree, lines, outline)
    classes: dict[ast.ClassDef, ClassOutline] = {}
    for node in sorted(class_nodes, key=lambda node: -node.lineno):
        classes[node] = _class_outline(node, classes)
    outline.classes = list(reversed(classes.values()))
    for name, binding in _bindings(tree.body, classes):
        if name == "*" and isinstance(binding, Imported):
            outline.stars.append(binding)
        else:
            outline.bindings.setdefault(name, []).append(binding)
    outline.public = _public_names(tree, outline)
    skipped = (*_DEFINITIONS, ast.Import, ast.ImportFrom)
    outline.script = [_region(node) for node in tree.body if not isinstance(node, skipped)]
    return outline


def _survey(tree: ast.Module, lines: list[str], outline: Outline) -> list[ast.ClassDef]:
    """Visit every statement, and an expression only where it is long enough to be too deep."""
    offsets = [0, *accumulate(map(len, lines))]
    classes = []
    pending: list[tuple[list[ast.stmt], int, bool]] = [(tree.body, 1, False)]
    while pending:
        block, depth, in_init = pending.pop()
        if depth > MAX_NESTING:
            raise TooDeepError(block[0].lineno)
        for node in block:
            inner = _blocks(node) if hasattr(node, "body") or hasattr(node, "cases") else ()
            last = inner[0][0].lineno if inner else node.end_lineno or node.lineno
            if offsets[last] - offsets[node.lineno - 1] + depth > MAX_NESTING:
                check_nesting(node, depth)
            if inner:
                within = node.name == "__init__" if isinstance(node, _FUNCTIONS) else in_init
                pending.extend((child, depth + 1, within) for child in inner)
                if isinstance(node, ast.ClassDef):
                    classes.append(node)
            elif isinstance(node, ast.Global):
                outline.rebound_globals.update(node.names)
            elif not in_init:
                for target in _targets(node):
                    if isinstance(target, ast.Attribute):
                        outline.rebound_attributes.add(target.attr)
    return classes


def _blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    parts = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    blocks = [getattr(node, "body", None), *(part.body for part in parts)]
    blocks += [getattr(node, "orelse", None), getattr(node, "finalbody", None)]
    return [block for block in blocks if block]


def _targets(node: ast.stmt) -> list[ast.expr]:
    if isinstance(node, ast.Assign):
        return [part for target in node.targets for part in getattr(target, "elts", (target,))]
    return [node.target] if isinstance(node, ast.AugAssign | ast.AnnAssign) else []


def _bindings(
    body: list[ast.stmt], classes: dict[ast.ClassDef, ClassOutline]
) -> Iterator[tuple[str, Binding]]:
    for node in body:
        if isinstance(node, _FUNCTIONS):
            decorators = tuple(map(_dotted, node.decorator_list))
            if not any(name.endswith((".setter", ".deleter", "overload")) for name in decorators):
                given = node.args
                takes = given.args or given.posonlyargs or given.kwonlyargs
                takes_any = bool(takes or given.vararg or given.kwarg)
                yield node.name, FunctionOutline(node.name, _region(node), decorators, takes_any)
        elif isinstance(node, ast.ClassDef):
            yield node.name, classes[node]
        elif isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield alias.asname or top, Imported(alias.name if alias.asname else top, None)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                imported = Imported(node.module or "", alias.name, node.level)
                yield alias.asname or alias.name, imported
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            yield from _assignments(node)
        else:
            for block in _blocks(node):
                yield from _bindings(block, classes)


def _assignments(node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> Iterator[tuple[str, Binding]]:
    if node.value is None:
        return
    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
        names = getattr(target, "elts", [target])
        values = getattr(node.value, "elts", []) if hasattr(target, "elts") else [node.value]
        known = len(names) == len(values) and not isinstance(node, ast.AugAssign)
        for index, name in enumerate(names):
            if isinstance(name, ast.Name):
                value = values[index] if known else None
                if isinstance(value, ast.Constant):
                    yield name.id, Literal(value.value)
                else:
                    yield name.id, Assigned(_region(value) if value else None)


def _class_outline(node: ast.ClassDef, classes: dict[ast.ClassDef, ClassOutline]) -> ClassOutline:
    members: Bindings = {}
    for name, binding in _bindings(node.body, classes):
        members.setdefault(name, []).append(binding)
    annotated = (item.target for item in node.body if isinstance(item, ast.AnnAssign))
    return ClassOutline(
        node.name,
        _region(node),
        tuple(map(_dotted, node.decorator_list)),
        tuple(map(_dotted, node.bases)),
        members,
        tuple(target.id for target in annotated if isinstance(target, ast.Name)),
    )


def _public_names(tree: ast.Module, outline: Outline) -> frozenset[str] | None:
    if len(outline.bindings.get("__all__", ())) != 1:
        return None
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name("__all__")], ast.List(items) | ast.Tuple(items)):
                names = [item.value for item in items if isinstance(item, ast.Constant)]
                if names and len(names) == len(items):
                    return frozenset(map(str, names))
    return None


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    if isinstance(node, ast.Call):
        return _dotted(node.func)
    return _dotted(node.value) if isinstance(node, ast.Subscript) else ""


def _region(node: ast.stmt | ast.expr) -> Region:
    return Region(
        node.lineno, node.col_offset, node.end_lineno or node.lineno, node.end_col_offset or 0
    )

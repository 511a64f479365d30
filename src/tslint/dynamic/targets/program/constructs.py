"""Names the rule for what a line did to a symbolic size or value."""

import ast
from collections.abc import Iterator
from types import ModuleType

from tslint.catalogue import branch, data, shape
from tslint.core.rule import Rule
from tslint.locate import Site, all_nodes, called_name, functions_around, holds_line, only_reports

CONVERSIONS = frozenset({"__bool__", "__int__", "__index__", "__float__", "__hash__"})
"""The methods through which Python itself, not an operator, asks for a concrete value."""

_LITERALS = frozenset({"tensor", "as_tensor", "Tensor", "FloatTensor", "LongTensor", "new_tensor"})
_SPLITS = frozenset({"split", "unbind", "chunk", "tensor_split", "tolist"})
_LOOPS = (ast.For, ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)

Mechanism = tuple[Rule, str]
"""A rule, and what to call the code in a message."""


def size_mechanism(site: Site) -> Mechanism | None:
    """How this expression made a size concrete, where a rule covers it."""
    if site.callee == "__iter__":
        return branch.LOOP_OVER_SIZE, "iterating over a tensor"
    if site.callee == "__bool__" and not _calls(site, {"min", "max"}):
        return branch.BRANCH_ON_SIZE, "this branch"
    calls_first = sorted(site.nodes, key=lambda node: not isinstance(node, ast.Call))
    found = (_size_use(node, site) for node in calls_first)
    return next(filter(None, found), None)


def _size_use(node: ast.AST, site: Site) -> Mechanism | None:
    converted = site.callee in CONVERSIONS
    if isinstance(node, ast.Call):
        return _size_call(node, site)
    if converted and isinstance(node, _LOOPS) and site.position:
        return branch.LOOP_OVER_SIZE, "this loop"
    if site.callee == "__index__" and isinstance(node, ast.Subscript | ast.BinOp):
        return shape.SIZE_IN_SEQUENCE, "using it on a Python sequence"
    return None


def _size_call(call: ast.Call, site: Site) -> Mechanism | None:
    name, package = called_name(call), _package(call, site)
    label = f"`{name}()`"
    if package == "numpy":
        return shape.SIZE_TO_NUMPY, label
    if name == "range":
        return branch.LOOP_OVER_SIZE, label
    if name in ("int", "float", "len", "round") or package == "math":
        return (shape.SIZE_TO_PYTHON, label) if site.callee in CONVERSIONS else None
    if name in ("min", "max") and isinstance(call.func, ast.Name):
        return branch.MIN_MAX_OF_SIZE, label
    if name in _SPLITS:
        return branch.SPLIT_OF_VARYING_AXIS, label
    if name in _LITERALS:
        return shape.SIZE_IN_TENSOR_LITERAL, label
    if name == "numel":
        return shape.UNTRACED_SIZE_QUERY, label
    if any(
        k.arg == "scale_factor" and not isinstance(k.value, ast.Constant) for k in call.keywords
    ):
        return shape.SCALE_FACTOR_FROM_SIZE, "this `scale_factor`"
    return None


def value_mechanism(site: Site) -> Mechanism | None:
    """How this expression asked for a tensor's values, where a rule covers it."""
    for node in site.nodes:
        if not isinstance(node, ast.Call):
            continue
        name = called_name(node)
        if name == "numpy" or _package(node, site) == "numpy":
            return data.TENSOR_TO_NUMPY, f"`{name}()`"
        if name in ("equal", "allclose", "is_nonzero", "bool"):
            return data.BRANCH_ON_VALUE, f"`{name}()`"
        if name in _LITERALS:
            return data.TENSORS_IN_LITERAL, f"`{name}()`"
        if name in ("int", "float", "len", "item", "tolist", "range"):
            return data.TENSOR_TO_PYTHON, f"`{name}()`"
    if site.callee == "__iter__":
        return data.BRANCH_ON_VALUE, "this loop"
    tests = (ast.If, ast.While, ast.IfExp, ast.Assert, ast.BoolOp, ast.Compare, ast.UnaryOp)
    if site.callee == "__bool__" or any(isinstance(node, tests) for node in site.nodes):
        return data.BRANCH_ON_VALUE, "this branch"
    return None


def ends_a_loop(site: Site) -> bool:
    """Whether the line decides when a loop ends, itself or through a flag that it sets."""
    scopes = functions_around(site.span)[-1:]
    nodes = [node for scope in scopes for node in ast.walk(scope)]
    flags = {
        ast.unparse(target)
        for node in nodes
        if isinstance(node, ast.Assign) and holds_line(node, site.line)
        for target in node.targets
    }
    loops = (node for node in nodes if isinstance(node, ast.For | ast.While))
    return any(
        holds_line(test, site.line) or not flags.isdisjoint(map(ast.unparse, ast.walk(test)))
        for loop in loops
        for test in _exit_tests(loop)
    )


def _exit_tests(loop: ast.For | ast.While) -> Iterator[ast.expr]:
    if isinstance(loop, ast.While):
        yield loop.test
    for node in (each for statement in loop.body for each in ast.walk(statement)):
        if isinstance(node, ast.If):
            sides = (*node.body, *node.orelse)
            yield from [node.test] * any(isinstance(s, ast.Break | ast.Return) for s in sides)


def operation(site: Site) -> str:
    """What to call an expression that no rule covers."""
    match site.nodes:
        case [ast.Call() as call] if called_name(call):
            return f"`{called_name(call)}()`"
        case [ast.Subscript()]:
            return "this slice"
    return "this operation"


def is_report(site: Site) -> bool:
    """Whether the line only asserts, or belongs to an `if` that only raises or logs."""
    for node in all_nodes(site.path):
        if (
            isinstance(node, ast.Assert | ast.Expr)
            and holds_line(node, site.line)
            and only_reports(node)
        ):
            return True
        if isinstance(node, ast.If) and holds_line(node.test, site.line):
            return all(map(only_reports, node.body + node.orelse))
    return False


def _calls(site: Site, names: set[str]) -> bool:
    return any(called_name(node) in names for node in site.nodes)


def _package(call: ast.Call, site: Site) -> str:
    """The top-level package that the called name was imported from."""
    root: ast.expr = call.func
    while isinstance(root, ast.Attribute):
        root = root.value
    if not site.names and isinstance(root, ast.Name):  # Dynamo's stacks have only their text.
        return {"np": "numpy"}.get(root.id, root.id)
    value = site.names.get(root.id) if isinstance(root, ast.Name) else None
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0]
    owner = getattr(value, "__module__", None) or type(value).__module__
    return str(owner).partition(".")[0]

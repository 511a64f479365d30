"""Finds where a module uses private API: a name with a leading underscore that is not its own."""

import ast
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src/tslint"
FENCE = SOURCE / "internals"
_BY_NAME = {"getattr", "hasattr", "setattr", "patched", "import_module", "find_spec"}
# Python's own, and documented.
_STANDARD = {"_getframe", "_exit", "_fields", "_replace", "_asdict", "_winapi"}
# In Python, only what is passed for `self` has a name that is not the callee's private affair.
_OWN = {"self", "cls", "super()"}


def is_private(dotted):
    parts = set(dotted.split(".")) - _STANDARD - {"_"}
    return "experimental" in parts or any(p.startswith("_") and not p.endswith("__") for p in parts)


def private_uses(tree):
    """Each node with the private name that it holds."""
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(owner, name) if is_private(name) and name not in own:
                if ast.unparse(owner) not in _OWN:
                    yield node, name
            case ast.Import(aliases):
                yield from ((each, each.name) for each in aliases if is_private(each.name))
            case ast.ImportFrom(module, aliases) if not module.startswith("tslint"):
                names = ((each, f"{module}.{each.name}") for each in aliases)
                yield from (pair for pair in names if is_private(pair[1]))
            case ast.Call(ast.Name(called) | ast.Attribute(attr=called), [first, *_] as given):
                if called in _BY_NAME and ast.unparse(first) not in _OWN:
                    texts = (each for argument in given[:2] for each in ast.walk(argument))
                    texts = (e for e in texts if isinstance(getattr(e, "value", None), str))
                    yield from ((each, each.value) for each in texts if is_private(each.value))
            case ast.Subscript(ast.Attribute(attr="f_locals"), ast.Constant(name)) if (
                name != "self"
            ):
                yield node, name
        match node:
            case ast.Call(ast.Attribute(ast.Attribute(attr="f_locals")), [ast.Constant(name)]):
                if name != "self":
                    yield node, name

"""Which expression of a call goes to which parameter of a function."""

import ast
from itertools import takewhile

from tslint.locate import called_name

_CALLED_BY_ANOTHER_NAME = frozenset({"forward", "__call__", "__init__"})


def passed(call: ast.Call, function: ast.FunctionDef) -> dict[str, ast.expr]:
    """The expression that a call passes for each parameter. Empty if it calls something else."""
    if function.name not in (called_name(call), *_CALLED_BY_ANOTHER_NAME):
        return {}
    parameters = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    given = list(takewhile(lambda each: not isinstance(each, ast.Starred), call.args))
    if parameters[:1] in (["self"], ["cls"]) and not (given and _is_self(given[0])):
        del parameters[0]
    by_keyword = {each.arg: each.value for each in call.keywords if each.arg}
    return dict(zip(parameters, given, strict=False)) | by_keyword


def parameters_given(call: ast.Call, function: ast.FunctionDef) -> set[str]:
    """The parameters that a call may set. For a call of a module, only its keywords count."""
    if called_name(call) == function.name:
        return set(passed(call, function)) - {"self"}
    if function.name not in _CALLED_BY_ANOTHER_NAME:
        return set()
    parameters = {each.arg for each in (*function.args.args, *function.args.kwonlyargs)}
    return parameters.intersection(each.arg for each in call.keywords)


def _is_self(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id == "self"

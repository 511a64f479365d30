"""The ways to build a discovered class, the author's own first."""

import ast
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

from tslint.dynamic.subjects.building.loading import evaluate, required_parameters
from tslint.dynamic.subjects.discovery.arguments import (
    STYLES,
    MadeUpConfig,
    made_up,
    parameters_to_fill,
    without_downloads,
)
from tslint.dynamic.subjects.inference.hints import source_of, tree_of

_MOST_CALL_SITES = 3
_MOST_FACTORIES = 2


@dataclass(frozen=True)
class Recipe:
    build: Callable[[], Any]
    expression: str
    """The call that builds it, as the `model` setting would say it."""
    is_made_up: bool = False


def recipes(cls: type, name: str, module: ModuleType) -> Iterator[Recipe]:
    if not parameters_to_fill(cls):
        yield _with_keywords(cls, name, partial(without_downloads, cls), is_made_up=False)
    if hasattr(module, "get_init_inputs"):
        yield Recipe(partial(_from_init_inputs, cls, module), f"{name}(*get_init_inputs())")
    tree = tree_of(source_of(module))
    if not without_downloads(cls):
        for expression in _call_sites(tree, name, module)[:_MOST_CALL_SITES]:
            yield Recipe(partial(evaluate, expression, module), expression)
    for factory in _factories(tree, name, module)[:_MOST_FACTORIES]:
        maker = getattr(module, factory)
        yield _with_keywords(maker, factory, partial(without_downloads, maker), is_made_up=False)
    if parameters_to_fill(cls):
        for style in STYLES:
            yield _with_keywords(cls, name, partial(made_up, cls, style), is_made_up=True)


def _with_keywords(
    maker: Any, name: str, keywords: Callable[[], dict[str, Any]], *, is_made_up: bool
) -> Recipe:
    listed = ", ".join(f"{key}={_shown(value)}" for key, value in keywords().items())
    return Recipe(lambda: maker(**keywords()), f"{name}({listed})", is_made_up)


def _shown(value: Any) -> str:
    if isinstance(value, MadeUpConfig):
        return "..."
    text = f"nn.{value.__name__}" if inspect.isclass(value) else repr(value)
    return "..." if "<" in text or len(text) > 80 else text.replace("Identity()", "nn.Identity()")


def _from_init_inputs(cls: type, module: ModuleType) -> Any:
    given = module.get_init_inputs()
    if len(given) == 2 and isinstance(given[0], list) and isinstance(given[1], dict):
        return cls(*given[0], **given[1])
    return cls(*given)


def _call_sites(tree: ast.Module, name: str, module: ModuleType) -> list[str]:
    """Calls of the class in its own file that need nothing but constants and classes."""

    def is_plain(node: ast.AST) -> bool:
        if isinstance(node, ast.Call):
            is_dotted = ast.unparse(node.func).startswith(("nn.", "torch.nn."))
            return is_dotted or inspect.isclass(vars(module).get(ast.unparse(node.func)))
        return not isinstance(node, ast.Name) or node.id in vars(module)

    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    own = (call for call in calls if isinstance(call.func, ast.Name) and call.func.id == name)
    plain = (ast.unparse(call) for call in own if all(map(is_plain, ast.walk(call))))
    return [text for text in dict.fromkeys(plain) if text != f"{name}()"]


def _factories(tree: ast.Module, name: str, module: ModuleType) -> list[str]:
    """Functions of no arguments that end by returning the class, at first or second hand."""
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    makers = [name]
    for maker in makers:
        makers += [
            each.name for each in functions if each.name not in makers and _returns(each, maker)
        ]
    return [
        each
        for each in makers[1:]
        if hasattr(module, each) and not required_parameters(getattr(module, each))
    ]


def _returns(function: ast.FunctionDef, maker: str) -> bool:
    last = function.body[-1]
    has_loop = any(isinstance(node, ast.For | ast.While) for node in ast.walk(function))
    if not isinstance(last, ast.Return) or has_loop:  # With a loop it may well be training.
        return False
    value = last.value
    returned = value.id if isinstance(value, ast.Name) else None
    for statement in function.body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == returned:
            value = statement.value
    return isinstance(value, ast.Call) and ast.unparse(value.func) == maker

"""The arguments to find, with a dict or tuple that the method takes apart split into its items."""

import ast
import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tslint.dynamic.records.example import Example
from tslint.dynamic.subjects.building.loading import VARIADIC, required_parameters
from tslint.dynamic.subjects.inference.hints import assignments_before_rebinding, source_of, tree_of

_ANONYMOUS = inspect.Parameter("x", inspect.Parameter.POSITIONAL_ONLY)


@dataclass(frozen=True)
class Argument:
    parameter: inspect.Parameter
    by_keyword: bool = False
    items: tuple[str, ...] = ()
    is_dict: bool = False

    @property
    def parts(self) -> list[tuple[str, Any]]:
        """The name and annotation of each value to find."""
        items = [(item, inspect.Parameter.empty) for item in self.items]
        return items or [(self.parameter.name, self.parameter.annotation)]

    def assemble(self, values: Iterator[Any]) -> Any:
        if self.is_dict:
            return {key: next(values) for key in self.items}
        return tuple(next(values) for _ in self.items) or next(values)


def arguments_of(method: Callable[..., Any], bound: Collection[str]) -> list[Argument]:
    """The arguments with no default, else the first. Those in `bound` have a value already."""
    required = required_parameters(method)
    wanted = [each for each in required if each.name not in bound] or _first(method, bound)
    tree = tree_of(source_of(method))
    arguments = []
    for index, each in enumerate(wanted):
        follows_a_constant = each in required and required.index(each) != index
        keys = _keys(tree, each.name)
        items = keys or (() if "index" in each.name else _members(tree, each.name))
        is_keyword = follows_a_constant or each.kind == each.KEYWORD_ONLY
        arguments.append(Argument(each, is_keyword, items, is_dict=bool(keys)))
    return arguments


def omitted(method: Callable[..., Any], example: Example, bound: Collection[str]) -> list[str]:
    """The arguments that stay None, though the method reads them and they may be tensors."""
    try:
        signature = inspect.signature(method)
        passed = signature.bind_partial(*example.args, **example.kwargs).arguments
    except (TypeError, ValueError):
        return []
    read = {node.id for node in ast.walk(tree_of(source_of(method))) if isinstance(node, ast.Name)}
    return [
        name
        for name, each in signature.parameters.items()
        if each.default is None
        and name in read - {*passed, *bound}
        and (each.annotation is each.empty or "Tensor" in str(each.annotation))
    ]


def assembled(arguments: Sequence[Argument], values: Sequence[Any]) -> Example:
    supply = iter(values)
    pairs = [(each, each.assemble(supply)) for each in arguments]
    return Example(
        tuple(value for each, value in pairs if not each.by_keyword),
        {each.parameter.name: value for each, value in pairs if each.by_keyword},
    )


def _first(method: Callable[..., Any], bound: Collection[str]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(method).parameters.values()
    except (TypeError, ValueError):
        return [_ANONYMOUS]
    free = [each for each in parameters if each.name not in bound][:1]
    return [_ANONYMOUS if each.kind in VARIADIC else each for each in free]


def _keys(tree: ast.AST, name: str) -> tuple[str, ...]:
    """The keys that are read, as in `batch["image"]`, and were not written first."""
    first_use: dict[str, ast.expr_context] = {}
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Subscript))
    for node in sorted(
        nodes, key=lambda node: (node.lineno, isinstance(node.ctx, ast.Store), node.col_offset)
    ):
        match node:
            case ast.Subscript(ast.Name(held), ast.Constant(str(key))) if held == name:
                first_use.setdefault(key, node.ctx)
    return tuple(key for key, use in first_use.items() if isinstance(use, ast.Load))


def _members(tree: ast.AST, name: str) -> tuple[str, ...]:
    """The names in `image, mask = inputs`, unless the argument was replaced before."""
    for node in assignments_before_rebinding(tree, name):
        target = node.targets[0]
        if isinstance(target, ast.Tuple) and ast.unparse(node.value) == name:
            names = tuple(each.id for each in target.elts if isinstance(each, ast.Name))
            return names if len(names) == len(target.elts) else ()
    return ()

"""Which module classes are parts of which, from their source alone."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from tslint.core.finding import ModuleClass
from tslint.core.source import UnreadableSourceError, read_source

Key = tuple[Path, str]
"""A definition at the top of a file."""

_FOR_TRAINING = re.compile("loss|criterion|matcher|discriminator|trainer|augment", re.IGNORECASE)
_PARTS_FOR_AN_ARGUMENT = 3
_LAST = 1000


class _File:
    def __init__(self, path: Path) -> None:
        try:
            body = ast.parse(read_source(path).text).body
        except (UnreadableSourceError, SyntaxError, ValueError, RecursionError):
            body = []
        self.path = path
        self.statements = list(_top_level(body))
        self.definitions = {name: each for each in self.statements for name in _defined(each)}
        self.imports: dict[str, tuple[str, ...]] = {}
        self.star_imports: list[tuple[str, ...]] = []
        for node in ast.walk(ast.Module(body, [])):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._add_import(node)

    def _add_import(self, node: ast.Import | ast.ImportFrom) -> None:
        origin: tuple[str, ...] = ()
        if isinstance(node, ast.ImportFrom):
            origin = self.path.parts[: -node.level] if node.level else ()
            origin += tuple(node.module.split(".")) if node.module else ()
        for alias in node.names:
            parts = tuple(alias.name.split("."))
            if alias.name == "*":
                self.star_imports.append(origin)
            else:
                self.imports[alias.asname or parts[0]] = origin + (
                    parts if alias.asname else parts[:1]
                )


class Hierarchy:
    """Hands out the outermost classes first, then the parts of those that could not be checked."""

    def __init__(self, modules: Sequence[ModuleClass]) -> None:
        self._files = {path: _File(path) for path in {module.path for module in modules}}
        self._classes = {
            (module.path, module.name): module
            for module in sorted(modules)
            if isinstance(self._files[module.path].definitions.get(module.name), ast.ClassDef)
        }
        self._by_name: dict[str, list[Key]] = defaultdict(list)
        for file in self._files.values():
            for name in file.definitions:
                self._by_name[name].append((file.path, name))
        self._mentions = cache(lambda key: self._named_in(key[0], [self._node(key)]))
        self._bases = {key: self._bases_of(key) for key in self._classes}
        self._parts = {key: self._parts_of(key) for key in self._classes}
        self._built = set(self._read_outside_calls())
        self._last: list[Key] = []
        self._tried: set[Key] = set()

    def outermost(self) -> list[ModuleClass]:
        inner = {
            part
            for key in self._classes
            for part in self._parts[key]
            if key not in self._parts[part]
        }
        bases = {base for each in self._bases.values() for base in each} - self._built
        return self._hand_out(self._classes.keys() - inner - bases)

    def next_inner(
        self, checked: Collection[Key], unimportable: Collection[Path]
    ) -> list[ModuleClass]:
        failed = [key for key in self._last if key not in checked]
        parts = {part for key in failed for part in self._with_inherited_parts(key)}
        # A subclass often only fixes arguments, or loads weights that are not here.
        parts |= {base for key in failed for base in self._bases[key] if self._has_forward(base)}
        open_parts = {part for part in parts - self._tried if part not in checked}
        open_parts = {part for part in open_parts if part[0] not in unimportable}
        deeper = {
            part for key in open_parts for part in self._parts[key] if key not in self._parts[part]
        }
        return self._hand_out(open_parts - deeper)

    def effort(self, module: ModuleClass) -> int:
        """A class's rank: low if it is quick to check, and likely to be a model that ships."""
        key = module.path, module.name
        family = _reachable(key, self._with_inherited_parts)
        constructor = self._method(key, "__init__")
        given = constructor.args if constructor else None
        to_make_up = max(len(given.args) - 1 - len(given.defaults), 0) if given else 0
        trains = _FOR_TRAINING.search(module.name) is not None
        return len(family) + _PARTS_FOR_AN_ARGUMENT * to_make_up + _LAST * trains

    def left_out(self, checked: Collection[Key]) -> list[ModuleClass]:
        """The classes that were neither tried nor part of a model that ran."""
        covered = {key for key in checked if not self._is_overridden(key)} | self._tried
        return [module for key, module in self._classes.items() if key not in covered]

    def _is_overridden(self, key: Key) -> bool:
        """Whether the class is only a base, with a `forward` that no subclass runs."""
        subclasses = (each for each, bases in self._bases.items() if key in bases)
        heirs = [self._method(each, "forward") for each in subclasses]
        if not heirs or any(key in parts for parts in self._parts.values()):
            return False
        return self._has_forward(key) and all(
            forward and not any(getattr(n, "attr", "") == "forward" for n in ast.walk(forward))
            for forward in heirs
        )

    def _has_forward(self, key: Key) -> bool:
        forward = self._method(key, "forward")
        nodes = ast.walk(forward) if forward else ()
        return any(isinstance(node, ast.Return) and node.value for node in nodes)

    def _node(self, key: Key) -> ast.stmt:
        return self._files[key[0]].definitions[key[1]]

    def _method(self, key: Key, name: str) -> ast.FunctionDef | None:
        body = getattr(self._node(key), "body", ())
        return next((n for n in body if isinstance(n, ast.FunctionDef) and n.name == name), None)

    def _hand_out(self, keys: set[Key]) -> list[ModuleClass]:
        self._last = [key for key in self._classes if key in keys]
        self._tried |= keys
        return [self._classes[key] for key in self._last]

    def _with_inherited_parts(self, key: Key) -> set[Key]:
        family = _reachable(key, self._bases.__getitem__)
        return {part for member in family for part in self._parts[member]} - family

    def _bases_of(self, key: Key) -> set[Key]:
        bases = getattr(self._node(key), "bases", ())
        return (self._named_in(key[0], bases) & self._classes.keys()) - {key}

    def _parts_of(self, key: Key) -> set[Key]:
        """The classes that this one names, itself or through functions and tables."""

        def through(each: Key) -> set[Key]:
            return set() if each != key and each in self._classes else self._mentions(each)

        return (_reachable(key, through) & self._classes.keys()) - {key} - self._bases[key]

    def _read_outside_calls(self) -> Iterator[Key]:
        """The classes that factories build. In `Net(Block)`, the argument is a part."""
        for path, file in self._files.items():
            outside = (each for each in file.statements if not isinstance(each, ast.ClassDef))
            for call in _calls_in(outside):
                given = self._named_in(path, [*call.args, *call.keywords]) & self._classes.keys()
                for callee in self._resolve(path, call.func):
                    for built in self._built_by(callee):
                        self._parts[built] |= given - {built}
                        yield built

    def _built_by(self, callee: Key) -> list[Key]:
        if callee in self._classes:
            return [callee]
        called = (self._resolve(callee[0], call.func) for call in _calls_in([self._node(callee)]))
        return [key for keys in called for key in keys if key in self._classes]

    def _named_in(self, path: Path, nodes: Iterable[ast.AST]) -> set[Key]:
        names = (each for node in nodes for each in ast.walk(node))
        return {key for name in names for key in self._resolve(path, name)}

    def _resolve(self, path: Path, node: ast.AST) -> list[Key]:
        attributes: tuple[str, ...] = ()
        while isinstance(node, ast.Attribute):
            attributes, node = (node.attr, *attributes), node.value
        if not isinstance(node, ast.Name) or not isinstance(node.ctx, ast.Load):
            return []
        file = self._files[path]
        if node.id in file.definitions:
            return [] if attributes else [(path, node.id)]
        if node.id in file.imports:
            targets = [file.imports[node.id] + attributes]
        else:
            targets = [(*origin, node.id, *attributes) for origin in file.star_imports]
        named = ((key, each[:-1]) for each in targets for key in self._by_name.get(each[-1], ()))
        return [key for key, module in named if _lies_in(key[0], module)]


def _reachable(start: Key, neighbours: Callable[[Key], set[Key]]) -> set[Key]:
    reached = [start]
    for key in reached:
        reached += neighbours(key).difference(reached)
    return set(reached)


def _calls_in(nodes: Iterable[ast.AST]) -> Iterator[ast.Call]:
    return (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Call))


def _lies_in(path: Path, module: tuple[str, ...]) -> bool:
    """Whether the file is that module, or within that package, which may pass its names on."""
    parts = path.with_suffix("").parts
    return bool(module) and any(parts[at : at + len(module)] == module for at in range(len(parts)))


def _top_level(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if (
            isinstance(statement, ast.If) and "__main__" not in ast.unparse(statement.test)
        ) or isinstance(statement, ast.Try):
            yield from _top_level([*statement.body, *statement.orelse])
        else:
            yield statement


def _defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return [statement.name]
    if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
        return [statement.target.id]
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return [target.id for target in targets if isinstance(target, ast.Name)]

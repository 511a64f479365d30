"""What a whole file does, read once from its tree, so that comments and prose decide nothing."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any

from tslint.analysis.source.parsing import ParseError, parse
from tslint.core.source import Source
from tslint.rules.ast_calls import called_name, is_open_ended
from tslint.rules.ast_walks import nodes_by_type

_TAKES_A_MEMBER_NAME = re.compile(
    r"register_(buffer|parameter|module)|add_module|[gs]etattr|hasattr"
)
_SETS_ANY_ATTRIBUTE = frozenset(("setattr", "__setattr__", "__dict__", "vars"))
_RECURRENT_FLAGS = ("batch_first", "bidirectional")
_NAMING_FIELDS = frozenset(("id", "attr", "arg", "name", "asname", "module"))


class FileFacts:
    """Each is worked out when it is first asked for."""

    def __init__(self, tree: ast.Module) -> None:
        self.nodes = nodes_by_type(tree)

    def _all(self, *kinds: type) -> list[Any]:
        return [node for kind in kinds for node in self.nodes[kind]]

    @cached_property
    def _calls_by_name(self) -> defaultdict[str, list[ast.Call]]:
        found = defaultdict(list)
        for call in self.nodes[ast.Call]:
            found[called_name(call)].append(call)
        return found

    def _calls_to(self, pattern: str | re.Pattern[str]) -> list[ast.Call]:
        names = filter(re.compile(pattern).fullmatch, self._calls_by_name)
        return [call for name in names for call in self._calls_by_name[name]]

    def _literals_for(self, pattern: str | re.Pattern[str], kind: type) -> set[Any]:
        given = (each for call in self._calls_to(pattern) for each in call.args)
        values = (each.value for each in given if isinstance(each, ast.Constant))
        return {value for value in values if type(value) is kind}

    @cached_property
    def identifiers(self) -> set[str]:
        return _identifiers(self.nodes)

    @cached_property
    def imports(self) -> dict[str, str]:
        """The full name behind each imported one. Of several, the innermost and last."""
        statements = self._all(ast.Import, ast.ImportFrom)
        ordered = sorted(statements, key=attrgetter("col_offset", "lineno"))
        return {bound_by(each): meaning_of(node, each) for node in ordered for each in node.names}

    @cached_property
    def bound_names(self) -> set[str]:
        """In any scope, by anything but an import."""
        scopes = self._all(ast.Module, ast.FunctionDef, ast.AsyncFunctionDef)
        return {
            *(name.id for name in self.nodes[ast.Name] if type(name.ctx) is not ast.Load),
            *(parameter.arg for parameter in self.nodes[ast.arg]),
            *(name for scope in scopes for name in _bound_in(scope.body)),
        }

    @cached_property
    def declared_globals(self) -> set[str]:
        return {name for node in self.nodes[ast.Global] for name in node.names}

    @cached_property
    def members(self) -> set[str]:
        """The attributes of `self`, and what classes define or register."""
        own = {each.attr for each in self.nodes[ast.Attribute] if _is_on_self(each)}
        return own | self.defined_members | self._literals_for(_TAKES_A_MEMBER_NAME, str)

    @cached_property
    def defined_members(self) -> set[str]:
        """What a class body binds."""
        return {name for cls in self.nodes[ast.ClassDef] for name in _bound_in(cls.body)}

    @cached_property
    def assigned_attributes(self) -> set[str]:
        return {each.attr for each in self.nodes[ast.Attribute] if type(each.ctx) is ast.Store}

    @cached_property
    def set_by_class(self) -> defaultdict[str, set[str]]:
        """For each class, the attributes of `self` that it assigns."""
        found: defaultdict[str, set[str]] = defaultdict(set)
        for cls in self.nodes[ast.ClassDef]:
            own = filter(_is_on_self, nodes_by_type(cls)[ast.Attribute])
            found[cls.name].update(each.attr for each in own if type(each.ctx) is ast.Store)
        return found

    @cached_property
    def parameters(self) -> set[str]:
        found = self._literals_for("register_parameter", str)
        for node in self._all(ast.Assign, ast.AnnAssign):
            match node:
                case ast.Assign([ast.Attribute(attr=name)], value) | ast.AnnAssign(
                    ast.Attribute(attr=name), value=ast.Call() as value
                ) if called_name(value) == "Parameter":
                    found.add(name)
        return found

    @cached_property
    def buffers(self) -> set[str]:
        return self._literals_for("register_buffer", str)

    @cached_property
    def cuda_indices(self) -> set[int]:
        texts = (each.value for each in self.nodes[ast.Constant] if type(each.value) is str)
        named = {int(text[5:]) for text in filter(re.compile(r"cuda:\d+").fullmatch, texts)}
        return named | self._literals_for("cuda|device", int)

    @cached_property
    def changes_in_place(self) -> bool:
        """Whether some code in it may change a tensor that it is given."""
        flags = (each.value for each in self.nodes[ast.keyword] if each.arg == "inplace")
        return (
            any(isinstance(each.target, ast.Name) for each in self.nodes[ast.AugAssign])
            or any(isinstance(each.ctx, ast.Store) for each in self.nodes[ast.Subscript])
            or any(getattr(flag, "value", True) is not False for flag in flags)
            or True in self._literals_for("(?i).*elu.*", bool)
            or bool(self._calls_to(".*[a-z]_"))
        )

    @cached_property
    def computes_recurrent_flags(self) -> bool:
        flags = (each.value for each in self.nodes[ast.keyword] if each.arg in _RECURRENT_FLAGS)
        return not all(isinstance(flag, ast.Constant) for flag in flags)

    @cached_property
    def spreads_recurrent_arguments(self) -> bool:
        return any(map(is_open_ended, self._calls_to("RNN|LSTM|GRU")))

    def full_name(self, node: ast.expr) -> str:
        """`torch.nn.functional.pad` for `F.pad`; empty unless it is a builtin or an import."""
        if isinstance(node, ast.Attribute):
            owner = self.full_name(node.value)
            return owner and f"{owner}.{node.attr}"
        if not isinstance(node, ast.Name):
            return ""
        return self.imports.get(node.id) or ("" if node.id in self.bound_names else node.id)

    def names(self, pattern: str) -> bool:
        """Whether some identifier holds this pattern."""
        return any(map(re.compile(pattern).search, self.identifiers))

    @cached_property
    def scripts(self) -> bool:
        if "script" not in self.identifiers:
            return False
        names = (self.full_name(call.func) for call in self.nodes[ast.Call])
        return any(name.endswith("jit.script") for name in names)

    @cached_property
    def sets_torch_defaults(self) -> bool:
        return self.names("^set_default_")

    @property
    def sets_any_attribute(self) -> bool:
        return not self.identifiers.isdisjoint(_SETS_ANY_ATTRIBUTE)


@lru_cache(maxsize=4)
def facts_of(source: Source) -> FileFacts:
    try:
        return FileFacts(parse(source.text))
    except ParseError:
        return FileFacts(ast.Module([], []))  # A notebook with a broken cell.


def identifiers(node: ast.AST) -> set[str]:
    """Every name in this code: of variables, attributes, keywords, definitions and imports."""
    return _identifiers(nodes_by_type(node))


def _identifiers(nodes: Mapping[type, list[Any]]) -> set[str]:
    found: set[object] = set()
    for kind, alike in nodes.items():
        for field in _NAMING_FIELDS.intersection(getattr(kind, "_fields", ())):
            found.update(map(attrgetter(field), alike))
    return {part for name in found if isinstance(name, str) for part in name.split(".")}


def has_identifier(node: ast.AST, pattern: str) -> bool:
    return any(map(re.compile(pattern).search, identifiers(node)))


def bound_by(alias: ast.alias) -> str:
    """The name that an import binds: `torch` for `import torch.nn`."""
    return alias.asname or alias.name.partition(".")[0]


def meaning_of(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    """The full name behind the one that it binds."""
    if isinstance(statement, ast.Import):
        return alias.name if alias.asname else bound_by(alias)
    return f"{'.' * statement.level}{statement.module or ''}.{alias.name}"


def _is_on_self(attribute: ast.Attribute) -> bool:
    return isinstance(attribute.value, ast.Name) and attribute.value.id == "self"


def _bound_in(body: list[ast.stmt]) -> Iterator[str]:
    for statement in body:
        match statement:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.Assign(targets):
                parts = (part for target in targets for part in getattr(target, "elts", [target]))
                yield from (part.id for part in parts if isinstance(part, ast.Name))
            case ast.AnnAssign(ast.Name(name)):
                yield name
            case ast.If(body=one, orelse=other) | ast.Try(body=one, orelse=other):
                yield from _bound_in([*one, *other])

"""What a whole file does, read once from its tree, so that comments and prose decide nothing."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from tslint.analysis.source.parsing import ParseError, parse
from tslint.core.source import Source
from tslint.rules.ast_calls import called_name, is_open_ended

_TAKES_A_MEMBER_NAME = re.compile(
    r"register_(buffer|parameter|module)|add_module|[gs]etattr|hasattr"
)
_SETS_ANY_ATTRIBUTE = frozenset(("setattr", "__setattr__", "__dict__", "vars"))
_RECURRENT_FLAGS = ("batch_first", "bidirectional")


class FileFacts:
    def __init__(self, tree: ast.Module) -> None:
        self.identifiers = identifiers(tree)
        self.imports: dict[str, str] = {}
        """The full name behind each imported one."""
        self.bound_names: set[str] = set()
        """In any scope, by anything but an import."""
        self.declared_globals: set[str] = set()
        self.members: set[str] = set()
        """The attributes of `self`, and what classes define or register."""
        self.defined_members: set[str] = set()
        """What a class body binds."""
        self.assigned_attributes: set[str] = set()
        self.set_by_class: defaultdict[str, set[str]] = defaultdict(set)
        """For each class, the attributes of `self` that it assigns."""
        self.parameters: set[str] = set()
        self.buffers: set[str] = set()
        self.cuda_indices: set[int] = set()
        self.changes_in_place = False
        """Whether some code in it may change a tensor that it is given."""
        self.computes_recurrent_flags = False
        self.spreads_recurrent_arguments = False
        nodes = list(ast.walk(tree))
        for node in nodes:
            self._note_binding(node)
            self._note_use(node)
        self.calls = {self.full_name(node.func) for node in nodes if type(node) is ast.Call}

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

    @property
    def scripts(self) -> bool:
        return any(name.endswith("jit.script") for name in self.calls)

    @property
    def sets_torch_defaults(self) -> bool:
        return self.names("^set_default_")

    @property
    def sets_any_attribute(self) -> bool:
        return not self.identifiers.isdisjoint(_SETS_ANY_ATTRIBUTE)

    def _note_binding(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
                self.bound_names.add(name)
            case ast.Attribute(owner, name, context):
                if isinstance(owner, ast.Name) and owner.id == "self":
                    self.members.add(name)
                if isinstance(context, ast.Store):
                    self.assigned_attributes.add(name)
            case ast.Module(body) | ast.FunctionDef(body=body) | ast.AsyncFunctionDef(body=body):
                self.bound_names.update(_bound_in(body))
            case ast.ClassDef(name, body=body):
                self.set_by_class[name].update(_set_on_self(node))
                self.defined_members.update(_bound_in(body))
                self.members.update(_bound_in(body))
            case ast.Global(declared):
                self.declared_globals.update(declared)
            case ast.Import(names):
                for each in names:
                    top = each.name.partition(".")[0]
                    self.imports[each.asname or top] = each.name if each.asname else top
            case ast.ImportFrom(module, names, level):
                home = "." * level + (module or "")
                self.imports |= {each.asname or each.name: f"{home}.{each.name}" for each in names}

    def _note_use(self, node: ast.AST) -> None:
        match node:
            case ast.Call():
                self._note_call(node)
            case ast.Constant(str(text)) if re.fullmatch(r"cuda:\d+", text):
                self.cuda_indices.add(int(text[5:]))
            case ast.AugAssign(ast.Name()) | ast.Subscript(ctx=ast.Store()):
                self.changes_in_place = True
            case ast.keyword("inplace", value):
                self.changes_in_place |= getattr(value, "value", True) is not False
            case ast.keyword(name, value) if name in _RECURRENT_FLAGS:
                self.computes_recurrent_flags |= not isinstance(value, ast.Constant)
            case ast.Assign([ast.Attribute(attr=name)], value) | ast.AnnAssign(
                ast.Attribute(attr=name), value=ast.Call() as value
            ) if called_name(value) == "Parameter":
                self.parameters.add(name)

    def _note_call(self, call: ast.Call) -> None:
        name = called_name(call)
        literals = [each.value for each in call.args if isinstance(each, ast.Constant)]
        if _TAKES_A_MEMBER_NAME.fullmatch(name):
            named = {each for each in literals if isinstance(each, str)}
            self.members |= named
            self.buffers |= named if name == "register_buffer" else set()
            self.parameters |= named if name == "register_parameter" else set()
        elif name in ("cuda", "device"):
            self.cuda_indices |= {each for each in literals if type(each) is int}
        elif name in ("RNN", "LSTM", "GRU"):
            self.spreads_recurrent_arguments |= is_open_ended(call)
        is_flagged = "elu" in name.lower() and any(each is True for each in literals)
        self.changes_in_place |= is_flagged or bool(re.search("[a-z]_$", name))


@lru_cache(maxsize=24)
def facts_of(source: Source) -> FileFacts:
    try:
        return FileFacts(parse(source.text))
    except ParseError:
        return FileFacts(ast.Module([], []))  # A notebook with a broken cell.


def identifiers(node: ast.AST) -> set[str]:
    """Every name in this code: of variables, attributes, keywords, definitions and imports."""
    found = set()
    for each in ast.walk(node):
        for field in ("id", "attr", "arg", "name", "asname", "module"):
            if isinstance(name := getattr(each, field, None), str):
                found.update(name.split("."))
    return found


def has_identifier(node: ast.AST, pattern: str) -> bool:
    return any(map(re.compile(pattern).search, identifiers(node)))


def _set_on_self(cls: ast.ClassDef) -> Iterator[str]:
    for node in ast.walk(cls):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name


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

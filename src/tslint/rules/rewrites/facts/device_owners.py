"""The tensor that a device is read from, or that a new tensor can follow."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from tslint.analysis.values import Const, Device, Plain, Tensor, Value
from tslint.rules.ast_calls import called_name
from tslint.rules.file_facts import has_identifier
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts.tensor_kinds import WEIGHTED, Kind, kind_of, require_tensor
from tslint.rules.rewrites.syntax_tree import Function, Syntax, is_pure, is_store, same


def device_owner(draft: Draft, device: ast.expr, wanted: Kind = Kind.ARRAY) -> str | None:
    """The tensor whose device this is, through a local name or a property."""
    syntax = draft.syntax
    value = syntax.definition(device)
    if not isinstance(value, ast.Attribute):
        return None
    if isinstance(value.value, ast.Name) and value.value.id == "self":
        is_read = all(getattr(each, "kind", "") == "captured" for each in draft.values(value))
        owner = _owner_in_property(syntax, value) if is_read else None
    elif value.attr != "device" or not syntax.is_current(value, device) or _is_set(draft, value):
        return None
    elif _is_first_parameter(value.value):
        owner = syntax.text(value.value)
    else:
        require(is_pure(value.value))
        require_tensor(draft, value.value, wanted)
        owner = draft.code(value.value, ATOM)
    if owner:
        draft.drop_read(device)
    return owner


def _is_set(draft: Draft, device: ast.expr) -> bool:
    """Whether it is a setting, such as `config.device`, and not read from a tensor."""
    seen = draft.values(device)
    return bool(seen) and all(isinstance(n, Const | Plain) or _is_named(n) for n in seen)


def _is_named(value: Value) -> bool:
    return isinstance(value, Device) and value.kind != "captured"


def has_dense_owner(draft: Draft, device: ast.expr | None) -> bool:
    """False where it is read from a tensor that may be sparse."""
    match device and draft.syntax.definition(device):
        case ast.Attribute(owner, "device") if ast.unparse(owner) != "self":
            return kind_of(draft, owner) is Kind.DENSE
    return not draft.syntax.facts.names("sparse")


def _is_first_parameter(node: ast.expr) -> bool:
    return bool(re.fullmatch(r"next\(self(\.\w+)*\.(parameters|buffers)\(\)\)", ast.unparse(node)))


def _owner_in_property(syntax: Syntax, read: ast.Attribute) -> str | None:
    classes = [each for each in syntax.tree.body if isinstance(each, ast.ClassDef)]
    members = (each for cls in classes for each in cls.body if isinstance(each, Function))
    named = [each for each in members if each.name == read.attr]
    if not named or any(map(is_store, syntax.mentions(syntax.tree, f".{read.attr}"))):
        return None
    match named:
        case [
            ast.FunctionDef(body=[*_, ast.Return(value=ast.Attribute(tensor, "device"))]) as only
        ]:
            is_short = len(only.body) == 1 + bool(ast.get_docstring(only))
            is_member = re.fullmatch(r"self(\.\w+)+", ast.unparse(tensor))
            known = {"weight", "bias", *syntax.facts.buffers, *syntax.facts.parameters}
            is_registered = is_member and getattr(tensor, "attr", "") in known
            if is_short and (is_registered or _is_first_parameter(tensor)):
                return ast.unparse(tensor)
    return None


def tensor_to_follow(draft: Draft, *, only_weights: bool = False) -> str:
    """A tensor in scope that is where the model is."""
    found = None if only_weights else next(_arguments_in_scope(draft), None)
    with suppress(Unsuitable):
        found = found or next(_weights(draft), None)
    name = required(found, "no tensor in scope is known to be on the model's device")
    draft.assume(f"it belongs on the device of `{name}`")
    return name


def _arguments_in_scope(draft: Draft) -> Iterator[str]:
    syntax, function = draft.syntax, draft.function
    require(not has_identifier(function, "sparse"))
    signature = function.args
    required = signature.args[: len(signature.args) - len(signature.defaults)]
    names = [each.arg for each in required]
    for statement in function.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]) if syntax.dominates(statement, draft.node):
                names.append(name)
    for name in names:
        mentions = syntax.mentions(function, name)
        seen = [value for each in mentions for value in draft.values(each)]
        tensors = [each for each in seen if isinstance(each, Tensor) and not each.polymorphic]
        is_deleted = any(isinstance(getattr(n, "ctx", None), ast.Del) for n in mentions)
        if len(tensors) == len(seen) and not is_deleted and not _is_moved(draft, mentions):
            is_placed = all(each.live and not each.on_cpu_since for each in tensors)
            if is_placed and any(each.sure for each in tensors):
                yield name


def _is_moved(draft: Draft, mentions: list[ast.expr]) -> bool:
    """An input that the function has yet to move says nothing about where the model is."""
    parents = (draft.syntax.parent(n) for n in mentions if n.lineno >= draft.node.lineno)
    return any(isinstance(each, ast.Attribute) and each.attr == "cuda" for each in parents)


def initialiser(draft: Draft) -> ast.FunctionDef:
    """The `__init__` of the module whose method is being fixed."""
    function = draft.function
    owner = draft.syntax.parent(function)
    is_method = [each.arg for each in function.args.args[:1]] == ["self"]
    if is_method and isinstance(owner, ast.ClassDef) and function.name != "__init__":
        for member in owner.body:
            if isinstance(member, ast.FunctionDef) and member.name == "__init__":
                return member
    raise Unsuitable


def _weights(draft: Draft) -> Iterator[str]:
    syntax = draft.syntax
    # Quantising or reparametrising a layer changes what its `weight` is.
    require(not syntax.facts.names("quantize_dynamic|weight_norm|spectral_norm"))
    built: list[tuple[str, ast.Call]] = []
    for statement in initialiser(draft).body:
        match statement:
            case ast.Assign([ast.Attribute(ast.Name("self"), name) as target], ast.Call() as call):
                mentions = syntax.mentions(required(syntax.class_of(target)), f".{name}")
                if sum(is_store(each) and same(each, target) for each in mentions) == 1:
                    built.append((f"self.{name}", call))
    for path, call in built:
        first = call.args[0] if called_name(call) == "Sequential" and call.args else None
        if called_name(call) == "Parameter":
            yield path
        elif _is_weighted(syntax, call):
            yield f"{path}.weight"
        elif first and _is_weighted(syntax, first):
            yield f"{path}[0].weight"
    layers = (node for _, call in built for node in ast.walk(call))
    recurrent = any(re.fullmatch("(RNN|LSTM|GRU)(Cell)?", called_name(c)) for _, c in built)
    if "script" not in draft.captures and (
        recurrent or any(_is_weighted(syntax, n) for n in layers)
    ):
        yield "next(self.parameters())"


def _is_weighted(syntax: Syntax, node: ast.AST) -> bool:
    name = called_name(node)
    if not isinstance(node, ast.Call) or not WEIGHTED.fullmatch(name):
        return False
    if isinstance(node.func, ast.Attribute):
        return ast.unparse(node.func.value).endswith("nn")
    imports = (
        n for n in syntax.tree.body if isinstance(n, ast.ImportFrom) and n.module == "torch.nn"
    )
    return any(alias.name == name for each in imports for alias in each.names)

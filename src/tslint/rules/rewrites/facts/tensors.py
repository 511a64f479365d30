"""Which expressions are tensors for every caller, and which tensor a new one can follow."""

import ast
import re
from collections.abc import Iterator
from functools import reduce

from tslint.analysis.library.vocabulary import TENSOR_METHODS
from tslint.analysis.values import Tensor, present
from tslint.rules.ast_calls import called_name
from tslint.rules.file_facts import has_identifier
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.syntax_tree import Function, Syntax, is_pure, is_store, number, same

_ONLY_OF_TENSORS = TENSOR_METHODS - {"to", "cuda", "cpu", "float", "half", "double", "type"} | {
    "shape",
    "ndim",
}
_WEIGHTED = re.compile(r"Linear|Embedding|Conv(Transpose)?\dd")
_GIVES_FLOATS = re.compile(
    r"mean|std|var|norm|sqrt|exp|log\w*|slogdet|sigmoid|tanh|softmax|float|double|randn?|\w+_loss"
)
_KEEP_FLOATS = ("sum", "abs", "view", "reshape", "flatten", "pow", "square", "relu")
_FULL_REDUCTIONS = frozenset("sum mean std var max min amax amin norm median prod argmax".split())


def seen_tensors(draft: Draft, node: ast.expr) -> list[Tensor]:
    """What the analysis saw here, if that was nothing but tensors."""
    seen = [present(value) for value in draft.values(node)]
    tensors = [each for each in seen if isinstance(each, Tensor) and not each.polymorphic]
    return tensors if len(tensors) == len(seen) and not _may_be_number(draft.syntax, node) else []


def _may_be_number(syntax: Syntax, node: ast.expr, depth: int = 3) -> bool:
    """The analysis takes `max(t, 1)` for a tensor, as that is the outcome that can do harm."""
    match node:
        case ast.Call(func=ast.Name(id="min" | "max" | "sum")) | ast.Constant():
            return True
        case ast.BinOp(left=left, right=right):
            return all(_may_be_number(syntax, side, depth) for side in (left, right))
        case ast.IfExp(body=one, orelse=other):
            return any(_may_be_number(syntax, side, depth) for side in (one, other))
        case ast.Name() if depth:
            values = filter(None, map(syntax.assigned, syntax.stores(node)))
            given = (each for each in values if getattr(each, "value", 0) is not None)
            return any(_may_be_number(syntax, each, depth - 1) for each in given)
    return False


def require_tensor(draft: Draft, node: ast.expr) -> None:
    """A helper may also be given a list, a module or a packed sequence."""
    seen = seen_tensors(draft, node)
    require(seen and not has_identifier(draft.function, r"[pP]ack(ed|_)|sparse|nested"))
    root = node
    while isinstance(root, ast.Subscript) and not isinstance(root.slice, ast.Tuple):
        root = root.value
    if isinstance(root, ast.Name):
        parents = map(draft.syntax.parent, draft.syntax.reads(root))
        require(not any(called_name(each) in ("isinstance", "is_tensor") for each in parents))
    is_certain = all(each.sure for each in seen)
    is_own = isinstance(root, ast.Subscript) or (
        is_certain and not _is_passed_in(draft.syntax, root)
    )
    if not is_own and not _acts_as_tensor(draft, node):
        draft.assume(f"{draft.quote(node)} is always a tensor")


def _is_passed_in(syntax: Syntax, node: ast.expr) -> bool:
    if not isinstance(node, ast.Name):
        return False
    values = map(syntax.assigned, syntax.stores(node))
    aliases = any(isinstance(each, ast.Name | ast.Subscript | ast.IfExp) for each in values)
    return aliases or syntax.parameter(node) is not None


def _acts_as_tensor(draft: Draft, node: ast.expr) -> bool:
    syntax = draft.syntax
    if not isinstance(node, ast.Name):
        return False
    parameter, stores = syntax.parameter(node), syntax.stores(node)
    if parameter and parameter.annotation:
        return bool(
            re.fullmatch(r"'?(Optional\[)?[\w.]*Tensor\]?'?", ast.unparse(parameter.annotation))
        )
    version = {store for store in stores if syntax.dominates(store, node)}
    reads = [
        n for n in syntax.reads(node) if {s for s in stores if syntax.dominates(s, n)} == version
    ]
    for read in reads:
        match syntax.parent(read):
            case ast.Attribute(attr=name) if name in _ONLY_OF_TENSORS:
                return True
            case (
                ast.Subscript(slice=ast.Tuple())
                | ast.BinOp(op=ast.MatMult() | ast.Sub() | ast.Div())
            ):
                return True
            case ast.BinOp(op=ast.Add()) as total if seen_tensors(draft, total.left):
                if seen_tensors(draft, total.right):
                    return True
            case ast.Call() as call if read in call.args[:1] and _takes_a_tensor(draft, call):
                return True
    return False


def _takes_a_tensor(draft: Draft, call: ast.Call) -> bool:
    names = [getattr(value, "name", "") for value in draft.values(call.func)]
    pattern = r"torch\.nn\.(?!Identity|RNN$|GRU$|LSTM$).*|torch\.\w+_like"
    return bool(names) and all(re.fullmatch(pattern, name) for name in names)


def is_scalar(draft: Draft, node: ast.expr) -> bool:
    """Whether it is a tensor with no axes, whatever the input."""
    seen = seen_tensors(draft, node)
    match draft.syntax.definition(node):
        case ast.Call(func=ast.Attribute(attr=name), args=[], keywords=[]) if seen:
            if name in _FULL_REDUCTIONS:
                return True
    return bool(seen) and all(each.shape.rank == 0 for each in seen)


def is_floating(draft: Draft, node: ast.expr, depth: int = 4) -> bool:
    """Whether the source shows that this tensor or number is not of an integer type."""
    match draft.syntax.definition(node) if depth else None:
        case ast.Constant(value=float()) | ast.BinOp(op=ast.Div()):
            return True
        case ast.BinOp(left=left, right=right):
            return any(is_floating(draft, side, depth - 1) for side in (left, right))
        case ast.UnaryOp(op=ast.USub(), operand=inner) | ast.Subscript(value=inner):
            return is_floating(draft, inner, depth - 1)
        case ast.Call() as call if called_name(call) in _KEEP_FLOATS and not call.keywords:
            inputs = call.args[:1] if draft.callee(call) else [getattr(call.func, "value", call)]
            return any(is_floating(draft, each, depth - 1) for each in inputs)
        case ast.Call() as call:
            layers = [getattr(each, "name", "") for each in draft.values(call.func)]
            is_layer = layers and all(_WEIGHTED.fullmatch(n.rpartition(".")[2]) for n in layers)
            return bool(is_layer or _GIVES_FLOATS.fullmatch(called_name(call)))
    return False


def has_axes(draft: Draft, shape: ast.expr) -> bool:
    """Whether this shape, or this slice of one, is known not to be empty."""
    cuts: list[slice] = []
    for _ in range(8):
        match draft.syntax.definition(shape):
            case ast.Subscript(value=shape, slice=ast.Slice(lower, upper, None)):
                if any(each and not isinstance(number(each), int) for each in (lower, upper)):
                    return False
                cuts.insert(0, slice(number(lower), number(upper)))
            case ast.Call(func=ast.Name(id="list" | "tuple"), args=[shape]):
                pass
            case ast.Attribute(tensor, "shape") | ast.Call(ast.Attribute(tensor, "size")):
                return all(
                    reduce(lambda axes, cut: axes[cut], cuts, each)
                    for each in map(range, _ranks(draft, tensor))
                )
            case _:
                break
    return False


def _ranks(draft: Draft, tensor: ast.expr) -> set[int]:
    """Those that were seen, or else all that suit the axes which the function reads."""
    seen = [each.shape.rank for each in seen_tensors(draft, tensor)]
    if seen and None not in seen:
        return {rank or 0 for rank in seen}
    syntax, least = draft.syntax, 0
    reads = []
    if (
        isinstance(tensor, ast.Name)
        and len(syntax.stores(tensor)) + bool(syntax.parameter(tensor)) == 1
    ):
        reads = syntax.reads(tensor)
    for read in reads:
        match syntax.parent(syntax.parent(read)):
            case ast.Subscript(ast.Attribute(attr="shape"), index) | ast.Call(
                ast.Attribute(attr="size"), [index]
            ) if isinstance(axis := number(index), int):
                least = max(least, axis + 1, -axis)
    return set(range(least, least + 8))


def device_owner(draft: Draft, device: ast.expr) -> str | None:
    """The tensor whose device this is, through a local name or a property."""
    syntax = draft.syntax
    value = syntax.definition(device)
    if not isinstance(value, ast.Attribute):
        return None
    if isinstance(value.value, ast.Name) and value.value.id == "self":
        is_read = all(getattr(each, "kind", "") == "captured" for each in draft.values(value))
        owner = _owner_in_property(syntax, value) if is_read else None
    elif value.attr != "device" or not syntax.is_current(value, device):
        return None
    elif _is_first_parameter(value.value):
        owner = syntax.text(value.value)
    else:
        require(is_pure(value.value))
        require_tensor(draft, value.value)
        owner = draft.code(value.value, ATOM)
    if owner:
        draft.drop_read(device)
    return owner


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
    name = required(found or next(_weights(draft), None))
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
    if "script" not in draft.targets and (
        recurrent or any(_is_weighted(syntax, n) for n in layers)
    ):
        yield "next(self.parameters())"


def _is_weighted(syntax: Syntax, node: ast.AST) -> bool:
    name = called_name(node)
    if not isinstance(node, ast.Call) or not _WEIGHTED.fullmatch(name):
        return False
    if isinstance(node.func, ast.Attribute):
        return ast.unparse(node.func.value).endswith("nn")
    imports = (
        n for n in syntax.tree.body if isinstance(n, ast.ImportFrom) and n.module == "torch.nn"
    )
    return any(alias.name == name for each in imports for alias in each.names)

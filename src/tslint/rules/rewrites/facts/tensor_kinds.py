"""Which expressions are arrays, tensors or dense tensors, for every caller."""

import ast
import re
from collections.abc import Sequence
from enum import IntEnum

from tslint.analysis.library.vocabulary import (
    BROADCASTING,
    FACTORIES,
    FUNCTIONAL,
    LIKE_FACTORIES,
    PYTHON_RESULTS,
    TENSOR_METHODS,
    TORCH_FUNCTIONS,
)
from tslint.analysis.values import Const, Foreign, Plain, Size, Tensor, present
from tslint.rules.ast_calls import called_name, given_to
from tslint.rules.file_facts import has_identifier
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.facts import callers, numbers
from tslint.rules.rewrites.facts.origins import Declared, Element, Mark, Origin, origins_of
from tslint.rules.rewrites.facts.reaching import reaching, runs_with, witnesses
from tslint.rules.rewrites.syntax_tree import Function, Syntax, is_store

_OF_ARRAYS_TOO = frozenset(
    """all any argmax argmin argsort clip conj cumprod cumsum diagonal flatten item max mean min
    nonzero prod repeat reshape round sort split squeeze std sum swapaxes tolist transpose var
    view""".split()
)
_OF_MODULES_TOO = frozenset("to cuda cpu float half double bfloat16 type".split())
_GIVE_NO_TENSOR = PYTHON_RESULTS | {"size", "numel", "nelement", "get_device"}
_REFUSE_SPARSE = re.compile(
    r"view|reshape|flatten|contiguous|expand|mean|chunk|masked_fill|embedding|pad|interpolate"
    r"|layer_norm|conv\w*|\w+_pool\dd|Embedding|LayerNorm|Conv\w*|\w+Pool\dd"
)
_TAKE_MORE = ("Identity", "Sequential", "RNN", "GRU", "LSTM")
"""Layers that also take what is no tensor."""
_DEEPEST = 8
WEIGHTED = re.compile(r"Linear|Embedding|Conv(Transpose)?\dd")
_GIVES_FLOATS = re.compile(
    r"mean|std|var|norm|sqrt|exp|log\w*|slogdet|sigmoid|tanh|softmax|float|double|randn?|\w+_loss"
)
_KEEP_FLOATS = ("sum", "abs", "view", "reshape", "flatten", "pow", "square", "relu")
_FULL_REDUCTIONS = frozenset("sum mean std var max min amax amin norm median prod argmax".split())


class Kind(IntEnum):
    """Each says more than the one before."""

    UNKNOWN = 0
    ARRAY = 1
    """It has a shape, but may be NumPy's."""
    TENSOR = 2
    DENSE = 3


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


def require_tensor(draft: Draft, node: ast.expr, wanted: Kind = Kind.TENSOR) -> None:
    """A helper may also be given a list, an array, a module or a packed sequence."""
    require(seen_tensors(draft, node))
    is_odd = has_identifier(draft.function, r"[pP]ack(ed|_)|sparse|nested")
    require(not is_odd, "a name in this function suggests packed, sparse or nested tensors")
    root = node
    while isinstance(root, ast.Subscript) and not isinstance(root.slice, ast.Tuple):
        root = root.value
    if isinstance(root, ast.Name) and not draft.on_trial:
        parents = map(draft.syntax.parent, draft.syntax.reads(root))
        is_tested = any(called_name(each) in ("isinstance", "is_tensor") for each in parents)
        require(not is_tested, "the type of {} is tested, so it may be no tensor", root)
    show_kind(draft, node, wanted)


def show_kind(draft: Draft, node: ast.expr, wanted: Kind) -> None:
    if kind_of(draft, node) < wanted:
        noun = "dense tensor" if wanted is Kind.DENSE else "tensor"
        draft.assume(f"{draft.quote(node)} is always a {noun}")


def kind_of(draft: Draft, node: ast.expr) -> Kind:
    """By how it is made, or by a use that would raise for anything less."""
    return _Kinds(draft).of(node)


class _Kinds:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._syntax = draft, draft.syntax
        self._known: dict[ast.expr, Kind] = {}
        self._depth = 0

    def of(self, node: ast.expr) -> Kind:
        if node not in self._known and self._depth < _DEEPEST:
            self._known[node] = Kind.UNKNOWN  # For a value that is computed from itself.
            self._depth += 1
            self._known[node] = self._judge(node)
            self._depth -= 1
        return self._known.get(node, Kind.UNKNOWN)

    def _judge(self, node: ast.expr) -> Kind:
        is_written = hasattr(node, "lineno")  # The value of `a += b` is not.
        reads = witnesses(self._syntax, node) or ([node] if is_written else [])
        found = max(map(self._by_use, reads), default=Kind.UNKNOWN)
        if found is not Kind.DENSE:
            found = max(found, self._as_made(node))
        if found is Kind.ARRAY and any(map(self._refuses_numpy, reads)):
            found = Kind.TENSOR
        if found is Kind.TENSOR and any(map(self._refuses_sparse, reads)):
            found = Kind.DENSE
        return found

    def _refuses_numpy(self, read: ast.expr) -> bool:
        match self._syntax.parent(read):
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right) if left is read:
                return self.of(right) >= Kind.TENSOR
        return False

    def _refuses_sparse(self, read: ast.expr) -> bool:
        match self._syntax.parent(read):
            case ast.BinOp(left, ast.Add() | ast.Sub(), right) if left is read:
                return self.of(right) is Kind.DENSE
            case ast.Attribute(attr=name):
                return bool(_REFUSE_SPARSE.fullmatch(name))
            case ast.Subscript(slice=ast.Slice()):
                return True
        return False

    def _as_made(self, node: ast.expr) -> Kind:
        made = Kind.UNKNOWN
        match node:
            case ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn()]):
                pass
            case ast.BinOp(left, _, right) | ast.Compare(left, [_], [right]):
                sides = [self.of(n) for n in (left, right) if not numbers.is_number(self._draft, n)]
                best = max(sides, default=Kind.UNKNOWN)
                return best if set(sides) == {Kind.DENSE} else min(best, Kind.TENSOR)
            case ast.UnaryOp(ast.USub() | ast.Invert(), inner) | ast.Attribute(inner, "T" | "mT"):
                return self.of(inner)
            case ast.Attribute(inner, "data") if self.of(inner) >= Kind.TENSOR:
                return self.of(inner)
            case ast.Subscript(inner):
                made = self.of(inner)
            case ast.Attribute(attr=name):
                seen = seen_tensors(self._draft, node)
                if seen and all(each.registered for each in seen):
                    return self._of_weights() if name in ("weight", "bias") else Kind.TENSOR
            case ast.Call():
                made = self._of_call(node)
        return made or self._of_origins(origins_of(self._syntax, node) or [])

    def _of_weights(self) -> Kind:
        return Kind.TENSOR if self._syntax.facts.names("sparse") else Kind.DENSE

    def _of_origins(self, origins: Sequence[Origin]) -> Kind:
        found = []
        for origin in origins:
            match origin:
                case Declared("tensor", sources):
                    found.append(max(Kind.TENSOR, self._of_origins(sources)))
                case Element(container):
                    found.append(self.of(container))
                case ast.expr():
                    found.append(self.of(origin))
                case _ if origin is not Mark.OVERRIDABLE:
                    return Kind.UNKNOWN
        return min(found, default=Kind.UNKNOWN)

    def _of_call(self, call: ast.Call) -> Kind:
        name, (operand, rest) = called_name(call), operand_of(self._syntax, call)
        if re.fullmatch(r"next\(self(\.\w+)*\.parameters\(\)\)", ast.unparse(call)):
            return self._of_weights()
        layers = layers_called(self._draft, call)
        if layers and call.args and {"Identity", "Sequential"}.isdisjoint(layers):
            is_dense = all(each == "Linear" or _REFUSE_SPARSE.fullmatch(each) for each in layers)
            return Kind.DENSE if is_dense else max(Kind.TENSOR, self.of(call.args[0]))
        if operand is None:
            return self._passed_through(call)
        is_function = rest != call.args
        known = TENSOR_METHODS | FUNCTIONAL | TORCH_FUNCTIONS if is_function else TENSOR_METHODS
        if name in _GIVE_NO_TENSOR or name not in known:
            return Kind.UNKNOWN
        if any(_may_set_layout(self._syntax, each) for each in call.keywords):
            return Kind.TENSOR if is_function else min(self.of(operand), Kind.TENSOR)
        if is_function and name in FACTORIES and "tensor" not in name and name != "asarray":
            return Kind.DENSE
        found = max(
            self.of(operand), self._needed_by(call), Kind.TENSOR if is_function else Kind.UNKNOWN
        )
        if name == "tensor" and isinstance(operand, ast.List | ast.Tuple | ast.Constant):
            return Kind.DENSE
        if found >= Kind.TENSOR and _REFUSE_SPARSE.fullmatch(name):
            return Kind.DENSE
        is_mixed = name in BROADCASTING and not all(numbers.is_number(self._draft, n) for n in rest)
        return min(found, Kind.TENSOR) if is_mixed else found

    def _passed_through(self, call: ast.Call) -> Kind:
        """The analysis followed a call of other code, but took each argument for a tensor."""
        draft, seen = self._draft, seen_tensors(self._draft, call)
        arrays = [each for each in given_to(call) if not draft.gives(each, Const | Plain | Size)]
        is_shown = arrays and all(self.of(each) >= Kind.TENSOR for each in arrays)
        return (
            Kind.TENSOR if is_shown and seen and all(each.sure for each in seen) else Kind.UNKNOWN
        )

    def _by_use(self, read: ast.expr) -> Kind:
        syntax = self._syntax
        match syntax.parent(read):
            case (
                ast.Attribute(attr="shape" | "ndim" | "device" | "dtype")
                | ast.BinOp(op=ast.MatMult())
            ):
                return Kind.ARRAY
            case ast.Subscript(whole, ast.Tuple(parts)) as part if whole is read:
                if any(isinstance(each, ast.Slice) for each in parts):
                    return max(Kind.ARRAY, self._by_use(part))
            case ast.Attribute(attr="is_cuda" | "requires_grad"):
                return Kind.TENSOR
            case ast.Attribute() as method:
                call = syntax.parent(method)
                if isinstance(call, ast.Call) and call.func is method:
                    if method.attr in _OF_MODULES_TOO and self._by_use(call):
                        return Kind.TENSOR  # No array has this method, and no module this use.
                    return self._needed_by(call)
            case ast.Call(args=args) as call if read in args:
                if functions := callers.callees(syntax, call):
                    return min(self._of_parameter(each, args.index(read)) for each in functions)
                if read is args[0] and (
                    layers_called(self._draft, call) or operand_of(syntax, call)[0] is read
                ):
                    return self._needed_by(call)
        return Kind.UNKNOWN

    def _needed_by(self, call: ast.Call) -> Kind:
        """Of the operand of a layer, a torch function or a method."""
        name, (operand, rest) = called_name(call), operand_of(self._syntax, call)
        if layers := layers_called(self._draft, call):
            if any(each in _TAKE_MORE for each in layers):
                return Kind.UNKNOWN
            return Kind.DENSE if all(map(_REFUSE_SPARSE.fullmatch, layers)) else Kind.TENSOR
        if rest != call.args:
            if name not in (TENSOR_METHODS | FUNCTIONAL | LIKE_FACTORIES) - BROADCASTING:
                return Kind.UNKNOWN
        elif operand is None or name not in TENSOR_METHODS - _OF_MODULES_TOO:
            return Kind.UNKNOWN
        elif name in _OF_ARRAYS_TOO:
            has_dim = any(each.arg in ("dim", "keepdim") for each in call.keywords)
            if not has_dim and not (name == "view" and len(rest) > 1):
                return Kind.UNKNOWN if name in ("split", "sort") else Kind.ARRAY
        return Kind.DENSE if _REFUSE_SPARSE.fullmatch(name) else Kind.TENSOR

    def _of_parameter(self, function: Function, position: int) -> Kind:
        """What a function of the file always needs of an argument."""
        syntax, first = self._syntax, function.body[0]
        for parameter in callers.positional(function)[position : position + 1]:
            reads = (n for n in syntax.mentions(function, parameter.arg) if isinstance(n, ast.Name))
            own = [n for n in reads if not is_store(n) and reaching(syntax, n) == [parameter]]
            certain = [each for each in own if runs_with(syntax, each, first)]
            if certain:
                return self.of(certain[0])
        return Kind.UNKNOWN


def _may_set_layout(syntax: Syntax, keyword: ast.keyword) -> bool:
    if keyword.arg:
        return keyword.arg == "layout" and not ast.unparse(keyword.value).endswith(".strided")
    match syntax.definition(keyword.value):
        case ast.Dict(keys):
            return any(getattr(each, "value", "layout") == "layout" for each in keys)
        case ast.Call(ast.Name("dict"), [], keywords):
            return any(each.arg in (None, "layout") for each in keywords)
    return True


def operand_of(syntax: Syntax, call: ast.Call) -> tuple[ast.expr | None, list[ast.expr]]:
    """The `x` of `torch.sum(x, 1)` or of `x.sum(1)`, and the other positional arguments."""
    name = syntax.facts.full_name(call.func)
    if name.startswith("torch.") and call.args:
        return call.args[0], call.args[1:]
    match call.func:
        case ast.Attribute(owner, method) if not name and ast.unparse(owner) != "self":
            return None if method in syntax.facts.defined_members else owner, call.args
    return None, call.args


def layers_called(draft: Draft, call: ast.Call) -> list[str]:
    """The classes of the torch layers that first get its argument; nothing unless all are such."""
    syntax, names = draft.syntax, []
    for built in callers.built_as(syntax, call.func):
        while isinstance(built, ast.Call) and called_name(built) == "Sequential" and built.args:
            built = built.args[0]
        names.append(syntax.facts.full_name(built.func) if isinstance(built, ast.Call) else "")
    if not names or "" in names:
        names = [each.name if isinstance(each, Foreign) else "" for each in draft.values(call.func)]
    are_layers = all(each.startswith("torch.nn.") for each in names)
    return [each.rpartition(".")[2] for each in names] if are_layers else []


def is_scalar(draft: Draft, node: ast.expr) -> bool:
    """Whether it is a tensor with no axes for the callers in sight. `shown_rank` speaks for all."""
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
            is_layer = layers and all(WEIGHTED.fullmatch(n.rpartition(".")[2]) for n in layers)
            return bool(is_layer or _GIVES_FLOATS.fullmatch(called_name(call)))
    return False

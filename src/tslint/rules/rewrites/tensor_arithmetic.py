"""Recognises the functions that TorchScript and Python are sure to compute alike.

They differ on much that is no tensor. To the compiler a shape is a list, a dtype is a number,
`2 ** n` is a float, and `math.sqrt(-1)` is NaN. So only what is listed here passes.
"""

import ast
import re
from typing import Literal

from tslint.rules.references import full_name
from tslint.rules.rewrites.syntax_tree import Function, Syntax

_Kind = Literal["tensor", "number", "option", "several", ""]
"""An option can only be passed to torch, and several tensors can only be unpacked."""

_BOTH_WAYS = """
    abs add addcmul all amax amin any argmax atan atan2 bmm ceil chunk clamp clamp_max clamp_min
    clip clone cos cosh cumsum detach div erf exp expm1 flatten flip floor gather index_select lerp
    log log10 log1p log2 log_softmax logsumexp masked_fill matmul max maximum mean min minimum mm
    mul narrow neg permute pow prod reciprocal relu reshape round rsqrt sigmoid sign sin sinh
    softmax split sqrt square squeeze std sub sum t tan tanh transpose tril triu unbind unsqueeze
    var where
"""
_METHODS = """
    add_ clamp_ contiguous div_ double expand expand_as float half long mul_ repeat sub_ to type_as
    view view_as
"""
_FUNCTIONS = "cat empty_like full_like ones_like stack zeros_like"
_FUNCTIONAL = """
    dropout elu gelu hardsigmoid hardswish hardtanh leaky_relu linear log_softmax logsigmoid mish
    normalize pad relu relu6 sigmoid silu softmax softplus tanh
"""
OPERATORS = frozenset(
    f"{owner}.{word}"
    for owner, words in (
        ("torch", f"{_BOTH_WAYS} {_FUNCTIONS}"),
        ("torch.Tensor", f"{_BOTH_WAYS} {_METHODS}"),
        ("torch.nn.functional", _FUNCTIONAL),
    )
    for word in words.split()
)
"""The compiler also takes names that Python lacks, such as `x.softplus()`."""
_GIVES_SEVERAL = ("chunk", "split", "unbind", "max", "min")
_DTYPE = re.compile(r"torch\.(b?float\d*|u?int\d*|half|double|long|bool)")
_OF_TENSORS = re.compile(r"None|(\w+\.)*([Tt]uple\[)?((\w+\.)*Tensor(, )?)+]?")


def is_tensor_arithmetic(syntax: Syntax, function: Function) -> bool:
    """The compiler takes a parameter with no annotation for a tensor."""
    kinds: dict[str, _Kind] = {}
    for each in (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs):
        named = ast.unparse(each.annotation).rpartition(".")[2] if each.annotation else "Tensor"
        kinds[each.arg] = "tensor" if named == "Tensor" else "number" if named == "bool" else ""
    # For `-> int`, the compiler converts the tensor that is returned.
    returns_tensors = not function.returns or _OF_TENSORS.fullmatch(ast.unparse(function.returns))
    return bool(returns_tensors) and _Reader(syntax, kinds).passes(function.body)


class _Reader:
    def __init__(self, syntax: Syntax, kinds: dict[str, _Kind]) -> None:
        self._syntax, self._kinds = syntax, kinds
        self._read: dict[ast.expr, _Kind] = {}

    def passes(self, block: list[ast.stmt]) -> bool:
        return all(map(self._passes, block))

    def _passes(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Return(ast.Tuple(parts)):
                return all(self._kind(each) == "tensor" for each in parts)
            case ast.Return(ast.expr() as value):
                return self._kind(value) == "tensor"
            case ast.Expr(value):
                return bool(self._kind(value))
            case ast.Assign([ast.Name(name)], value):
                return self._binds(name, self._kind(value))
            case ast.Assign([ast.Tuple(names)], value) if self._kind(value) == "several":
                return all(type(e) is ast.Name and self._binds(e.id, "tensor") for e in names)
            case ast.AugAssign(ast.Name(name), _, value):
                return self._kinds.get(name) == "tensor" and self._is_value(value)
            case ast.If(test, body, orelse):
                return self._is_value(test) and self.passes(body) and self.passes(orelse)
        return False

    def _binds(self, name: str, kind: _Kind) -> bool:
        return kind in ("tensor", "number") and self._kinds.setdefault(name, kind) == kind

    def _is_value(self, node: ast.expr) -> bool:
        return self._kind(node) in ("tensor", "number")

    def _kind(self, node: ast.expr) -> _Kind:
        """Each operand is asked about several times, which would multiply along a chain."""
        if node not in self._read:
            self._read[node] = self._work_out(node)
        return self._read[node]

    def _work_out(self, node: ast.expr) -> _Kind:
        match node:
            case ast.Name(name):
                return self._kinds.get(name, "")
            case ast.Constant(value):
                return "number" if isinstance(value, int | float) else "option"
            case ast.UnaryOp(_, operand) if self._is_value(operand):
                return self._kind(operand)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                if self._is_value(left) and self._is_value(right):
                    if "tensor" in (self._kind(left), self._kind(right)):
                        return "tensor"
                    return "" if isinstance(op, ast.Pow | ast.FloorDiv | ast.Mod) else "number"
            case ast.IfExp(test, body, orelse) if self._is_value(test):
                return self._kind(body) if self._kind(body) == self._kind(orelse) else ""
            case ast.Subscript(ast.Attribute(owner, "shape"), index) | ast.Call(
                ast.Attribute(owner, "size"), [index]
            ) if (self._kind(owner), self._kind(index)) == ("tensor", "number"):
                return "number"
            case ast.Subscript(owner, index) if self._kind(index):
                return "tensor" if self._kind(owner) == "tensor" else ""
            case ast.Slice(lower, upper, step):
                return (
                    "option" if all(map(self._is_value, filter(None, (lower, upper, step)))) else ""
                )
            case ast.Tuple(parts) | ast.List(parts):
                return "option" if all(map(self._kind, parts)) else ""
            case ast.Attribute(owner, "dtype" | "device" | "shape") if (
                self._kind(owner) == "tensor"
            ):
                return "option"
            case ast.Attribute():
                name = full_name(self._syntax, node)
                is_number = name in ("math.pi", "math.e")
                return "number" if is_number else "option" if _DTYPE.fullmatch(name) else ""
            case ast.Call():
                return self._result(node)
        return ""

    def _result(self, call: ast.Call) -> _Kind:
        name, arguments = full_name(self._syntax, call.func), call.args
        if isinstance(call.func, ast.Attribute) and not name:
            name, arguments = f"torch.Tensor.{call.func.attr}", [call.func.value, *arguments]
        if not (
            arguments and all(map(self._kind, (*arguments, *(k.value for k in call.keywords))))
        ):
            return ""
        first, word = arguments[0], name.rpartition(".")[2]
        if name == "math.sqrt":
            return "number" if isinstance(first, ast.Constant) else ""
        operands = first.elts if isinstance(first, ast.List | ast.Tuple) else [first]
        if name not in OPERATORS or {*map(self._kind, operands)} != {"tensor"}:
            return ""
        if word == "to" and "number" in map(self._kind, arguments):  # A dtype, or else a GPU.
            return ""
        is_elementwise = {*map(self._kind, arguments)} == {"tensor"} and not call.keywords
        has_one_result = word in ("max", "min") and is_elementwise
        return "several" if word in _GIVES_SEVERAL and not has_one_result else "tensor"

"""Rounding and comparing sizes, in integer arithmetic or through a helper that a trace follows."""

import ast
import re
from fractions import Fraction

from tslint.analysis.values import Const, Plain, Seq, Size, Sizes
from tslint.rules.ast_calls import called_name, is_open_ended
from tslint.rules.rewrites.additions import helper, module_name
from tslint.rules.rewrites.conversions import only_argument, with_int
from tslint.rules.rewrites.draft import ATOM, PRODUCT, SIGN, SUM, Draft, enclosed, require
from tslint.rules.rewrites.facts import numbers, numpy_numbers, uses
from tslint.rules.rewrites.facts.numbers import Evidence
from tslint.rules.rewrites.facts.origins import expressions_behind
from tslint.rules.rewrites.syntax_tree import end, is_pure, number, start

_ROUNDERS = ("int", "math.floor", "math.ceil", "math.trunc", "numpy.floor", "numpy.ceil")
_LOST_IN_ROUNDING = Fraction(1, 2**54)
"""A relative error this small cannot move a whole result to the next `float`."""

_ROUNDED = '''def {name}(value):
    """`%s(value)` that a trace can follow: while tracing, a size is a tensor."""
    if {torch}.jit.is_tracing():
        return {torch}.as_tensor(value)%s.long()
    return %s(value)
'''
_WIDENED = '''def {name}(size):
    """`float(size)` that a trace can follow, in float64: it would otherwise compute in float32."""
    if {torch}.jit.is_tracing():
        return {torch}.as_tensor(size).double()
    return float(size)
'''
_LOGARITHM = '''def {name}(size):
    """`%s.%s(size)` that a trace can follow: while tracing, a size is a tensor."""
    if {torch}.jit.is_tracing():
        return {torch}.as_tensor(size).double().%s()
    return %s.%s(size)
'''
_CHOSEN = '''def {name}(a, b):
    """`%s(a, b)` that a trace can follow: while tracing, a size is a tensor."""
    if {torch}.jit.is_tracing():
        return {torch}.%simum({torch}.as_tensor(a), {torch}.as_tensor(b))
    return %s(a, b)
'''


def _look_past_float(draft: Draft) -> None:
    """In `math.ceil(float(n) / k)`, the finding is at `float` and the cure at `ceil`."""
    if draft.callee(draft.call) == "float":
        outer = next(n for n in draft.syntax.ancestors(draft.call) if not isinstance(n, ast.BinOp))
        draft.node = outer if isinstance(outer, ast.Call) else draft.node


def integer_division(draft: Draft, sign: Evidence = Evidence.LIKELY) -> str:
    _look_past_float(draft)
    quotient = only_argument(draft, *_ROUNDERS)
    name, whole = draft.callee(draft.call).rpartition(".")[2], with_int(draft)
    require(whole is not draft.call or not draft.callee(draft.call).startswith("numpy."))
    uses.require_symbolic_use(draft, whole)
    if name in ("int", "trunc"):  # These round towards zero, and `//` rounds down.
        numbers.require_nonnegative(draft, quotient, sign)
    top, bottom = _fraction(draft, quotient, up=name == "ceil")
    if name != "ceil":
        draft.replace(whole, f"{top} // {bottom}")
        return "divide with `//`"
    divisors = _factors(quotient)[1]
    is_positive = all(numbers.nonnegative(draft, each) is Evidence.SHOWN for each in divisors)
    if not is_positive and draft.captures <= {"trace", "script"}:
        draft.replace(whole, f"-(-{enclosed(top, ATOM)} // {bottom})")
        return "round up in integer arithmetic"
    for divisor in divisors:
        numbers.require_nonnegative(draft, divisor)
        require(is_pure(divisor))
    nearly = int(bottom) - 1 if bottom.isdigit() else f"{bottom} - 1"
    draft.replace(whole, f"({top} + {nearly}) // {bottom}")
    return "round up in integer arithmetic"


def division_of_unknown_sign(draft: Draft) -> str:
    """Where no helper will do, which would be right for either sign."""
    return integer_division(draft, Evidence.NONE)


def _fraction(draft: Draft, node: ast.expr, *, up: bool) -> tuple[str, str]:
    """A whole numerator and denominator, each fit to stand beside `//`."""
    match node:
        case ast.BinOp(left, ast.Div() | ast.Mult() as sign, right) if _ratio(right):
            return _scaled(draft, left, right, divides=isinstance(sign, ast.Div), up=up)
        case ast.BinOp(left, ast.Mult(), right) if _ratio(left):
            return _scaled(draft, right, left, divides=False, up=up)
    tops, bottoms = _factors(node)
    require(bottoms)
    if len(tops) > 1:  # A rounded quotient is used further, and `int(1 / 49 * 49)` is 0.
        draft.assume(f"floating point gives {draft.quote(node)} exactly wherever it is whole")
    top = _product(draft, tops, SUM if up and len(tops) == 1 else PRODUCT)
    return top, enclosed(_product(draft, bottoms, PRODUCT), SIGN)


def _factors(node: ast.expr) -> tuple[list[ast.expr], list[ast.expr]]:
    """The factors above and below the line, when a nest of `*` and `/` is one fraction."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        (tops, bottoms), (over, under) = _factors(node.left), _factors(node.right)
        if isinstance(node.op, ast.Div):
            over, under = under, over
        if bottoms or under:
            return tops + over, bottoms + under
    return [node], []


def _product(draft: Draft, factors: list[ast.expr], binding: int) -> str:
    return " * ".join(_whole(draft, n, binding if n is factors[0] else SIGN) for n in factors)


def _ratio(node: ast.expr) -> bool:
    value = number(node)
    return isinstance(value, float) and 0 < value < 1e6


def _scaled(
    draft: Draft, size: ast.expr, constant: ast.expr, *, divides: bool, up: bool
) -> tuple[str, str]:
    stored, meant = Fraction(number(constant) or 1), Fraction(repr(number(constant)))
    if divides:
        stored, meant = 1 / stored, 1 / meant
    # `int(90 * 0.7)` is 62, so only some constants mean what they say.
    error = (stored - meant) / meant
    require(1 < meant.denominator <= 1000)
    if abs(error) >= _LOST_IN_ROUNDING:
        require((error < 0) == up)
        numbers.require_nonnegative(draft, size, Evidence.LIKELY)
    top = _whole(draft, size, PRODUCT)
    return top if meant.numerator == 1 else f"{top} * {meant.numerator}", str(meant.denominator)


def _whole(draft: Draft, node: ast.expr, binding: int) -> str:
    if isinstance(node, ast.Call) and draft.callee(node) == "float" and len(node.args) == 1:
        node = node.args[0]
    numbers.require_whole(draft, node, as_size=uses.serves_as_size(draft.syntax, with_int(draft)))
    return draft.code(node, binding)


def quotient_and_remainder(draft: Draft) -> str:
    call = draft.call
    require(draft.callee(call) == "divmod" and len(call.args) == 2 and not is_open_ended(call))
    require(all(map(is_pure, call.args)))
    top, bottom = draft.code(call.args[0], PRODUCT), draft.code(call.args[1], SIGN)
    pair = f"{top} // {bottom}, {top} % {bottom}"
    is_bare = isinstance(draft.syntax.parent(call), ast.Assign)
    draft.replace(call, pair if is_bare else f"({pair})")
    return "use `//` and `%`"


def symbolic_conversion(draft: Draft) -> str:
    """`torch.sym_int` and `torch.sym_float`, which a trace freezes as it does the builtins."""
    size, name = only_argument(draft, "int", "float"), draft.callee(draft.call)
    require(not draft.is_traced)
    require(draft.gives(size, Size))
    uses.require_symbolic_use(draft, draft.call)
    draft.not_for("script")
    if name == "float":
        draft.not_for("onnx")  # It cannot multiply integers by a symbolic float.
    elif _inexactly_scaled(draft, draft.syntax.definition(size)):
        draft.not_for("onnx")  # It multiplies in float32.
    numbers.show_number(draft, size)
    draft.replace(draft.call.func, f"{module_name(draft, 'torch')}.sym_{name}")
    return f"convert with `torch.sym_{name}`"


def traceable_logarithm(draft: Draft) -> str:
    call, name = draft.call, draft.callee(draft.call)
    require(re.fullmatch(r"(math|numpy)\.log(2|10)?", name) and not is_open_ended(call))
    require(not call.keywords and (len(call.args) == 1 or name == "math.log"))
    require(call.args)
    uses.require_symbolic_use(draft, call)
    size, *base = call.args
    require(all(draft.gives_nothing_but(each, Const | Plain) for each in base))
    draft.only_for("trace", cure="a helper for the logarithm")
    # A rounded logarithm counts levels, which a loop would freeze again.
    is_rounded = uses.is_rounded(draft.syntax, call)
    require(not is_rounded, "the logarithm is rounded, so it may count the rounds of a loop")
    if name.startswith("numpy."):
        require(draft.gives_nothing_but(size, Size))
        numpy_numbers.require_replaceable(draft, call, is_float=True)
        draft.assume(f"{draft.quote(size)} is positive")
    kind, module = name.rpartition(".")[2], module_name(draft, "math")
    function = helper(draft, f"_size_{kind}", _LOGARITHM % (module, kind, kind, module, kind))
    divisors = "".join(f" / {module}.log({draft.code(each)})" for each in base)
    draft.replace(call, f"{function}({draft.code(size)}){divisors}")
    draft.assume("the model is not scripted as well, and the result only scales floats")
    return "take the logarithm through a helper that keeps a traced size in the graph"


def traceable_rounding(draft: Draft) -> str:
    """The last resort, for a ratio or a root. Eager mode runs the same code as before."""
    value = only_argument(draft, *_ROUNDERS, "round", "math.sqrt", "numpy.sqrt")
    callee, whole = draft.callee(draft.call), with_int(draft)
    name, inner = callee.rpartition(".")[2], draft.code(value)
    require(draft.gives_nothing_but(value, Size | Const | Plain))
    require(whole is not draft.call or (name != "sqrt" and not callee.startswith("numpy.")))
    uses.require_symbolic_use(draft, whole)
    draft.only_for("trace", cure="a helper that rounds")
    if is_root := name == "sqrt":
        inner = f"{draft.code(value, ATOM)} ** 0.5"
    name = "int" if name in ("sqrt", "trunc") else name
    eager = name if name in ("int", "round") else f"{module_name(draft, 'math')}.{name}"
    template = _ROUNDED % (eager, "" if name == "int" else f".{name}()", eager)
    formula = draft.syntax.definition(value)
    scaled = None if is_root else _inexactly_scaled(draft, formula)
    rounder = helper(draft, f"_size_{name}", template, is_last=scaled is None)
    if scaled is None:
        draft.assume("float32, in which a trace computes it, rounds to the same number")
    else:
        draft.assume("the model is not scripted as well")
        wide = f"{helper(draft, '_size_float', _WIDENED)}({draft.code(scaled)})"
        if formula is value:
            inner = draft.syntax.text_with(start(value), end(value), {scaled: wide})
        else:
            draft.replace(scaled, wide)
    draft.replace(whole, f"{rounder}({inner})")
    return "round through a helper that keeps a traced size in the graph"


def _inexactly_scaled(draft: Draft, node: ast.expr) -> ast.expr | None:
    """The `n` of `n * 0.7`. For 90 that is just under 63 in Python, and 63 in float32."""
    if not isinstance(node, ast.BinOp):
        return None
    scales = isinstance(node.op, ast.Mult | ast.Div)
    for size, factor in ((node.left, node.right), (node.right, node.left)):
        if deeper := _inexactly_scaled(draft, size):
            return deeper
        is_size = draft.gives(size, Size)
        if scales and is_size and called_name(size) != "_size_float" and _is_inexact(draft, factor):
            return size
    return None


def _is_inexact(draft: Draft, node: ast.expr) -> bool:
    """Whether the file gives it a value that float32 cannot hold."""
    values = map(number, expressions_behind(draft.syntax, node))
    return any(isinstance(each, float) and each.as_integer_ratio()[1] > 2**24 for each in values)


def traceable_choice(draft: Draft) -> str:
    call, name = draft.call, draft.callee(draft.call)
    require(name in ("min", "max") and call.args and not call.keywords and not is_open_ended(call))
    uses.require_symbolic_use(draft, call)
    if len(call.args) == 1:
        pair = call.args[0]
        require(ast.unparse(pair).endswith("[-2:]") and draft.gives_nothing_but(pair, Sizes | Seq))
        arguments = [f"*{draft.code(pair, ATOM)}"]
    else:
        require(all(draft.gives_nothing_but(each, Size | Const | Plain) for each in call.args))
        first, *rest = map(draft.code, call.args)
        arguments = [f"{first}, {rest[0]}", *rest[1:]]
    draft.not_for("script")
    function = helper(draft, f"_size_{name}", _CHOSEN % ((name,) * 3))
    text = f"{function}({arguments[0]})"
    for each in arguments[1:]:
        text = f"{function}({text}, {each})"
    draft.replace(call, text)
    draft.assume("the model is not scripted as well")
    return f"take the {name}imum through a helper that keeps a traced size in the graph"

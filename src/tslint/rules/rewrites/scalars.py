"""A tensor's value that leaves the graph only to come back."""

import ast
import re

from tslint.analysis.library.vocabulary import TENSOR_METHODS
from tslint.analysis.values import Const, Plain, Size
from tslint.rules.ast_calls import called_name, is_open_ended
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts import numbers, ranks, uses
from tslint.rules.rewrites.facts.numbers import Evidence
from tslint.rules.rewrites.facts.tensor_kinds import (
    Kind,
    is_scalar,
    require_tensor,
    seen_tensors,
    show_kind,
)
from tslint.rules.rewrites.syntax_tree import is_store, number, same

_CUTS_OFF = re.compile(r"\w*(floor|ceil|trunc)\w*|long|u?int\d*|byte")
_GIVE_LONG = ("long", "argmax", "argmin", "count_nonzero")
_COUNTS = {
    **dict.fromkeys(("torch.tensor", "torch.as_tensor", "torch.LongTensor"), ""),
    "torch.FloatTensor": ".float()",
}
_TAKE_A_TENSOR = ("clamp", "clamp_min", "clamp_max", "masked_fill", "mul", "div", "add", "sub")


def _extraction(draft: Draft) -> tuple[ast.expr, ast.Call, str]:
    """The tensor, the whole of `int(t.item())` or the like, and its outermost conversion."""
    call = whole = draft.call
    match call:
        case ast.Call(func=ast.Attribute(value=tensor, attr="item"), args=[]):
            parent = draft.syntax.parent(call)
            if isinstance(parent, ast.Call) and draft.callee(parent) in ("int", "float"):
                whole = parent
            show_kind(draft, tensor, Kind.TENSOR)
        case ast.Call(args=[tensor], keywords=[]) if draft.callee(call) in ("int", "float"):
            require_tensor(draft, tensor)
            # What a helper returns may be a tensor only while it is traced, or only sometimes.
            value = draft.syntax.definition(tensor)
            is_plain = "is_tracing" not in draft.syntax.facts.identifiers
            is_sure = is_plain and all(each.sure for each in seen_tensors(draft, tensor))
            require(is_sure or called_name(value) in TENSOR_METHODS - {"size", "numel", "dim"})
        case _:
            raise Unsuitable
    if uses.is_view(tensor):  # A number is a copy.
        require(not isinstance(tensor, ast.Attribute))
        names = [node for node in ast.walk(tensor) if isinstance(node, ast.Name)]
        later = (n for name in names for n in uses.later_mentions(draft.syntax, name))
        changes = {uses.changes(draft, each) for each in later}
        require("yes" not in changes)
        is_kept = set(uses.uses(draft.syntax, whole)) != {whole} or isinstance(
            draft.syntax.parent(whole), ast.Tuple
        )
        is_exposed = "maybe" in changes or any(name.id == "self" for name in names)
        if is_kept and is_exposed:
            draft.assume(f"no other code changes {draft.quote(tensor)} in place")
    return tensor, whole, draft.callee(whole) or "item"


def tensor_as_size(draft: Draft) -> str:
    tensor, whole, conversion = _extraction(draft)
    syntax = draft.syntax
    reached = uses.final_uses(syntax, whole, uses.WHOLE_OPERATORS)
    require(
        reached and conversion != "float" and (conversion == "int" or not _is_truth(draft, tensor))
    )
    counts = [use for use in reached if uses.receiver_of(syntax, use) == ("arange", None)]
    indices = [use for use in reached if _indexes_a_tensor(draft, use)]
    seems_scalar = is_scalar(draft, tensor)
    # Of an input whose rank is not known, the conversion shows only that it has one element.
    seen = seen_tensors(draft, tensor)
    is_given = isinstance(tensor, ast.Name) and bool(syntax.parameter(tensor))
    may_be_scalar = is_given and all(each.shape.rank is None for each in seen)
    require(not indices or ((seems_scalar or may_be_scalar) and not _is_truth(draft, tensor)))
    # A bare `.item()` may be no size at all, which is for `tensor_as_number` to judge.
    reason = "{} is not known to take the number as a size or a tensor's index"
    for use in reached:
        is_taken = use in (*counts, *indices) or uses.is_taken_as_size(syntax, use)
        require(is_taken, reason if conversion == "int" else None, syntax.parent(use))
    draft.only_for("trace", cure="using the tensor as the size")
    is_only_a_bound = all(isinstance(syntax.parent(use), ast.Slice) for use in reached)
    if not is_only_a_bound and ranks.shown_rank(draft, tensor) != 0:
        require(seems_scalar or isinstance(tensor, ast.Subscript) or may_be_scalar)
        draft.assume(f"{draft.quote(tensor)} has no axes")
    # Where `.item()` alone served as a size, the tensor holds integers.
    is_whole = conversion == "int" or len(counts) < len(reached)
    require(is_whole or seems_scalar)
    # A narrow integer overflows in arithmetic, and as an index a `uint8` is a mask.
    is_computed = set(reached) != set(uses.final_uses(syntax, whole, ()))
    needs_long = conversion == "int" or is_computed or bool(indices)
    is_long = called_name(syntax.definition(tensor)) in _GIVE_LONG
    needs_long &= not is_long
    if counts and conversion != "int" and not is_long:
        claim = "holds integers" if needs_long else "needs no gradient"
        draft.assume(f"{draft.quote(tensor)} {claim}")
    for use in counts:
        # Beside a tensor, a fraction would be computed in float32.
        if conversion == "int" and numbers.whole(draft, use) is not Evidence.SHOWN:
            draft.assume(f"{draft.quote(use)} is always an `int`")
    draft.replace(whole, draft.code(tensor, ATOM) + ".long()" * needs_long)
    return "use the tensor itself as the size"


def _indexes_a_tensor(draft: Draft, use: ast.expr) -> bool:
    parent = draft.syntax.parent(use)
    if not isinstance(parent, ast.Subscript) or parent.slice is not use:
        return False
    # Beside another tensor or a list, an index that is a tensor could move an axis.
    parts = [n for n in getattr(use, "elts", [use]) if not isinstance(n, ast.Slice | ast.Constant)]
    return len(parts) == 1 and bool(seen_tensors(draft, parent.value))


def _is_truth(draft: Draft, tensor: ast.expr) -> bool:
    value = draft.syntax.definition(tensor)
    return called_name(value) in ("any", "all") or isinstance(value, ast.Compare)


def tensor_as_number(draft: Draft) -> str:
    tensor, whole, conversion = _extraction(draft)
    require(conversion != "int" and is_scalar(draft, tensor))
    require(not _is_truth(draft, tensor))
    _require_tensor_arithmetic(draft, whole)
    draft.not_for("script")
    # `x / (top / 127)` may come to 127 in one precision, and to just below it in another.
    steps = (draft.syntax.parent(use) for use in uses.uses(draft.syntax, whole))
    is_direct = all(isinstance(n, ast.expr) and seen_tensors(draft, n) for n in steps)
    require(is_direct or not any(map(_cuts_off, ast.walk(draft.function))))
    draft.assume("the tensor's own dtype is precise enough for what is computed from it")
    suffix = "" if called_name(tensor) == "detach" else ".detach()"
    draft.replace(whole, draft.code(tensor, ATOM) + suffix)
    return "keep the value as a tensor"


def tensor_as_items(draft: Draft) -> str:
    """`low, high = t.tolist()`, and `x[:, t.tolist()]`."""
    syntax, call = draft.syntax, draft.call
    if not isinstance(call.func, ast.Attribute) or call.func.attr != "tolist":
        raise Unsuitable
    tensor = call.func.value
    require(seen_tensors(draft, tensor) and not _is_truth(draft, tensor))
    draft.assume(f"{draft.quote(tensor)} has one axis, and nothing changes it in place")
    match syntax.parent(call):
        case ast.Assign([ast.Tuple(names)]) if all(isinstance(n, ast.Name) for n in names):
            named = (each for each in names if isinstance(each, ast.Name))
            reads = [read for each in named for read in uses.later_mentions(syntax, each)]
            if reads and all(uses.serves_as_size(syntax, each) for each in reads):
                draft.only_for("trace", "script", cure="using the tensor as the sizes")
                ending = ".long().unbind()"
            else:
                require(not any(map(_cuts_off, ast.walk(draft.function))))
                for each in reads:
                    _require_tensor_arithmetic(draft, each)
                draft.assume("its own dtype is precise enough for what is computed from it")
                ending = ".detach().unbind()"
        case _:
            reached = list(uses.uses(syntax, call))
            require(
                reached and all(_indexes_a_tensor(draft, _whole_index(draft, n)) for n in reached)
            )
            draft.assume("it holds int64")
            ending = ""
    draft.not_for("script")
    draft.replace(call, draft.code(tensor, ATOM) + ending)
    return "keep the values as tensors"


def _whole_index(draft: Draft, part: ast.expr) -> ast.expr:
    holder = draft.syntax.parent(part)
    return holder if isinstance(holder, ast.Tuple) else part


def counted(draft: Draft) -> str:
    """`torch.tensor(list(range(n)))`, in any of its spellings."""
    syntax, count = draft.syntax, draft.call
    require(draft.callee(count) == "range" and not is_open_ended(count))
    holder = syntax.parent(count)
    if isinstance(holder, ast.comprehension):
        listed = syntax.parent(holder)
        require(isinstance(listed, ast.ListComp) and same(listed.elt, holder.target))
        require(getattr(listed, "generators", None) == [holder] and not holder.ifs)
        holder = syntax.parent(listed)
    elif draft.callee(holder) == "list":
        holder = syntax.parent(holder)
    if not isinstance(holder, ast.Call) or len(holder.args) != 1:
        raise Unsuitable
    ending = required(_COUNTS.get(draft.callee(holder)))
    require({each.arg for each in holder.keywords} <= {"dtype", "device"})
    given = ", ".join([*map(syntax.text, count.args), *map(syntax.text, holder.keywords)])
    draft.replace(holder, f"{module_name(draft, 'torch')}.arange({given}){ending}")
    draft.assume(f"{draft.quote(count)} is never empty")
    return "count with `torch.arange`"


def _cuts_off(node: ast.AST) -> bool:
    name = node.attr if isinstance(node, ast.Attribute) else called_name(node)
    return isinstance(node, ast.FloorDiv) or bool(_CUTS_OFF.fullmatch(name))


def _require_tensor_arithmetic(draft: Draft, node: ast.expr, depth: int = 6) -> None:
    """Each use must end as an operand beside a tensor."""
    found = list(uses.uses(draft.syntax, node))
    require(found and depth)
    for use in found:
        require(not is_store(use))
        match draft.syntax.parent(use):
            case (
                ast.BinOp(left=left, right=right)
                | ast.Compare(left=left, comparators=[right]) as step
            ):
                if not seen_tensors(draft, right if use is left else left):
                    require(isinstance(step, ast.BinOp) and not isinstance(step.op, ast.Pow))
                    _require_tensor_arithmetic(draft, step, depth - 1)
            case ast.UnaryOp(op=ast.USub()) as step:
                _require_tensor_arithmetic(draft, step, depth - 1)
            case ast.Call() as step if draft.callee(step) in ("min", "max"):
                require(len(step.args) == 2 and any(number(n) is not None for n in step.args))
                _require_tensor_arithmetic(draft, step, depth - 1)
            case step:
                is_taken = uses.receiver_of(draft.syntax, use)[0] in _TAKE_A_TENSOR
                require(is_taken, "{} may act differently on a tensor than on a number", step)


def tensor_extreme(draft: Draft) -> str:
    call, name = draft.call, draft.callee(draft.call)
    require(name in ("min", "max") and len(call.args) == 2 and not call.keywords)
    first, second = sorted(call.args, key=lambda each: not seen_tensors(draft, each))
    is_pair = all(seen_tensors(draft, each) for each in call.args)
    require(is_scalar(draft, first) or is_pair)
    if is_pair:
        # Python has compared them, so each has one element.
        for each in (side for side in call.args if not is_scalar(draft, side)):
            require(all(not tensor.shape.rank for tensor in seen_tensors(draft, each)))
            draft.assume(f"{draft.quote(each)} has no axes")
        # It is a tensor before and after, but no longer one of those two.
        require(uses.changes(draft, call) != "yes")
        torch = module_name(draft, "torch")
        draft.replace(call, f"{torch}.{name}imum({draft.code(first)}, {draft.code(second)})")
        draft.assume("they share a dtype")
    else:
        _require_tensor_arithmetic(draft, call)
        require(draft.gives_nothing_but(second, Const | Plain))
        bound = "min" if name == "max" else "max"
        draft.replace(call, f"{draft.code(first, ATOM)}.clamp({bound}={draft.code(second)})")
    draft.assume("the two are never equal or NaN")
    return "compare within the graph"


def stacked(draft: Draft) -> str:
    """`torch.tensor([a, b])` of tensors or of sizes."""
    call, callee = draft.call, draft.callee(draft.call)
    require(len(call.args) == 1 and not is_open_ended(call))
    options = {each.arg: draft.code(each.value) for each in call.keywords}
    require(set(options) <= {"dtype", "device"})
    torch, ending = module_name(draft, "torch"), ""
    if isinstance(call.func, ast.Attribute) and call.func.attr == "new_tensor":
        require(not options)
        show_kind(draft, call.func.value, Kind.DENSE)
        ending = f".type_as({draft.code(call.func.value)})"
    elif callee in ("torch.Tensor", "torch.FloatTensor", "torch.LongTensor"):
        require(callee != "torch.Tensor" or not draft.syntax.facts.sets_torch_defaults)
        ending = ".long()" if "Long" in callee else ".float()"
    else:
        require(callee in ("torch.tensor", "torch.as_tensor"))
    if options:
        ending = f".to({', '.join(options[key] for key in ('device', 'dtype') if key in options)})"
    data = call.args[0]
    items = data.elts if isinstance(data, ast.List | ast.Tuple) else []
    if items and all(is_scalar(draft, each) for each in items):
        draft.assume("the values share a dtype, and the result belongs on their device")
        draft.replace(call, f"{torch}.stack({draft.code(data)}).detach(){ending}")
        return "join the values with `torch.stack`"
    if not numbers.is_shape(draft.syntax, data):
        seen = [value for each in items for value in draft.values(each)]
        require(seen and all(isinstance(value, Size | Const | Plain) for value in seen))
        are_whole = all(numbers.whole(draft, each) is Evidence.SHOWN for each in items)
        if not are_whole and ending != ".float()":
            draft.assume("the values are whole, or float32 is precise enough for them")
        elif not all(numbers.is_number(draft, each) for each in items):
            draft.assume("the values are Python numbers")
    else:
        require(callee in ("torch.tensor", "torch.as_tensor") or ending.startswith(".type_as"))
        if not ranks.has_axes(draft, data):
            draft.assume(f"{draft.quote(data)} is never empty")
    draft.not_for("script")
    values = draft.code(data)
    draft.replace(call, f"{torch}.stack([{torch}.tensor(n) for n in {values}]){ending}")
    return "stack the sizes, each as a tensor of its own"

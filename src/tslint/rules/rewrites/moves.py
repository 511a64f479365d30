"""Moves to a device, made to follow a tensor in a way that a trace does not record."""

import ast
import re

from tslint.analysis.library.vocabulary import FACTORIES
from tslint.analysis.values import Device, External, string
from tslint.rules.ast_calls import argument, called_name, is_open_ended
from tslint.rules.rewrites.additions import helper
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, enclosed, require, required
from tslint.rules.rewrites.facts import device_owners
from tslint.rules.rewrites.facts.tensor_kinds import (
    Kind,
    kind_of,
    require_tensor,
    seen_tensors,
    show_kind,
)
from tslint.rules.rewrites.size_branches import unguard
from tslint.rules.rewrites.syntax_tree import Located, Syntax, end, is_pure, same, start

CASTS = {
    "Float": "float",
    "Double": "double",
    "Half": "half",
    "Long": "long",
    "Int": "int",
    "Byte": "byte",
    "Bool": "bool",
}
_MOVE_LIKE = '''@{torch}.jit.script_if_tracing
def {name}(tensor: {torch}.Tensor, other: {torch}.Tensor) -> {torch}.Tensor:
    """`tensor.to(other.device)`, scripted so that a trace does not record the device."""
    return tensor.to(other.device)
'''


def moved_like(draft: Draft, tensor: str, other: str) -> str:
    return f"{helper(draft, '_move_like', _MOVE_LIKE)}({tensor}, {other})"


def dtype_owner(draft: Draft, dtype: ast.expr | None) -> str | None:
    """`x` for `x.dtype`."""
    value = dtype and draft.syntax.definition(dtype)
    if dtype and isinstance(value, ast.Attribute) and value.attr == "dtype":
        return draft.code(value.value, ATOM) if draft.syntax.is_current(value, dtype) else None
    return None


def destination(draft: Draft, call: ast.Call) -> tuple[ast.expr, ast.expr | None, ast.expr | None]:
    """The tensor, device and dtype of `t.to(...)` or `t.cuda()`."""
    if not isinstance(call.func, ast.Attribute) or call.func.attr not in ("to", "cuda"):
        raise Unsuitable
    require(not is_open_ended(call) and len(call.args) <= 2)
    options = {each.arg for each in call.keywords}
    require(options <= {"device", "dtype", "non_blocking"})
    if "non_blocking" in options:
        draft.assume("the copy may block")
    if call.func.attr == "cuda":
        return call.func.value, None, None
    return call.func.value, required(argument(call, 0, "device")), argument(call, 1, "dtype")


def tensor_on(
    draft: Draft, device: ast.expr | None, wanted: Kind = Kind.ARRAY, *, only_weights: bool = False
) -> str:
    """The tensor that this device is read from; failing that, one to follow in its place."""
    if device and (owner := device_owners.device_owner(draft, device, wanted)):
        return owner
    seen = draft.values(device) if device else ()
    kinds = {each.kind if isinstance(each, Device) else string(each) for each in seen}
    require("cpu" not in kinds and len(draft.syntax.facts.cuda_indices) < 2)
    return device_owners.tensor_to_follow(draft, only_weights=only_weights)


def plain_follow(draft: Draft) -> str:
    """`device=x.device`, which is all that it takes where no trace records it."""
    call = draft.call
    require(draft.captures.isdisjoint({"trace", "script"}) and not is_open_ended(call))
    home, _, name = draft.callee(call).rpartition(".")
    named = next((each for each in call.keywords if each.arg == "device"), None)
    if home == "torch" and (name in FACTORIES or named):
        other = device_owners.tensor_to_follow(draft)
        head, drop = draft.code(call.func), [named] if named else []
        draft.replace(call, draft.call_text(call, head, drop=drop, add=[f"device={other}.device"]))
        return f"make it on the device of `{other}`"
    tensor, device, dtype = destination(draft, call)
    require_tensor(draft, tensor)
    is_input = any(each.live and not each.on_cpu_since for each in seen_tensors(draft, tensor))
    other = tensor_on(draft, device, only_weights=is_input)
    require(other != draft.code(tensor))
    cast = f", {draft.code(dtype)}" if dtype else ""
    draft.replace(call, f"{draft.code(tensor, ATOM)}.to({other}.device{cast})")
    return f"move it to the device of `{other}`"


def type_as(draft: Draft) -> str:
    match draft.call:
        case ast.Call(ast.Attribute(tensor, "to"), [other], []) if seen_tensors(draft, other):
            require_tensor(draft, other, Kind.DENSE)
        case ast.Call(ast.Attribute(tensor, "type"), [ast.Call(ast.Attribute(other, "type"), [])]):
            while isinstance(other, ast.Attribute) and other.attr == "data":
                other = other.value
            show_kind(draft, other, Kind.DENSE)
        case _:
            raise Unsuitable
    require_tensor(draft, tensor, Kind.DENSE)  # `type_as` refuses to change a layout.
    draft.replace(draft.call, f"{draft.code(tensor, ATOM)}.type_as({draft.code(other)})")
    return "use `type_as`"


def move_like(draft: Draft) -> str:
    tensor, device, dtype = destination(draft, draft.call)
    seen = seen_tensors(draft, tensor)
    require_tensor(draft, tensor)
    # Where one input must be moved, the others may be in the wrong place too.
    is_input = any(each.live and not each.on_cpu_since for each in seen)
    other = tensor_on(draft, device, only_weights=is_input)
    require(other != draft.code(tensor))
    are_dense = kind_of(draft, tensor) is Kind.DENSE and device_owners.has_dense_owner(
        draft, device
    )
    moved = _with_copies_to_cpu(draft, tensor, other)
    if dtype_owner(draft, dtype) == other and are_dense:
        draft.drop_read(required(dtype))
        draft.replace(draft.call, f"{enclosed(moved, ATOM)}.type_as({other})")
        return "use `type_as`"
    cast = f".to({draft.code(dtype)})" if dtype else ""
    draft.replace(draft.call, moved_like(draft, enclosed(moved, 0), other) + cast)
    return f"follow `{other}` through a scripted helper"


def _with_copies_to_cpu(draft: Draft, tensor: ast.expr, other: str) -> str:
    """The text of `tensor`, once every `other.cpu()` up to its end makes a copy.

    On a CPU, `x.cpu()` returns `x` itself, so the trace then takes `x` for the moved tensor.
    """
    within: dict[Located, str] = {}
    for call in draft.syntax.nodes(draft.syntax.scope_of(tensor))[ast.Call]:
        match call:
            case ast.Call(ast.Attribute(source, "cpu"), [], []) if draft.code(source) == other:
                if end(call) > end(tensor):
                    continue
                copy = f'{draft.code(source, ATOM)}.to("cpu", copy=True)'
                draft.assume(f"`{other}.cpu()` may be a copy")
                if start(call) < start(tensor):
                    draft.replace(call, copy)
                else:
                    within[call] = copy
    return draft.syntax.text_with(start(tensor), end(tensor), within)


def conditional_move(draft: Draft) -> str:
    """`if x.is_cuda: t = t.cuda()`, of which a trace keeps one side."""
    call, syntax = draft.call, draft.syntax
    statement = syntax.statement_of(call)
    match syntax.parent(statement), statement:
        case ast.If(test, [_], []) as guard, ast.Assign([target], value) if value is call:
            require(called_name(call) == "cuda" and syntax.text(guard).startswith("if"))
        case _:
            raise Unsuitable
    tensor = destination(draft, call)[0]
    seen = seen_tensors(draft, tensor)
    require(same(tensor, target) and seen and all(each.on_cpu_since for each in seen))
    if isinstance(test, ast.Attribute) and test.attr == "is_cuda":
        require_tensor(draft, test.value)
        other = draft.code(test.value)
        draft.assume(f"it belongs on the device of `{other}`")
    else:
        require(
            re.search(r"(?i)cuda|gpu", ast.unparse(test)) and is_pure(getattr(test, "func", test))
        )
        other = device_owners.tensor_to_follow(draft)
    unguard(draft, guard, (call, moved_like(draft, draft.code(tensor), other)))
    return f"follow `{other}` through a scripted helper, on any device"


def legacy_cast(draft: Draft) -> str:
    match draft.call:
        case ast.Call(func=ast.Attribute(value=tensor, attr="type"), args=[kind], keywords=[]):
            names = {v.name if isinstance(v, External) else string(v) for v in draft.values(kind)}
            require(len(names) == 1)
            found = required(re.fullmatch(r"torch\.(cuda\.)?(\w+)Tensor", names.pop() or ""))
            method, seen = required(CASTS.get(found[2])), seen_tensors(draft, tensor)
            require(seen)
            text = draft.code(tensor, ATOM)
            if found[1] and any(each.on_cpu_since for each in seen):
                text = moved_like(draft, text, device_owners.tensor_to_follow(draft))
            else:
                draft.assume("the tensor is on the right device already")
            draft.replace(draft.call, f"{text}.{method}()")
            return f"change only the dtype, with `.{method}()`"
    raise Unsuitable


def needless_device(draft: Draft) -> str:
    """`zeros_like(x, device=x.device)` and `x.new_zeros(n, device=x.device)`."""
    call = draft.call
    device = required(next((each for each in call.keywords if each.arg == "device"), None))
    if draft.callee(call).endswith("_like"):
        source = required(argument(call, 0, "input"))
    elif isinstance(call.func, ast.Attribute) and re.fullmatch("new_(?!tensor).*", call.func.attr):
        source = call.func.value
    else:
        raise Unsuitable
    value = draft.syntax.definition(device.value)
    is_own = (
        isinstance(value, ast.Attribute) and value.attr == "device" and same(value.value, source)
    )
    if not is_own or not is_pure(source) or not draft.syntax.is_current(value, call):
        require(not any(each.on_cpu_since for each in seen_tensors(draft, source)))
        require("cpu" not in ast.unparse(value))
        draft.assume(f"{draft.quote(source)} is on that device")
    if isinstance(value, ast.Attribute):
        draft.drop_read(device.value)
    draft.replace(call, draft.call_text(call, draft.code(call.func), drop=[device]))
    return "drop `device=`"


def needless_move(draft: Draft) -> str:
    """`.cpu()` on what is returned, or a move of what `zeros_like` made."""
    call = draft.call
    match call:
        case ast.Call(func=ast.Attribute(value=tensor, attr="cpu"), args=[]):
            require(_is_output(draft.syntax, call))
            draft.assume("the caller moves the result")
        case ast.Call(func=ast.Attribute(value=tensor)) if draft.callee(tensor).endswith("_like"):
            require(destination(draft, call)[2] is None and "cpu" not in ast.unparse(call))
            require(not any(each.on_cpu_since for each in seen_tensors(draft, tensor)))
            draft.assume("the tensor is on that device already")
        case _:
            raise Unsuitable
    draft.replace(call, draft.code(tensor))
    return "drop the move"


def _is_output(syntax: Syntax, node: ast.AST, depth: int = 2) -> bool:
    """Whether `forward` returns it as it is, perhaps from a method that it calls."""
    holder = next(each for each in syntax.ancestors(node) if not isinstance(each, ast.Tuple))
    function = syntax.function_of(node)
    if not isinstance(holder, ast.Return) or function is None:
        return False
    if function.name == "forward":
        return True
    calls = [syntax.parent(each) for each in syntax.mentions(syntax.tree, f".{function.name}")]
    return bool(depth and calls) and all(_is_output(syntax, each, depth - 1) for each in calls)

"""New tensors, made beside one that is already in the right place, with their dtype kept."""

import ast
import re
from dataclasses import dataclass

from tslint.analysis.library.vocabulary import FACTORIES
from tslint.rules.ast_calls import argument, called_name
from tslint.rules.rewrites import moves
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts import device_owners, numbers, uses
from tslint.rules.rewrites.facts.numbers import Evidence
from tslint.rules.rewrites.facts.origins import expressions_behind
from tslint.rules.rewrites.facts.tensor_kinds import (
    Kind,
    kind_of,
    seen_tensors,
)
from tslint.rules.rewrites.size_arguments import require_sizes
from tslint.rules.rewrites.syntax_tree import Located, number

_FILLS = {"rand": ".uniform_()", "randn": ".normal_()"}
_DTYPES = {"Float": "float32", "Double": "float64", "Half": "float16", "Byte": "uint8"}
_LITERAL = (
    ast.List,
    ast.Tuple,
    ast.Constant,
    ast.UnaryOp,
    ast.BinOp,
    ast.operator,
    ast.unaryop,
    ast.Load,
)


@dataclass
class FactoryCall:
    """A call to a factory, with the move that may follow it."""

    call: ast.Call
    whole: ast.Call
    name: str
    device: ast.expr | None
    dtype: ast.expr | None
    placing: list[Located]
    """The arguments that give the device and the dtype."""
    others: set[str]
    """The other keywords."""


def factory_call(draft: Draft) -> FactoryCall:
    whole = call = draft.call
    device = None
    if not draft.callee(call):
        source, device, cast = moves.destination(draft, call)
        if cast or not isinstance(source, ast.Call):
            raise Unsuitable
        call = source
    home, _, name = draft.callee(call).rpartition(".")
    require(home in ("torch", "torch.cuda") and (name in FACTORIES or name.endswith("Tensor")))
    # Without a dtype, these make the default one, which is taken to be float32.
    require(not draft.syntax.facts.sets_torch_defaults)
    require(getattr(draft.syntax.parent(whole), "attr", "") != "dtype")
    options: dict[str, ast.expr] = {}
    placing: list[Located] = []
    for keyword in call.keywords:
        own = {keyword.arg: keyword.value} if keyword.arg else _spread(draft, keyword.value)
        options |= own
        if set(own) <= {"device", "dtype"}:
            placing.append(keyword)
    others = set(options) - {"device", "dtype"}
    require(whole is call or "device" not in options)
    return FactoryCall(
        call, whole, name, device or options.get("device"), options.get("dtype"), placing, others
    )


def _spread(draft: Draft, name: ast.expr) -> dict[str, ast.expr]:
    """What `**like` passes, where `like = {"device": ..., "dtype": ...}`."""
    syntax = draft.syntax
    table = syntax.definition(name)
    require(isinstance(name, ast.Name) and syntax.is_current(table, name))
    reads = syntax.reads(name) if isinstance(name, ast.Name) else []
    require(all(isinstance(syntax.parent(read), ast.keyword) for read in reads))
    match table:
        case ast.Dict(keys=keys, values=values):
            options = {str(getattr(k, "value", k)): v for k, v in zip(keys, values, strict=True)}
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
            options = {str(each.arg): each.value for each in keywords}
        case _:
            raise Unsuitable
    require(set(options) <= {"device", "dtype"})
    draft.drop_read(name)
    return options


def new_from_tensor(draft: Draft) -> str:
    made = factory_call(draft)
    require(made.name in ("zeros", "ones", "empty", "full", *_FILLS))
    require(made.others <= {"size", "fill_value", "requires_grad"})
    other = moves.tensor_on(draft, made.device, Kind.TENSOR)
    if made.name in _FILLS:
        require("requires_grad" not in made.others)
        if made.whole is not made.call or not made.device:
            draft.assume("the numbers may come from that device's generator")
    head = f"{other}.new_{'empty' if made.name in _FILLS else made.name}"
    dtype = _dtype(draft, made, other)
    options = [*([f"dtype={dtype}"] if dtype else []), *_layout(draft, made)]
    text = draft.call_text(made.call, head, drop=made.placing, add=options)
    draft.replace(made.whole, text + _FILLS.get(made.name, ""))
    return f"make it with `{head}`"


def _layout(draft: Draft, made: FactoryCall) -> list[str]:
    """What a sparse tensor makes is sparse too."""
    is_dense = device_owners.has_dense_owner(draft, made.device)
    return [] if is_dense else [f"layout={module_name(draft, 'torch')}.strided"]


def _dtype(draft: Draft, made: FactoryCall, other: str) -> str | None:
    """None where it is that of `other`."""
    if made.dtype is None:
        return f"{module_name(draft, 'torch')}.{_default_dtype(draft, made)}"
    if moves.dtype_owner(draft, made.dtype) == other:
        draft.drop_read(made.dtype)
        return None
    # `dtype=None` means float32 to a factory, and "the same" to `new_zeros`.
    value = draft.syntax.definition(made.dtype)
    is_named = draft.syntax.facts.full_name(value).startswith("torch.")
    match value:
        case ast.Attribute(owner, "dtype") if seen_tensors(draft, owner):
            is_named = kind_of(draft, owner) >= Kind.TENSOR or not draft.syntax.facts.members & {
                "dtype"
            }
    if not is_named:
        require(
            all(ast.unparse(each) != "None" for each in expressions_behind(draft.syntax, value))
        )
        draft.assume(f"{draft.quote(made.dtype)} is never `None`")
    return draft.code(made.dtype)


def _default_dtype(draft: Draft, made: FactoryCall) -> str:
    if made.name != "full":
        return "float32"
    fill = draft.syntax.definition(required(argument(made.call, 1, "fill_value")))
    text, unsigned = ast.unparse(fill), getattr(fill, "operand", fill)
    name = draft.syntax.facts.full_name(getattr(unsigned, "func", unsigned))
    is_float = re.fullmatch(r"float|(math|numpy|torch)\.(inf|nan|pi)", name)
    if isinstance(number(fill), float) or (is_float and not text.startswith("not ")):
        return "float32"
    require(number(fill) is not None or text in ("True", "False"))
    return "long" if number(fill) is not None else "bool"


def legacy_new_from_tensor(draft: Draft) -> str:
    """`torch.FloatTensor(n, m)`, which leaves its memory as it finds it."""
    made = factory_call(draft)
    kind = required(re.fullmatch(r"(Float|Double|Half|Long|Int|Byte|Bool|)Tensor", made.name))[1]
    require(made.call.args and not made.call.keywords)
    require_sizes(draft, made.call.args)
    other = moves.tensor_on(draft, made.device, Kind.TENSOR)
    dtype = f"dtype={module_name(draft, 'torch')}.{_DTYPES.get(kind or 'Float', kind.lower())}"
    draft.replace(
        made.whole,
        draft.call_text(made.call, f"{other}.new_empty", add=[dtype, *_layout(draft, made)]),
    )
    return f"make it with `{other}.new_empty`"


def made_then_moved(draft: Draft) -> str:
    """For what has no `new_*` form, such as `arange`."""
    made, syntax = factory_call(draft), draft.syntax
    require(not made.others & {"requires_grad", "out", "generator", "pin_memory"})
    is_copied_anyway = made.whole is not made.call or "ensor" in made.name
    require("rand" not in made.name or made.whole is not made.call or not made.device)
    given = [*made.call.args, *(n.value for n in made.call.keywords if n not in made.placing)]
    require("ensor" not in made.name or not any(seen_tensors(draft, each) for each in given))
    require(not draft.callee(made.call).startswith("torch.cuda."))
    # A trace would repeat the change on its one copy of the constant.
    require("ensor" not in made.name or uses.changes(draft, made.whole) != "yes")
    if not is_copied_anyway:
        draft.assume("making it on the CPU costs little")
    is_range = made.name == "arange"
    is_index = is_range and all(_is_index(draft, use) for use in uses.uses(syntax, made.call))
    if made.device and is_index:
        device_owners.device_owner(draft, made.device)
        draft.replace(made.call, _on_cpu(draft, made, keep_dtype=True))
        return "drop `device=`, as an index may stay on the CPU"
    other, whole = moves.tensor_on(draft, made.device), made.whole
    counts = all(numbers.whole(draft, each) is Evidence.SHOWN for each in given)
    is_dense = device_owners.has_dense_owner(draft, made.device)
    if is_range and counts and is_dense and moves.dtype_owner(draft, made.dtype) == other:
        draft.drop_read(required(made.dtype))
        draft.replace(whole, f"{_on_cpu(draft, made, keep_dtype=False)}.type_as({other})")
        return f"make it on the CPU, and follow `{other}` with `type_as`"
    text = _on_cpu(draft, made, keep_dtype=True)
    if not made.device and (stack := _stack_around(draft, made.call)):
        whole, text = stack, draft.code(stack)
    draft.replace(whole, moves.moved_like(draft, text, other))
    return f"follow `{other}` through a scripted helper"


def literal_like(draft: Draft) -> str:
    """`x.new_tensor([0.4, 0.5])`."""
    match draft.call:
        case ast.Call(ast.Attribute(other, "new_tensor"), [data], []):
            require_constant(draft, draft.call, data)
        case _:
            raise Unsuitable
    made = f"{module_name(draft, 'torch')}.tensor({draft.code(data)})"
    draft.replace(draft.call, f"{made}.type_as({draft.code(other)})")
    draft.assume("float32 holds its numbers precisely enough")
    return f"make it on the CPU, and follow `{draft.code(other, ATOM)}` with `type_as`"


def require_constant(draft: Draft, tensor: ast.expr, data: ast.expr) -> None:
    """The tensor must be made of literal numbers, and never be changed."""
    require(any(isinstance(node, ast.List | ast.Tuple) for node in ast.walk(data)))
    require(all(isinstance(node, _LITERAL) for node in ast.walk(data)))
    require(uses.changes(draft, tensor) == "no")


def _stack_around(draft: Draft, call: ast.Call) -> ast.Call | None:
    """In `torch.stack([torch.tensor(n) for n in sizes])`, one move serves them all."""
    holder = draft.syntax.parent(call)
    stack = draft.syntax.parent(holder)
    is_stacked = isinstance(holder, ast.ListComp) and called_name(stack) == "stack"
    return stack if is_stacked and isinstance(stack, ast.Call) else None


def _is_index(draft: Draft, use: ast.expr) -> bool:
    parent = draft.syntax.parent(use)
    if isinstance(parent, ast.Tuple):
        use, parent = parent, draft.syntax.parent(parent)
    return isinstance(parent, ast.Subscript) and parent.slice is use


def _on_cpu(draft: Draft, made: FactoryCall, *, keep_dtype: bool) -> str:
    dtype = [f"dtype={draft.code(made.dtype)}"] if made.dtype and keep_dtype else []
    return draft.call_text(made.call, draft.code(made.call.func), drop=made.placing, add=dtype)

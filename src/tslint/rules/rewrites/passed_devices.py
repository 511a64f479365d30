"""A device that reaches a factory through a parameter or a branch, far from its tensor."""

import ast

from tslint.rules.ast_calls import argument, called_name, given_to, is_open_ended
from tslint.rules.file_facts import has_identifier
from tslint.rules.rewrites import factories, moves
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.choices import either
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts import callers
from tslint.rules.rewrites.facts.reaching import reaching
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import Syntax, end, is_pure, start


def made_on_cpu_for_callers(draft: Draft) -> str:
    """A function with no tensor to follow is given the CPU, and its callers move the result."""
    syntax, function = draft.syntax, draft.function
    device = required(factories.factory_call(draft).device)
    parameter = required(syntax.parameter(device) if isinstance(device, ast.Name) else None)
    results = list(callers.results(function))
    require(results and all(seen_tensors(draft, each) for each in results))
    for each in (*function.args.args, *function.args.kwonlyargs):
        require(not any(seen_tensors(draft, n) for n in syntax.mentions(function, each.arg)))
    require(not syntax.mentions(function, "self") and not has_identifier(function, "rand"))
    ordered = callers.positional(function)
    position = ordered.index(parameter) if parameter in ordered else None
    calls = [n for n in syntax.nodes(syntax.tree)[ast.Call] if called_name(n) == function.name]
    moved = 0
    for call in calls:
        passed = argument(call, position, parameter.arg)
        if passed and _owner(syntax, passed):
            _make_on_cpu(draft, call, passed)
            moved += 1
    require(moved)
    return f"have `{function.name}` work on the CPU, and move its result"


def call_on_cpu(draft: Draft) -> str:
    """The same for one call of a function that is out of sight."""
    call = draft.call
    require(not draft.callee(call).startswith("torch.") and called_name(call) != "to")
    device = _passed_device(draft)
    require(not call.args or call.args[0] is device or not seen_tensors(draft, call.args[0]))
    _make_on_cpu(draft, call, device)
    return f"have `{called_name(call)}` work on the CPU, and move its result"


def wrapped_move(draft: Draft) -> str:
    """`put(t, x.device, x.dtype)`, where `put` stands for `t.to`."""
    call, device = draft.call, _passed_device(draft)
    require(isinstance(call.func, ast.Name) and call.args and call.args[0] is not device)
    require(seen_tensors(draft, call.args[0]))
    rest = [n for n in given_to(call)[1:] if n is not device]
    require(len(rest) <= 1 and all("dtype" in ast.unparse(each) for each in rest))
    text = moves.moved_like(draft, draft.code(call.args[0]), required(_owner(draft.syntax, device)))
    draft.replace(call, text + "".join(f".to({draft.code(each)})" for each in rest))
    draft.assume(f"`{called_name(call)}` only moves and casts, and the copy may block")
    return "follow the tensor through a scripted helper"


def _passed_device(draft: Draft) -> ast.expr:
    call = draft.call
    found = [each for each in given_to(call) if _owner(draft.syntax, each)]
    require(len(found) == 1 and not is_open_ended(call))
    return found[0]


def _owner(syntax: Syntax, device: ast.expr) -> str | None:
    match syntax.definition(device):
        case ast.Attribute(ast.Name(name), "device") as read if name != "self":
            return name if syntax.is_current(read, device) else None
    return None


def _make_on_cpu(draft: Draft, call: ast.Call, device: ast.expr) -> None:
    syntax, cpu = draft.syntax, f'{module_name(draft, "torch")}.device("cpu")'
    text = syntax.text_with(start(call), end(call), {device: cpu})
    draft.replace(call, moves.moved_like(draft, text, required(_owner(syntax, device))))
    draft.assume("making it on the CPU costs little, and gives the same values")


def device_from_a_branch(draft: Draft) -> str:
    """After `if x is not None: device = x.device`, that side can make its tensor from `x`."""
    syntax, made = draft.syntax, factories.factory_call(draft)
    require(made.name in ("zeros", "ones", "empty") and made.whole is made.call and not made.others)
    if not isinstance(made.device, ast.Name):
        raise Unsuitable
    for store in reaching(syntax, made.device):
        value = syntax.assigned(store) if isinstance(store, ast.Name) else None
        match value, value and syntax.parent(syntax.statement_of(value)):
            case ast.Attribute(ast.Name() as owner, "device"), ast.If(test, body) as branch:
                if syntax.statement_of(owner) in body and syntax.dominates(branch, made.call):
                    break
    else:
        raise Unsuitable
    later = (each for each in syntax.stores(made.device) if start(each) > start(store))
    require(all(start(each) > end(body[-1]) and end(each) <= end(branch) for each in later))
    require(is_pure(test) and syntax.is_current(test, made.call))
    require(syntax.is_current(owner, made.call) and seen_tensors(draft, owner))
    dtype = draft.code(made.dtype) if made.dtype else f"{module_name(draft, 'torch')}.float32"
    head = f"{draft.code(owner, ATOM)}.new_{made.name}"
    follows = draft.call_text(made.call, head, drop=made.placing, add=[f"dtype={dtype}"])
    either(draft, made.call, draft.code(test), follows)
    draft.assume(f"`{owner.id}` is dense, and the dtype is not `None` beside it")
    return f"make it with `{head}` where the device is that of `{owner.id}`"

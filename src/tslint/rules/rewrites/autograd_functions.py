"""A Python `autograd.Function`, which a trace can save only as the operators of its `forward`."""

import ast
import builtins

from tslint.rules.ast_calls import called_name, is_open_ended
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import helper, module_name
from tslint.rules.rewrites.choices import either
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.syntax_tree import Syntax

_APPLY = '''def {name}(function, *args):
    """`function.apply(*args)`, but a trace records the operators of its `forward`."""
    if {torch}.jit.is_tracing():
        return function.forward({torch}.autograd.function.FunctionCtx(), *args)
    return function.apply(*args)
'''
_OF_A_BARE_CONTEXT = ("save_for_backward", "mark_non_differentiable", "set_materialize_grads")
_OF_CHECKPOINT = ("use_reentrant", "preserve_rng_state")


def traced_forward(draft: Draft) -> str:
    call, syntax = draft.call, draft.syntax
    match call:
        case ast.Call(ast.Attribute(ast.Name(name), "apply"), [_, *_], []):
            owner = required(syntax.class_named(name))
        case _:
            raise Unsuitable
    methods = {each.name: each for each in owner.body if isinstance(each, ast.FunctionDef)}
    # An ONNX export would pass over `symbolic`, and `setup_context` means that there is no `ctx`.
    require(methods.keys().isdisjoint(("symbolic", "setup_context")))
    forward = required(methods.get("forward"))
    require([ast.unparse(each) for each in forward.decorator_list] == ["staticmethod"])
    _require_torch_alone(syntax, forward)
    draft.not_for("script")
    arguments = ", ".join([name, *map(draft.code, call.args)])
    draft.replace(call, f"{helper(draft, '_apply_traceably', _APPLY)}({arguments})")
    draft.assume("nobody takes gradients of the traced model")
    return f"trace the operators of `{name}.forward`"


def _require_torch_alone(syntax: Syntax, forward: ast.FunctionDef) -> None:
    """What an extension computes is lost to a trace, with no error."""
    require(forward.args.args)
    context = forward.args.args[0].arg
    for node in nodes_in(forward.body, ast.AST):
        match node:
            case ast.Attribute(ast.Name(owner), name, ast.Load()) if owner == context:
                is_own = any(n is not node for n in syntax.mentions(forward, f".{name}"))
                require(name in _OF_A_BARE_CONTEXT or (is_own and name != "needs_input_grad"))
            case ast.Attribute(attr="numpy" | "data" | "data_ptr" | "ops"):
                raise Unsuitable
            case ast.Name(name, ast.Load()) if not syntax.is_local(node):
                home = syntax.facts.full_name(node).partition(".")[0]
                is_known = home in ("torch", "math") or hasattr(builtins, name)
                require(is_known, "its `forward` uses {}, which a trace may not record", node)
    require(not any(called_name(node) == "apply" for node in ast.walk(forward)))


def plain_call(draft: Draft) -> str:
    """`use_reentrant=False` would trace too, but it changes which weights get a gradient."""
    call = draft.call
    require(draft.callee(call) == "torch.utils.checkpoint.checkpoint" and call.args)
    require(not is_open_ended(call) and all(each.arg in _OF_CHECKPOINT for each in call.keywords))
    draft.not_for("script")
    function, *arguments = call.args
    direct = f"{draft.code(function, ATOM)}({', '.join(map(draft.code, arguments))})"
    tracing = f"{module_name(draft, 'torch')}.jit.is_tracing()"
    either(draft, call, tracing, direct)
    draft.assume("the traced model need not save memory in training")
    return "call it without a checkpoint while tracing"

"""Copies and aliases of a tensor that an exporter loses sight of."""

import ast

from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.conversions import only_argument
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, enclosed, require, required
from tslint.rules.rewrites.facts import uses
from tslint.rules.rewrites.facts.origins import expressions_behind
from tslint.rules.rewrites.facts.reaching import reaching, runs_with
from tslint.rules.rewrites.facts.tensor_kinds import (
    WEIGHTED,
    Kind,
    kind_of,
    layers_called,
    require_tensor,
    seen_tensors,
)
from tslint.rules.rewrites.syntax_tree import Located, end, is_store, same, start

_FRESH = frozenset("clone clamp clip abs mul div add sub hardtanh linear conv2d".split())
"""They make a new tensor, and their gradient is not computed from it."""


def detach(draft: Draft) -> str:
    node, syntax = draft.node, draft.syntax
    if not isinstance(node, ast.Attribute) or node.attr != "data" or is_store(node):
        raise Unsuitable
    tensor = node.value
    reads_a_size = getattr(syntax.parent(node), "attr", None) in ("size", "shape", "numel")
    # The `data` of a NumPy array is a buffer, which nothing takes for a tensor.
    certain = (use for use in uses.uses(syntax, node) if runs_with(syntax, use, node))
    is_used_so = any(kind_of(draft, use) >= Kind.TENSOR for use in certain)
    require_tensor(draft, tensor, Kind.ARRAY if reads_a_size or is_used_so else Kind.TENSOR)
    if reads_a_size:
        draft.replace(node, draft.code(tensor))
        return "read the size from the tensor itself"
    # Autograd misses a change that is made through `.data`, and raises at one through `detach()`.
    later = [
        read
        for name in ast.walk(tensor)
        if isinstance(name, ast.Name) and name.id != "self"
        for read in syntax.mentions(draft.function, name.id)
        if start(read) > start(name) and syntax.is_read(read)
    ]
    own = uses.changes(draft, node)
    changes = {own, *(uses.changes(draft, read) for read in later)}
    is_changed = "yes" in changes or ("maybe" in changes and syntax.facts.changes_in_place)
    require(not is_changed, "{} may be changed in place, which `.detach()` does not hide", tensor)
    names = (each for each in ast.walk(tensor) if isinstance(each, ast.Name))
    is_shared = any(syntax.parameter(name) or not syntax.stores(name) for name in names)
    is_shared |= any(map(uses.is_view, list(expressions_behind(syntax, tensor))[1:]))
    is_exposed = is_shared or "maybe" in changes
    if own == "maybe" or (is_exposed and uses.may_be_saved(draft, node)):
        draft.assume("no other code changes it in place")
    draft.replace(node, f"{draft.code(tensor, ATOM)}.detach()")
    return "use `.detach()`"


def clone(draft: Draft) -> str:
    tensor = only_argument(draft, "torch.tensor", "copy.deepcopy")
    require_tensor(draft, tensor)
    if draft.callee(draft.call) == "copy.deepcopy":
        draft.assume("the copy needs no gradient of its own")
    draft.replace(draft.call, f"{draft.code(tensor, ATOM)}.detach().clone()")
    return "copy with `.detach().clone()`"


def needless_as_tensor(draft: Draft) -> str:
    tensor = only_argument(draft, "torch.as_tensor")
    require_tensor(draft, tensor)
    draft.replace(draft.call, draft.code(tensor))
    return "drop `as_tensor`, as it is a tensor already"


def straight_through(draft: Draft) -> str:
    """`y.data = v`, which gives `y` new values and leaves its gradient as it was."""
    syntax = draft.syntax
    statement = syntax.statement_of(draft.node)
    match statement:
        case ast.Assign([ast.Attribute(ast.Name() as name, "data")], value):
            pass
        case _:
            raise Unsuitable
    # The write shows through every other name for the tensor, so it must be made right here.
    made, *others = required(reaching(syntax, name) or None)
    source = syntax.assigned(made) if isinstance(made, ast.Name) and not others else None
    layers = layers_called(draft, source) if isinstance(source, ast.Call) else []
    is_fresh = called_name(required(source)) in _FRESH or isinstance(source, ast.BinOp)
    require(is_fresh or (layers and all(map(WEIGHTED.fullmatch, layers))))
    # Under `no_grad`, the new tensor would be cut off from the gradient.
    require(not any(isinstance(each, ast.With) for each in syntax.ancestors(statement)))
    earlier = (n for n in syntax.reads(name) if end(required(source)) < start(n) < start(statement))
    require(not any(earlier) and seen_tensors(draft, name) and not syntax.in_loop(statement))
    reads = (node for node in ast.walk(value) if isinstance(node, ast.Attribute))
    plain: dict[Located, str] = {n: name.id for n in reads if same(n, statement.targets[0])}
    text = enclosed(syntax.text_with(start(value), end(value), plain), ATOM)
    draft.replace(statement, f"{name.id} = {text}.detach() + ({name.id} - {name.id}.detach())")
    draft.assume(f"`{name.id}` is finite, and the new values have its shape and dtype")
    return "pass the gradient straight through new values"

"""Copies and aliases of a tensor that an exporter loses sight of."""

import ast

from tslint.rules.rewrites.conversions import only_argument
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require
from tslint.rules.rewrites.facts import uses
from tslint.rules.rewrites.facts.origins import expressions_behind
from tslint.rules.rewrites.facts.reaching import runs_with
from tslint.rules.rewrites.facts.tensor_kinds import (
    Kind,
    kind_of,
    require_tensor,
)
from tslint.rules.rewrites.syntax_tree import is_store, start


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
        if start(read) > start(name) and (not is_store(read) or _is_updated(draft, read))
    ]
    own = uses.changes(draft, node)
    changes = {own, *(uses.changes(draft, read) for read in later)}
    require("yes" not in changes and not ("maybe" in changes and syntax.facts.changes_in_place))
    names = (each for each in ast.walk(tensor) if isinstance(each, ast.Name))
    is_shared = any(syntax.parameter(name) or not syntax.stores(name) for name in names)
    is_shared |= any(map(uses.is_view, list(expressions_behind(syntax, tensor))[1:]))
    is_exposed = is_shared or "maybe" in changes
    if own == "maybe" or (is_exposed and uses.may_be_saved(draft, node)):
        draft.assume("no other code changes it in place")
    draft.replace(node, f"{draft.code(tensor, ATOM)}.detach()")
    return "use `.detach()`"


def _is_updated(draft: Draft, name: ast.expr) -> bool:
    return isinstance(draft.syntax.parent(name), ast.AugAssign)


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

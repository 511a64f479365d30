"""Lists and ranges in `x[...]`, as CPU tensors, which may index a tensor on any device."""

import ast

from tslint.analysis.values import Seq
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import Draft, Unsuitable, require
from tslint.rules.rewrites.facts.tensor_kinds import require_tensor
from tslint.rules.rewrites.syntax_tree import number


def tensor_index(draft: Draft) -> str:
    node = draft.node
    if not isinstance(node, ast.Subscript):
        raise Unsuitable
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    sequences = [part for part in parts if isinstance(part, ast.Tuple) or draft.gives(part, Seq)]
    require(sequences and not draft.syntax.facts.sets_torch_defaults)
    require_tensor(draft, node.value)
    torch = module_name(draft, "torch")
    for part in sequences:
        draft.replace(part, f"{torch}.{_as_tensor(draft, part)}")
    return "index with a tensor, which stays on the CPU"


def _as_tensor(draft: Draft, index: ast.expr) -> str:
    match index:
        case ast.List(elts=[_, *_] as items) | ast.Tuple(elts=[_, *_] as items):
            require(all(type(number(item)) is int for item in items))
            return f"tensor({draft.code(index)})"
        case ast.Call(args=[stop], keywords=[]) if draft.callee(index) == "range":
            count = number(stop)
            if not draft.gives_size_as_read(stop) and not (type(count) is int and count >= 0):
                draft.assume(f"{draft.quote(stop)} is not negative")
            return f"arange({draft.code(stop)})"
    raise Unsuitable

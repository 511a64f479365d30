"""A branch on a size that only picks a number, or that only skips a slice."""

import ast

from tslint.analysis.values import Const, Plain, Size
from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.additions import helper, module_name
from tslint.rules.rewrites.choices import choice_of
from tslint.rules.rewrites.draft import Draft, Unsuitable, require
from tslint.rules.rewrites.facts import numbers, uses
from tslint.rules.rewrites.size_branches import require_no_crop
from tslint.rules.rewrites.syntax_tree import is_pure, is_store, negation, number, same

_WHERE = '''def {name}(test, a, b):
    """`a if test else b` that a trace can follow: while tracing, a size is a tensor."""
    if {torch}.jit.is_tracing() and {torch}.is_tensor(test):
        return {torch}.where(test, a, b)
    return a if test else b
'''


def chosen_number(draft: Draft) -> str:
    """`shift = 0 if n <= window else shift`."""
    choice, syntax = choice_of(draft), draft.syntax
    test, sides = choice.test, (choice.chosen, choice.other)
    compared = syntax.definition(test)
    require(isinstance(compared, ast.Compare) and len(compared.ops) == 1 and is_pure(compared))
    require(not any(map(_is_a_shape, ast.iter_child_nodes(compared))))
    require(draft.gives(test, Size))
    for side in sides:
        _require_number(draft, side)
    result = choice.first if isinstance(choice.first, ast.expr) else choice.chosen
    uses.require_symbolic_use(draft, result)
    draft.not_for("script")
    if draft.is_traced:
        require(not draft.is_exported, "a trace and an export need different fixes")
        name = helper(draft, "_size_where", _WHERE)
        draft.assume("the model is not scripted as well")
    else:
        draft.not_for("onnx")  # Such a number is mostly a shift, which it wants as a constant.
        # `sym_ite` wants two values of one type, and a size is no `int` while it is exported.
        require(not any(draft.gives(side, Size) for side in sides))
        name = f"{module_name(draft, 'torch')}.sym_ite"
    draft.assume("both values are whole numbers")
    choice.become(draft, f"{name}({', '.join(draft.code(each) for each in (test, *sides))})")
    return "choose the number within the graph"


def _is_a_shape(node: ast.AST) -> bool:
    """Comparing two tuples gives a Python bool, even while tracing."""
    is_slice = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice)
    is_whole = getattr(node, "attr", "") == "shape" or ast.unparse(node).endswith(".size()")
    return is_slice or is_whole or isinstance(node, ast.Tuple | ast.List)


def _require_number(draft: Draft, side: ast.expr) -> None:
    """Both are computed, so neither may fail where the other is chosen."""
    require(is_pure(side))
    for node in ast.walk(side):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv | ast.Mod):
            require(number(node.right) or draft.gives(node.right, Const | Plain))
        require(not isinstance(node, ast.Div))
        require(not isinstance(node, ast.Constant) or type(node.value) is int)
    if not is_store(side):
        require(number(side) is not None or draft.gives(side, Const | Plain | Size))
        require(draft.on_trial or numbers.whole(draft, side) > numbers.Evidence.AGAINST)


def unconditional_slice(draft: Draft) -> str:
    """`x if x.size(1) <= n else x[:, -n:]`."""
    choice = choice_of(draft)
    match choice.chosen, choice.other:
        case ast.Subscript(whole) as crop, kept if same(whole, kept):
            test = choice.test
        case kept, ast.Subscript(whole) as crop if same(whole, kept):
            test = negation(choice.test)
        case _:
            raise Unsuitable
    require(is_pure(choice.test) and not called_name(kept))
    require_no_crop(draft, test, crop)
    choice.become(draft, draft.code(crop))
    draft.assume("a view will do where the tensor was left as it was")
    return "slice always, which changes no value where it was skipped"

"""Any choice between like values, with both sides computed in an export and one selected."""

import ast
from textwrap import indent

from tslint.analysis.values import Tensor
from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import helper, unused_name
from tslint.rules.rewrites.choices import branch_of, choice_of, following, is_bound
from tslint.rules.rewrites.draft import Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts.reaching import always_assigns
from tslint.rules.rewrites.graph_tests import graph_test
from tslint.rules.rewrites.syntax_tree import end, is_store
from tslint.rules.rewrites.value_branches import as_function, require_no_effects, results_of

_SELECT = '''def {name}(test, if_true, if_false):
    """`if_true() if test else if_false()`. An exported graph computes both, and selects one."""
    if isinstance(test, bool) or not {torch}.compiler.is_compiling():
        return if_true() if test else if_false()

    def select(a, b):
        if isinstance(a, (tuple, list)):
            return [select(*pair) for pair in zip(a, b)]
        if {torch}.is_tensor(test):
            return {torch}.where(test.reshape(()), a, b)
        if {torch}.is_tensor(a) or {torch}.is_tensor(b):
            return {torch}.where({torch}.scalar_tensor(test, dtype={torch}.bool), a, b)
        return b + {torch}.sym_ite(test, 1, 0) * (a - b)

    return select(if_true(), if_false())
'''


def selected_side(draft: Draft) -> str:
    """Unlike `torch.cond`, it takes numbers, and code that Dynamo cannot compile."""
    branch = branch_of(draft)
    draft.for_export_alone()
    for node in ast.walk(branch):
        require(called_name(node) not in ("pad", "interpolate", "cat"))  # They change the shape.
    test = graph_test(draft, branch.test)
    try:
        choice = choice_of(draft)
    except Unsuitable:
        if not isinstance(branch, ast.If):
            raise
        _write_blocks(draft, branch, test)
    else:
        for side in (choice.chosen, choice.other):
            require_no_effects(side)
            require(ast.unparse(side) != "None")
        sides = (f"lambda: {draft.code(each, 1)}" for each in (choice.chosen, choice.other))
        choice.become(draft, f"{helper(draft, '_select', _SELECT)}({test}, {', '.join(sides)})")
    draft.assume("both sides give one shape and dtype, and either can run for any input")
    return "compute both sides while exporting, and select one within the graph"


def _write_blocks(draft: Draft, branch: ast.If, test: str) -> None:
    syntax = draft.syntax
    require(syntax.text(branch).startswith("if"))
    returns = isinstance(branch.body[-1], ast.Return)
    blocks = [branch.body, branch.orelse or (following(draft, branch) if returns else [])]
    last = blocks[1][-1] if blocks[1] and not branch.orelse else branch
    stores = [] if returns else results_of(draft, branch)
    for store in stores:
        require(always_assigns([branch], store.id) or is_bound(draft, store, branch))
    for block in blocks:
        require(not returns or (block and isinstance(block[-1], ast.Return)))
        _require_own_names(draft, block[: -1 if returns else None])
        require(not block or not syntax.text(block[0]).startswith("elif"))
    result = ", ".join(each.id for each in stores)
    require(returns or result)
    names = [unused_name(each, syntax.facts.identifiers) for each in ("if_true", "if_false")]
    pairs = zip(names, blocks, strict=True)
    text = "".join(f"{as_function(draft, name, block, result)}\n\n" for name, block in pairs)
    text += f"{result} = " if result else "return "
    text += f"{helper(draft, '_select', _SELECT)}({test}, {', '.join(names)})"
    margin = required(syntax.margin(branch) or None)
    require("\t" not in margin)
    draft.edit((branch.lineno, 0), end(last), indent(text, margin))


def _require_own_names(draft: Draft, block: list[ast.stmt]) -> None:
    """Both sides run, so neither may change anything else, nor a tensor in place."""
    for statement in nodes_in(block, ast.stmt):
        require(isinstance(statement, ast.Assign | ast.AugAssign | ast.If | ast.Expr | ast.Pass))
        require(draft.syntax.margin(statement))
        require_no_effects(statement)
        if isinstance(statement, ast.AugAssign):
            reads = (
                draft.syntax.reads(statement.target)
                if isinstance(statement.target, ast.Name)
                else ()
            )
            require(not any(draft.gives(each, Tensor) for each in reads))
    stores = filter(is_store, nodes_in(block, ast.expr))
    require(all(isinstance(each, ast.Name | ast.Tuple) for each in stores))

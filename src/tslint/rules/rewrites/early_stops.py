"""A loop with a fixed count that breaks on a value. An export runs every round, and selects."""

import ast

from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import helper, unused_name
from tslint.rules.rewrites.choices import branch_of
from tslint.rules.rewrites.draft import Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts.reaching import reaching, readers
from tslint.rules.rewrites.graph_tests import graph_test
from tslint.rules.rewrites.syntax_tree import Syntax, end, is_store, start
from tslint.rules.rewrites.value_branches import require_no_effects

_STOPS = '''def {name}(stops, test, values):
    """Whether to break. An export notes what the loop would leave, and goes on."""
    if not ({torch}.is_tensor(test) and {torch}.compiler.is_compiling()):
        return test
    stops.append((test, [each.clone() if {torch}.is_tensor(each) else each for each in values]))
    return False
'''
_AT_FIRST_STOP = '''def {name}(stops, values):
    """What the loop left where it should have stopped."""
    for test, noted in reversed(stops):
        values = [{torch}.where(test.reshape(()), *pair) for pair in zip(noted, values)]
    return values
'''
_PLAIN = (ast.Assign, ast.AugAssign, ast.If, ast.For, ast.Break, ast.Continue, ast.Pass, ast.With)


def every_round(draft: Draft) -> str:
    syntax, branch = draft.syntax, branch_of(draft)
    loop = next((n for n in syntax.ancestors(branch) if isinstance(n, ast.For | ast.While)), None)
    if not isinstance(branch, ast.If) or not isinstance(loop, ast.For):
        raise Unsuitable
    require([type(each) for each in branch.body] == [ast.Break] and not loop.orelse)
    require(len(nodes_in(loop.body, ast.Break)) == 1)
    draft.for_export_alone()
    left = ", ".join(_left_by(syntax, loop, branch))
    require(left and not syntax.rest_of_line(end(loop)).lstrip().startswith(";"))
    margin = required(syntax.margin(loop) or None)
    stops, last = unused_name("stops", syntax.facts.identifiers), syntax.end_of_line(end(loop)[0])
    asks = helper(draft, "_stops", _STOPS, is_last=False)
    selects = helper(draft, "_at_first_stop", _AT_FIRST_STOP)
    draft.edit(start(loop), start(loop), f"{stops} = []\n{margin}")
    draft.replace(branch.test, f"{asks}({stops}, {graph_test(draft, branch.test)}, [{left}])")
    draft.edit(last, last, f"\n{margin}[{left}] = {selects}({stops}, [{left}])")
    draft.assume("the rounds after the break can run, keep each shape, and change only local names")
    return "run every round while exporting, and select the results of the one that breaks"


def _left_by(syntax: Syntax, loop: ast.For, branch: ast.If) -> list[str]:
    """The names that the rounds change for later code. Each must have a value at the break."""
    inside = set(ast.walk(loop))
    require(all(isinstance(each, _PLAIN) for each in nodes_in(loop.body, ast.stmt)))
    require_no_effects(loop)
    left: dict[str, None] = {}
    for target in filter(is_store, nodes_in([loop], ast.expr)):
        name = target.value if isinstance(target, ast.Subscript) else target
        if isinstance(name, ast.Tuple | ast.List):
            continue
        if not isinstance(name, ast.Name):
            raise Unsuitable
        is_in_place = name is not target or syntax.is_read(name)
        binders = reaching(syntax, name) if is_in_place else [name]
        require(not any(isinstance(each, ast.arg) for each in binders))
        stores = [each for each in (name, *binders) if isinstance(each, ast.Name)]
        reads = (read for each in stores for read in readers(syntax, each) if read not in inside)
        if any(start(each) > start(loop) or syntax.in_loop(each) for each in reads):
            is_set = any(syntax.dominates(each, branch) for each in syntax.stores(name))
            require(is_set or name in ast.walk(loop.target) or syntax.parameter(name))
            left[name.id] = None
    return list(left)

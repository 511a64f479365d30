"""A branch on sizes whose sides really differ, with both of them in an exported graph."""

import ast
import re
from textwrap import indent

from tslint.rules.ast_calls import argument, called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import helper, unused_name
from tslint.rules.rewrites.choices import branch_of, branched, sides_of
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.export_mode import one_level, while_exporting
from tslint.rules.rewrites.facts.reaching import readers
from tslint.rules.rewrites.graph_tests import graph_test, is_about_sizes
from tslint.rules.rewrites.syntax_tree import Located, end, is_pure, is_store, same, start

_UNLESS = '''def {name}(test, shortcut, general):
    """`shortcut if test else general` in a graph. Their shapes agree only where the test holds."""
    if isinstance(test, bool):
        return shortcut if test else general
    places = {torch}.arange(general.numel(), device=general.device) % shortcut.numel()
    fitted = shortcut.flatten().index_select(0, places).view(general.shape)
    test = {torch}.scalar_tensor(test, dtype={torch}.bool, device=general.device)
    return {torch}.where(test, fitted, general)
'''
_SIZES_IF = '''def {name}(test, sizes, otherwise):
    """`sizes if test else otherwise`, number by number, so that an exported graph can choose."""
    chosen = {torch}.sym_ite(test, 1, 0)
    return [other + chosen * (size - other) for size, other in zip(sizes, otherwise)]
'''


def shortcut_at_one_size(draft: Draft) -> str:
    """`if n == self.trained_size: return self.table`, before code that resizes the table."""
    syntax, branch = draft.syntax, branch_of(draft)
    match branch, sides_of(draft, branch)[1]:
        case ast.If(test, [ast.Return(ast.expr() as shortcut)], []), [
            *general,
            ast.Return() as last,
        ]:
            require(is_pure(shortcut) and syntax.text(branch).startswith("if"))
        case _:
            raise Unsuitable
    signs = {type(sign) for each in nodes_in([test], ast.Compare) for sign in each.ops}
    require(ast.Eq in signs and is_about_sizes(draft, test))
    require(not isinstance(shortcut, ast.Tuple | ast.Constant))
    # Any other way of resizing gives the table back at its own size, so the branch can go.
    require(any(each.arg == "scale_factor" for each in nodes_in([*general, last], ast.keyword)))
    draft.for_export_alone()
    kept, margin = (
        unused_name("shortcut", syntax.facts.identifiers),
        required(syntax.margin(branch)),
    )
    lines = [
        f"{kept} = False, None",
        f"if {while_exporting(draft)}:",
        f"{one_level(margin)}{kept} = {graph_test(draft, test)}, {draft.code(shortcut)}",
        "el",
    ]
    draft.edit(start(branch), start(branch), f"\n{margin}".join(lines))
    unless = helper(draft, "_unless_shortcut", _UNLESS)
    for each in nodes_in([*general, last], ast.Return):
        draft.replace(
            required(each.value), f"{unless}(*{kept}, {draft.code(required(each.value))})"
        )
    draft.assume("both ways give one shape where the test holds")
    return "compute both ways while exporting, and choose within the graph"


def idle_step(draft: Draft) -> str:
    """Pads by nothing, or resizes to the same size, where the branch would have been skipped."""
    syntax, branch = draft.syntax, branch_of(draft)
    if not isinstance(branch, ast.If) or not syntax.text(branch).startswith("if"):
        raise Unsuitable
    require(is_about_sizes(draft, branch.test) and is_pure(branch.test))
    draft.for_export_alone()
    needed, changes = unused_name("needed", syntax.facts.identifiers), dict[Located, str]()
    inside = set(ast.walk(branch))
    for statement in branch.body:
        require(isinstance(statement, ast.Assign))
        if step := _idle_form(draft, branch, statement, needed):
            changes |= step
        else:
            stores = filter(is_store, nodes_in([statement], ast.Name))
            require(all(read in inside for n in stores for read in readers(syntax, n)))
            require(
                all(isinstance(n, ast.Name | ast.Tuple) for n in getattr(statement, "targets", ()))
            )
    require(changes and len(branch.orelse) <= len(changes))
    margin, first = required(syntax.margin(branch) or None), (branch.body[0].lineno, 0)
    steps = draft.unindented(syntax.text_with(first, end(branch.body[-1]), changes), branch.body)
    new = indent(f"{needed} = {graph_test(draft, branch.test)}\n{steps}", margin)
    opening = branched(margin, while_exporting(draft), new, "", branch).rpartition("else:")[0]
    draft.edit((branch.lineno, 0), start(branch), f"{opening}el")
    draft.assume("a copy will do where the tensor was left as it was")
    return "always take the step while exporting, by nothing where the test is false"


def _idle_form(
    draft: Draft, branch: ast.If, statement: ast.stmt, needed: str
) -> dict[Located, str] | None:
    match statement:
        case ast.Assign([target], ast.Call(args=[tensor, *_]) as call):
            pass
        case _:
            return None
    kept = [
        n
        for n in branch.orelse
        if ast.unparse(n) == f"{ast.unparse(target)} = {ast.unparse(tensor)}"
    ]
    if not (kept if branch.orelse else same(target, tensor)):
        return None
    if not re.fullmatch(r"torch\..*\.(pad|interpolate)", draft.callee(call)):
        return None
    if called_name(call) == "pad":
        sizes = required(argument(call, 1, "pad"))
        otherwise = f"[0] * 2 * {draft.code(tensor, ATOM)}.dim()"
    else:
        sizes, otherwise = (
            required(argument(call, 1, "size")),
            f"{draft.code(tensor, ATOM)}.shape[2:]",
        )
    name = helper(draft, "_sizes_if", _SIZES_IF)
    return {sizes: f"{name}({needed}, {draft.code(sizes)}, {otherwise})"}

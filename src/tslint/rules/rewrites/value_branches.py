"""A branch on a tensor's value, as a `torch.where` or a `torch.cond`."""

import ast
import re
from textwrap import indent

from tslint.analysis.values import Const, Plain
from tslint.rules.ast_calls import called_name, given_to
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import helper, module_name, unused_name
from tslint.rules.rewrites.choices import (
    Choice,
    branch_of,
    choice_of,
    following,
    is_bound,
    plain_tensor,
)
from tslint.rules.rewrites.draft import Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts.reaching import always_assigns, reaching, readers
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import Located, end, is_store, number, start

_BOUNDS = frozenset("clamp clip clamp_min clamp_max abs sigmoid tanh relu nan_to_num".split())
_CHANGES_THE_SHAPE = re.compile(
    r"view|reshape|flatten|(un)?squeeze|cat|stack|pad|interpolate|\w*pool\w*|transpose|permute"
    r"|nonzero|unique|masked_select|repeat|expand|narrow|topk"
)
_ALIKE = "both sides give one shape and dtype, and either can run for any input"
_UNLIKE = "the two sides may give different shapes"
_BOTH = "put both sides into the graph, with `torch.where` or `torch.cond`"
_CHOOSE = '''def {name}(test, if_true, if_false):
    """`if_true() if test else if_false()`, with both sides in an exported graph."""
    if {torch}.jit.is_tracing():
        return {torch}.where(test, if_true(), if_false())
%s    return if_true() if test else if_false()
'''
_COND = """\
    if {torch}.compiler.is_exporting():  # `cond` refuses a result that aliases an input.
        return {torch}.cond(test, lambda: if_true().clone(), lambda: if_false().clone())
"""


def where(draft: Draft) -> str:
    choice = choice_of(draft)
    test, chosen, other = _oriented(draft, choice)
    sources = {_only_tensor(draft, side) for side in (chosen, other)}
    require(len(sources) == 1)
    parts = ", ".join([test, draft.code(chosen), draft.code(other)])
    choice.become(draft, f"{module_name(draft, 'torch')}.where({parts})")
    draft.assume(f"`{sources.pop()}` holds floating-point numbers")
    return "choose with `torch.where`"


def both_sides(draft: Draft) -> str:
    """Eager mode still runs one side alone, so layers keep their state and gradients stay finite.

    `torch.cond` itself would compile both sides there, and refuse a batch norm that trains.
    """
    choice = choice_of(draft)
    test, chosen, other = _oriented(draft, choice)
    for side in (chosen, other):
        require(isinstance(side, ast.Name) or seen_tensors(draft, side))
        require_no_effects(side)
    require(_is_tensor(draft, chosen) and _is_tensor(draft, other))
    if not draft.on_trial:
        require(_reshapings(draft, chosen) == _reshapings(draft, other), _UNLIKE)
    draft.not_for("script")
    name = _chooser(draft)
    choice.become(
        draft, f"{name}({test}, lambda: {draft.code(chosen)}, lambda: {draft.code(other)})"
    )
    draft.assume(_ALIKE)
    return _BOTH


def both_blocks(draft: Draft) -> str:
    """The same where a side has several steps, each side as a function of its own."""
    syntax, branch = draft.syntax, branch_of(draft)
    if not isinstance(branch, ast.If) or not syntax.text(branch).startswith("if"):
        raise Unsuitable
    returns = isinstance(branch.body[-1], ast.Return)
    blocks = [branch.body, branch.orelse or (following(draft, branch) if returns else [])]
    last = blocks[1][-1] if blocks[1] and not branch.orelse else branch
    result = None if returns else _only_result(draft, branch)
    for block in blocks:
        _require_plain_steps(draft, block, returns=returns)
    if not draft.on_trial:
        taken, other = (sorted(n for s in block for n in _reshapings(draft, s)) for block in blocks)
        require(taken == other, _UNLIKE)
    draft.not_for("script")
    test, margin = branch.test, required(syntax.margin(branch) or None)
    names = [unused_name(each, syntax.facts.identifiers) for each in ("if_true", "if_false")]
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test, blocks = test.operand, blocks[::-1]
    pairs = zip(names, blocks, strict=True)
    text = "".join(f"{as_function(draft, name, block, result)}\n\n" for name, block in pairs)
    choose = _chooser(draft)
    text += f"{result} = " if result else "return "
    text += f"{choose}({_truth_tensor(draft, test)}, {', '.join(names)})"
    header = syntax.rest_of_line(end(branch.test))
    require("#" not in header and "\t" not in margin)
    draft.edit((branch.lineno, 0), end(last), indent(text, margin))
    draft.assume(_ALIKE)
    return _BOTH


def _chooser(draft: Draft) -> str:
    """A model that is only traced may run on a torch that lacks `is_exporting`."""
    return helper(draft, "_choose", _CHOOSE % (_COND * draft.is_exported))


def results_of(draft: Draft, branch: ast.If) -> list[ast.Name]:
    """A target for each name that the branch assigns for later code."""
    syntax = draft.syntax
    stores = [n for n in ast.walk(branch) if isinstance(n, ast.Name) and is_store(n)]
    kept = {
        store.id
        for store in stores
        for read in readers(syntax, store)
        if not start(branch.body[0]) <= start(read) < end(branch) or syntax.in_loop(branch)
        if not syntax.dominates(store, read)
    }
    return [next(each for each in stores if each.id == name) for name in sorted(kept)]


def _only_result(draft: Draft, branch: ast.If) -> str:
    kept = results_of(draft, branch)
    require(len(kept) <= 1, "the branch sets several names for later code, and a fix picks one")
    require(kept)
    [store] = kept
    is_set = always_assigns([branch], store.id) or is_bound(draft, store, branch)
    require(is_set and _is_tensor(draft, store))
    return store.id


def _require_plain_steps(draft: Draft, block: list[ast.stmt], *, returns: bool) -> None:
    """Both sides run in an export, so neither may change anything but its own names."""
    for statement in block[: -1 if returns else None]:
        targets = getattr(statement, "targets", [None])
        require(all(isinstance(n, ast.Name) for t in targets for n in getattr(t, "elts", [t])))
    if returns:
        value = block[-1].value if block and isinstance(block[-1], ast.Return) else None
        require(value and _is_tensor(draft, value))
    for statement in block:
        require(draft.syntax.margin(statement))
        require_no_effects(statement)


def require_no_effects(code: ast.AST) -> None:
    reason = "both sides would run in an export, and {} may have a side effect"
    for node in ast.walk(code):
        require(not isinstance(node, ast.NamedExpr | ast.Yield | ast.Await), reason, node)
        require(not re.fullmatch(r"super|\w*[a-z]_", called_name(node)), reason, node)
        require(getattr(node, "arg", None) not in ("inplace", "out"), reason, node)


def as_function(draft: Draft, name: str, block: list[ast.stmt], result: str | None) -> str:
    """A name that it both reads from outside and assigns comes in as a default."""
    syntax, lines = draft.syntax, []
    names = nodes_in(block, ast.Name)
    stores = [each for each in names if is_store(each)]
    reads = (n for n in names if syntax.is_read(n) and n.id in {each.id for each in stores})
    given = sorted({n.id for n in reads if not set(reaching(syntax, n)) <= set(stores)})
    if block:
        first = block[0].lineno
        while syntax.source.lines[first - 2].lstrip().startswith("#"):
            first -= 1
        closing = syntax.rest_of_line(end(block[-1]))
        lines.append(draft.unindented(syntax.between((first, 0), end(block[-1])) + closing, block))
    lines += [f"return {result}"] if result else []
    body = indent("\n".join(lines), "    ")
    return f"def {name}({', '.join(f'{each}={each}' for each in given)}):\n{body}"


def _reshapings(draft: Draft, side: ast.AST) -> list[str]:
    """The steps that may give it another shape than its operands have."""
    found = []
    for node in ast.walk(side):
        if isinstance(node, ast.Subscript) and seen_tensors(draft, node.value):
            found.append(f"[{ast.unparse(node.slice)}]")
        elif _CHANGES_THE_SHAPE.fullmatch(called_name(node)):
            found.append(called_name(node))
    return sorted(found)


def _oriented(draft: Draft, choice: Choice) -> tuple[str, ast.expr, ast.expr]:
    """The test as a tensor of one truth value, and the sides to go with it."""
    test, chosen, other = choice.test, choice.chosen, choice.other
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test, chosen, other = test.operand, other, chosen
    return _truth_tensor(draft, test), chosen, other


def _truth_tensor(draft: Draft, test: ast.expr) -> str:
    test = plain_tensor(draft, test)
    match draft.syntax.definition(test):
        case ast.BoolOp(sign, parts) as whole if whole is test:
            joint = " & " if isinstance(sign, ast.And) else " | "
            return joint.join(f"({_truth_tensor(draft, each)})" for each in parts)
        case ast.Compare(left, [_], [right]) as compared:
            calls = nodes_in([compared], ast.Call)
            require(not any(draft.callee(each) in ("any", "all") for each in calls))
            read = [each for each in (left, right) if plain_tensor(draft, each) is not each]
            if read and compared is test:
                draft.assume("the tensor's own dtype is precise enough for the test")
                tensors: dict[Located, str] = {n: draft.code(plain_tensor(draft, n)) for n in read}
                return draft.syntax.text_with(start(test), end(test), tensors)
        case ast.Call(ast.Attribute(attr="any" | "all")):
            pass
        case _:
            raise Unsuitable
    require(seen_tensors(draft, test))
    return draft.code(test)


def _is_tensor(draft: Draft, node: ast.expr) -> bool:
    """The target of an assignment has no value of its own, but its other mentions do."""
    if isinstance(node, ast.Name) and not draft.values(node):
        return any(seen_tensors(draft, each) for each in draft.syntax.reads(node))
    return bool(seen_tensors(draft, node))


def _only_tensor(draft: Draft, node: ast.expr) -> str:
    """The one tensor in arithmetic that keeps its shape, and has a finite gradient everywhere."""
    match node:
        case ast.Name(id=name) if _is_tensor(draft, node):
            return name
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            return _only_tensor(draft, inner)
        case ast.BinOp(left, ast.Div(), right) if number(right):
            return _only_tensor(draft, left)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            varying = [side for side in (left, right) if not _is_setting(draft, side)]
            names = {_only_tensor(draft, side) for side in varying}
            require(len(names) == 1)
            return names.pop()
        case ast.Call(ast.Attribute(owner, name)) if name in _BOUNDS:
            tensor, *rest = given_to(node) if draft.callee(node) else [owner, *given_to(node)]
            require(all(_is_setting(draft, each) for each in rest))
            return _only_tensor(draft, tensor)
    raise Unsuitable


def _is_setting(draft: Draft, node: ast.expr) -> bool:
    is_member = isinstance(node, ast.Attribute) and draft.gives(node, Const | Plain)
    return number(node) is not None or is_member

"""A loop that calls no layer, moved into a helper that is scripted whenever it is traced."""

import ast
import re
from collections.abc import Iterator
from textwrap import dedent

from tslint.analysis.values import Const, Plain, Size
from tslint.rules.rewrites.additions import scripted_helper, unused_name
from tslint.rules.rewrites.draft import Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts import numbers
from tslint.rules.rewrites.facts.reaching import COMPREHENSIONS, reaching
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.scripted_calls import script_type
from tslint.rules.rewrites.scripting import require_compiles
from tslint.rules.rewrites.syntax_tree import Located, children, end, is_store, start

_LOOPS = (ast.For, ast.While)
_MEMBER = re.compile(r"self(\.\w+|\['\w+'\])+")


def scripted_loop(draft: Draft) -> str:
    draft.not_for("script", "export", "onnx")
    syntax = draft.syntax
    part = _grown(draft, _loop_of(draft))
    nodes = [node for statement in part for node in ast.walk(statement)]
    texts = (n for n in nodes if isinstance(n, ast.Constant))
    require(all(each.lineno == each.end_lineno for each in texts))
    require(not any(isinstance(n, ast.Return) and n is not part[-1] for n in nodes))
    _require_no_outer_loop(draft, part)
    members = [each for statement in part for each in _members(statement)]
    hidden = {inner for member in members for inner in ast.walk(member)}
    for node in (each for each in nodes if each not in hidden):
        require_compiles(draft, node)
    given, parameters, opening = _parameters(draft, part, members)
    renamed: dict[Located, str] = {each: given[draft.code(each)] for each in members}
    body = opening + dedent(syntax.text_with((part[0].lineno, 0), end(part[-1]), renamed))
    results = ", ".join(dict.fromkeys(each.id for each in _outputs(draft, part)))
    is_final = isinstance(part[-1], ast.Return)
    require(syntax.margin(part[0]) and (is_final or results))
    body += "" if is_final else f"\nreturn {results}"
    name = scripted_helper(draft, _name(draft), parameters, body)
    lead = "return " if is_final else f"{results} = "
    draft.edit(start(part[0]), end(part[-1]), f"{lead}{name}({', '.join(given)})")
    return "move the loop into a helper that is scripted whenever it is traced"


def _require_no_outer_loop(draft: Draft, part: list[ast.stmt]) -> None:
    """It may stand in one, but must not leave it, or hand a value to its next round unseen."""
    syntax = draft.syntax
    for node in (each for statement in part for each in ast.walk(statement)):
        if isinstance(node, ast.Break | ast.Continue):
            loop = next(each for each in syntax.ancestors(node) if isinstance(each, _LOOPS))
            require(_is_within(loop, part))
    if syntax.in_loop(part[0]):
        stored = {each.id for each in _names(part) if is_store(each)}
        carried = stored & {each.id for each in _inputs(draft, part)}
        require(carried <= {each.id for each in _outputs(draft, part)})


def _name(draft: Draft) -> str:
    function, owner = draft.function, draft.syntax.class_of(draft.node)
    words = owner.name if owner and function.name == "forward" else function.name
    return f"_{re.sub('(?<=[a-z0-9])(?=[A-Z])', '_', words).lower().strip('_')}_loop"


def _loop_of(draft: Draft) -> ast.stmt:
    """The innermost loop statement, or the statement that holds a comprehension or a split."""
    syntax = draft.syntax
    statement = syntax.statement_of(draft.node)
    if isinstance(statement, ast.If):  # As in `if converged: break`.
        require(any(isinstance(each, ast.Break) for each in statement.body))
        return required(
            next((n for n in syntax.ancestors(statement) if isinstance(n, _LOOPS)), None)
        )
    is_within = any(isinstance(each, COMPREHENSIONS) for each in syntax.ancestors(draft.node))
    require(isinstance(statement, (*_LOOPS, ast.Assign)) or is_within)
    return statement


def _grown(draft: Draft, loop: ast.stmt) -> list[ast.stmt]:
    """With its neighbours, as far as it takes for only tensors and numbers to go in and out."""
    block = draft.syntax.block_of(loop)
    first = last = block.index(loop)
    while True:
        part = block[first : last + 1]
        if not all(_can_be_passed(draft, each) for each in _inputs(draft, part)):
            first -= 1
        elif not all(seen_tensors(draft, each) for each in _outputs(draft, part)):
            last += 1
        else:
            nodes = (node for statement in part for node in ast.walk(statement))
            require(any(isinstance(each, (*_LOOPS, ast.ListComp)) for each in nodes))
            return part
        require(first >= 0 and last < len(block))


def _is_within(node: Located, part: list[ast.stmt]) -> bool:
    return start(part[0]) <= start(node) < end(part[-1])


def _names(part: list[ast.stmt]) -> list[ast.Name]:
    found = (n for statement in part for n in ast.walk(statement) if isinstance(n, ast.Name))
    return sorted((each for each in found if each.id != "self"), key=start)


def _inputs(draft: Draft, part: list[ast.stmt]) -> Iterator[ast.Name]:
    """The mentions of local names that may see a value from before it."""
    syntax = draft.syntax
    leaving = {each.id for each in _outputs(draft, part)}
    for name in _names(part):
        is_read = not is_store(name) or isinstance(syntax.parent(name), ast.AugAssign)
        # A name that the loop may leave as it was must go in, to come out again.
        is_kept = name.id in leaving and syntax.statement_of(name) not in part
        if (is_read or is_kept) and any(not _is_within(n, part) for n in reaching(syntax, name)):
            yield name


def _outputs(draft: Draft, part: list[ast.stmt]) -> Iterator[ast.Name]:
    """The reads elsewhere of what it assigns."""
    syntax = draft.syntax
    for name in filter(is_store, _names(part)):
        for read in syntax.mentions(draft.function, name.id):
            is_read = not is_store(read) or isinstance(syntax.parent(read), ast.AugAssign)
            is_elsewhere = is_read and not _is_within(read, part)
            if isinstance(read, ast.Name) and is_elsewhere and name in reaching(syntax, read):
                yield read


def _seen_as(draft: Draft, name: ast.Name) -> ast.expr:
    """A mention of it that has a value, which the target of an assignment lacks."""
    reads = (each for each in (name, *draft.syntax.reads(name)) if draft.values(each))
    return next(reads, name)


def _can_be_passed(draft: Draft, name: ast.Name) -> bool:
    try:
        _annotation(draft, _seen_as(draft, name))
    except Unsuitable:
        return False
    return True


def _annotation(draft: Draft, node: ast.expr) -> str | None:
    """Empty for a tensor, and None for a size, which is passed as one."""
    seen = draft.values(node)
    if seen_tensors(draft, node):
        return ""
    require(seen)
    if all(isinstance(each, Size) for each in seen):
        require(numbers.whole(draft, node) >= numbers.Evidence.LIKELY)
        return None
    require(all(isinstance(n, Const | Plain) and not getattr(n, "frozen_by", None) for n in seen))
    return f": {script_type(draft, node)}"


def _members(node: ast.AST) -> Iterator[ast.expr]:
    """The reads such as `self.limit` and `self.options["rounds"]`, which become arguments."""
    if isinstance(node, ast.expr) and _MEMBER.fullmatch(ast.unparse(node)):
        require(not is_store(node))
        yield node
        return
    require(getattr(node, "id", "") != "self")  # A layer cannot be passed, nor a method.
    parts = children(node)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        parts = [node.func.value, *node.args, *node.keywords]
    for part in parts:
        yield from _members(part)


def _parameters(
    draft: Draft, part: list[ast.stmt], members: list[ast.expr]
) -> tuple[dict[str, str], list[str], str]:
    """The name for each argument, the declarations, and the lines that convert sizes."""
    given: dict[str, str] = {}
    declared, opening = [], ""
    taken = {each.id for each in _names(part)}
    for node in (*_inputs(draft, part), *members):
        text = draft.code(node)
        if text in given:
            continue
        if isinstance(node, ast.Name):
            given[text], annotation = text, _annotation(draft, _seen_as(draft, node))
        else:
            wanted = re.findall(r"\w+", text)[-1]
            require(wanted.isidentifier())
            given[text], annotation = unused_name(wanted, taken), _annotation(draft, node)
            taken.add(given[text])
        declared.append(given[text] + (annotation or ""))
        if annotation is None:
            opening += f"{given[text]} = int({given[text]})\n"
            draft.assume(f"`{text}` is always read from a traced tensor")
    return given, declared, opening

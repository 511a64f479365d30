"""A loop, a branch or a few statements, moved into a helper that is scripted while tracing."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from tslint.analysis.values import Const, Plain, Size
from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import module_name, scripted_helper, unused_name
from tslint.rules.rewrites.draft import Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts import callers, numbers, uses
from tslint.rules.rewrites.facts.reaching import always_assigns, reaching, readers
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.functional_layers import NO_PLAIN_LAYER, functional_call
from tslint.rules.rewrites.scripted_calls import script_type
from tslint.rules.rewrites.scripting import is_int_for_a_float, require_compiles
from tslint.rules.rewrites.syntax_tree import Located, end, is_store, number, start

_UNPASSABLE = "{} is not known to be of a type that a scripted helper can take"
_LOOPS = (ast.For, ast.While)
_MEMBER = re.compile(r"self(\.\w+|\['\w+'\])+")
_MOST_LINES = 25
_MOST_PARAMETERS = 12
"""Beyond these, a reviewer would want the code laid out anew."""
_TOO_LARGE = "a scripted helper would be too large to review"


def scripted_block(draft: Draft) -> str:
    return _move(draft, may_call_layers=False)


def scripted_block_with_layers(draft: Draft) -> str:
    """The last resort, as the helper runs the operators of the layers, and not the layers."""
    return _move(draft, may_call_layers=True)


def _move(draft: Draft, *, may_call_layers: bool) -> str:
    draft.only_for("trace", cure="a scripted helper")
    first = _statement_of(draft)
    part = _grown(draft, first, may_call_layers=may_call_layers)
    nodes = nodes_in(part, ast.AST)
    require(all(n.lineno == n.end_lineno for n in nodes if isinstance(n, ast.Constant)))
    require(draft.syntax.margin(part[0]))
    _require_no_outer_loop(draft, part)
    helper = _Helper(draft, part)
    body = helper.body()
    require(len(helper.parameters) <= _MOST_PARAMETERS, _TOO_LARGE)
    if returns := [each for each in nodes if isinstance(each, ast.Return)]:
        require(_always_returns(part))
        require(len({len(getattr(each.value, "elts", ())) for each in returns}) == 1)
        lead = "return "
    else:
        names = [each.id for each in _outputs(draft, part)] or _filled(nodes, helper)
        require(names and all(n in helper.given or always_assigns(part, n) for n in names))
        results = ", ".join(dict.fromkeys(names))
        body, lead = f"{body}\nreturn {results}", f"{results} = "
    is_loop = any(isinstance(each, (*_LOOPS, ast.ListComp)) for each in nodes)
    kind = "loop" if is_loop else "branch" if isinstance(first, ast.If) else "step"
    name = scripted_helper(draft, _name(draft, kind), helper.parameters, body)
    draft.edit(start(part[0]), end(part[-1]), f"{lead}{name}({', '.join(helper.given)})")
    return f"move the {kind} into a helper that is scripted whenever it is traced"


class _Helper:
    def __init__(self, draft: Draft, part: list[ast.stmt]) -> None:
        self._draft, self._part = draft, part
        self._taken = {each.id for each in _names(part)}
        self._opening = ""
        self.given: dict[str, str] = {}
        """The name in the helper of each argument."""
        self.parameters: list[str] = []

    def body(self) -> str:
        draft, part = self._draft, self._part
        for name in _inputs(draft, part):
            self._passed(name.id, _annotation(draft, _seen_as(draft, name)), name.id)
        changes = {node: text for each in part for node, text in self._changes(each)}
        text = draft.syntax.text_with((part[0].lineno, 0), end(part[-1]), changes)
        return self._opening + draft.unindented(text, part)

    def _changes(self, node: ast.AST) -> Iterator[tuple[Located, str]]:
        """The outermost parts that TorchScript needs spelled in another way."""
        if isinstance(node, ast.expr) and (text := self._respelled(node)):
            yield node, text
            return
        require(getattr(node, "id", "") != "self")
        if isinstance(node, ast.keyword) and is_int_for_a_float(self._draft.syntax, node):
            yield node.value, repr(float(number(node.value) or 0))
            return
        require_compiles(self._draft, node)
        parts = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call) and _MEMBER.fullmatch(ast.unparse(node.func)):
            parts = [getattr(node.func, "value", node.func), *node.args, *node.keywords]
        for each in parts:
            yield from self._changes(each)

    def _text(self, node: ast.expr) -> str:
        return self._draft.syntax.text_with(start(node), end(node), dict(self._changes(node)))

    def _respelled(self, node: ast.expr) -> str | None:
        draft = self._draft
        match node:
            case ast.Call(layer, arguments, []) if _is_own(layer):
                given = [self._text(each) for each in arguments]
                return functional_call(draft, layer, given, self._weight)
            case ast.Call(ast.Attribute(tensor, "tolist"), [], []):
                require(seen_tensors(draft, tensor) and _holds_indices(draft, node))
                draft.assume(f"{draft.quote(tensor)} has one axis and holds int64")
                annotate = f"{module_name(draft, 'torch')}.jit.annotate"
                return f"{annotate}(list[int], {self._text(tensor)}.tolist())"
        if not _MEMBER.fullmatch(ast.unparse(node)) and not _is_constant(draft, node):
            return None
        require(not is_store(node))
        text = draft.code(node)
        return self._passed(text, _annotation(draft, node), re.findall(r"\w+", text)[-1].lower())

    def _weight(self, path: str) -> str:
        return self._passed(path, "", "_".join(re.findall(r"\w+", path)[1:]))

    def _passed(self, text: str, annotation: str | None, wanted: str) -> str:
        if text not in self.given:
            require(wanted.isidentifier())
            name = self.given[text] = text if text == wanted else unused_name(wanted, self._taken)
            self._taken.add(name)
            self.parameters.append(name + (annotation or ""))
            if annotation is None:
                self._opening += f"{name} = int({name})\n"
                self._draft.assume(f"`{text}` is always read from a traced tensor")
        return self.given[text]


def _is_constant(draft: Draft, node: ast.expr) -> bool:
    """A number of the module, which TorchScript would not look up."""
    is_global = isinstance(node, ast.Name) and not reaching(draft.syntax, node)
    return is_global and not is_store(node) and draft.gives(node, Const)


def _filled(nodes: list[ast.AST], helper: _Helper) -> list[str]:
    """The tensors that it is given, and whose items it sets."""
    targets = (each.value for each in nodes if isinstance(each, ast.Subscript) and is_store(each))
    return [each.id for each in targets if isinstance(each, ast.Name) and each.id in helper.given]


def _holds_indices(draft: Draft, listed: ast.expr) -> bool:
    """Whether its items are named, and one of them then indexes something."""
    syntax, targets = draft.syntax, list[ast.expr]()
    for use in uses.uses(syntax, listed):
        holder = syntax.parent(use)
        holder = syntax.parent(holder) if called_name(holder) in ("enumerate", "zip") else holder
        if isinstance(holder, ast.For | ast.comprehension):
            items = getattr(holder.target, "elts", [holder.target])
            is_counted = called_name(holder.iter) == "enumerate"
            targets += items[is_counted:]
        elif isinstance(holder, ast.Assign):
            targets += getattr(holder.targets[0], "elts", [])
        else:
            return False
    reads = (read for each in targets if isinstance(each, ast.Name) for read in syntax.reads(each))
    reached = (use for read in reads for use in uses.final_uses(syntax, read, uses.WHOLE_OPERATORS))
    return any(
        uses.is_taken_as_size(syntax, use) or getattr(syntax.parent(use), "slice", None) is use
        for use in reached
    )


def _always_returns(block: list[ast.stmt]) -> bool:
    match block:
        case [*_, ast.If(_, body, otherwise)]:
            return _always_returns(body) and _always_returns(otherwise)
    return bool(block) and isinstance(block[-1], ast.Return)


def _require_no_outer_loop(draft: Draft, part: list[ast.stmt]) -> None:
    """It may stand in one, but must not leave it, or hand a value to its next round unseen."""
    syntax = draft.syntax
    for node in nodes_in(part, ast.AST):
        if isinstance(node, ast.Break | ast.Continue):
            loop = next(each for each in syntax.ancestors(node) if isinstance(each, _LOOPS))
            require(_is_within(loop, part))
    if syntax.in_loop(part[0]):
        stored = {each.id for each in _names(part) if is_store(each)}
        carried = stored & {each.id for each in _inputs(draft, part)}
        require(carried <= {each.id for each in _outputs(draft, part)})


def _name(draft: Draft, kind: str) -> str:
    function, owner = draft.function, draft.syntax.class_of(draft.node)
    words = owner.name if owner and function.name == "forward" else function.name
    return f"_{re.sub('(?<=[a-z0-9])(?=[A-Z])', '_', words).lower().strip('_')}_{kind}"


def _statement_of(draft: Draft) -> ast.stmt:
    """That of the finding, or the one around it that must move as a whole."""
    syntax = draft.syntax
    statement = syntax.statement_of(draft.node)
    if isinstance(statement, ast.If):
        if any(isinstance(each, ast.Break | ast.Continue) for each in statement.body):
            loops = (each for each in syntax.ancestors(statement) if isinstance(each, _LOOPS))
            return required(next(loops, None))
        while syntax.text(statement).startswith("elif"):
            statement = syntax.statement_of(syntax.parent(statement))
    require(isinstance(statement, (*_LOOPS, ast.If, ast.Assign, ast.Return)))
    return statement


def _grown(draft: Draft, first_statement: ast.stmt, *, may_call_layers: bool) -> list[ast.stmt]:
    """With its neighbours, as far as it takes for only tensors and numbers to go in and out."""
    block = draft.syntax.block_of(first_statement)
    first = last = block.index(first_statement)
    while True:
        part = block[first : last + 1]
        require(end(part[-1])[0] - part[0].lineno < _MOST_LINES, _TOO_LARGE)
        nodes = nodes_in(part, ast.AST)
        for call in (each for each in nodes if isinstance(each, ast.Call)):
            if _is_own(call.func):  # Checked early, as the rest is slow.
                is_layer = may_call_layers and callers.built_as(draft.syntax, call.func)
                require(is_layer, NO_PLAIN_LAYER, call.func)
        returns = any(isinstance(each, ast.Return) for each in nodes)
        if odd := next((n for n in _inputs(draft, part) if not _can_be_passed(draft, n)), None):
            require(first > 0, _UNPASSABLE, odd)
            first -= 1
        elif returns and not _always_returns(part):
            last += 1
        elif returns or all(seen_tensors(draft, each) for each in _outputs(draft, part)):
            return part
        else:
            last += 1
        require(last < len(block))


def _is_own(function: ast.expr) -> bool:
    return isinstance(function, ast.Attribute) and getattr(function.value, "id", "") == "self"


def _is_within(node: Located, part: list[ast.stmt]) -> bool:
    return start(part[0]) <= start(node) < end(part[-1])


def _names(part: list[ast.stmt]) -> list[ast.Name]:
    return sorted((each for each in nodes_in(part, ast.Name) if each.id != "self"), key=start)


def _inputs(draft: Draft, part: list[ast.stmt]) -> Iterator[ast.Name]:
    """The mentions of local names that may see a value from before it."""
    syntax = draft.syntax
    leaving = {each.id for each in _outputs(draft, part)}
    for name in _names(part):
        is_read = syntax.is_read(name)
        # A name that it may leave as it was must go in, to come out again.
        is_kept = not is_read and name.id in leaving and not always_assigns(part, name.id)
        if (is_read or is_kept) and any(not _is_within(n, part) for n in reaching(syntax, name)):
            yield name


def _outputs(draft: Draft, part: list[ast.stmt]) -> Iterator[ast.Name]:
    """The reads elsewhere of what it assigns."""
    for name in filter(is_store, _names(part)):
        yield from (read for read in readers(draft.syntax, name) if not _is_within(read, part))


def _seen_as(draft: Draft, name: ast.Name) -> ast.expr:
    """A mention of it that has a value, which the target of an assignment lacks."""
    reads = (each for each in (name, *draft.syntax.reads(name)) if draft.values(each))
    return next(reads, name)


def _can_be_passed(draft: Draft, name: ast.Name) -> bool:
    with suppress(Unsuitable):
        _annotation(draft, _seen_as(draft, name))
        return True
    return False


def _annotation(draft: Draft, node: ast.expr) -> str | None:
    """Empty for a tensor, and None for a size, which is passed as one."""
    if seen_tensors(draft, node):
        return ""
    if draft.gives(node, Size):
        require(draft.gives_size_as_read(node) or numbers.seems_whole(draft, node))
        return None
    require(draft.gives(node, Const | Plain), _UNPASSABLE, node)
    require(not any(getattr(each, "frozen_by", None) for each in draft.values(node)))
    return f": {script_type(draft, node)}"

"""A tensor that is kept until the size changes, computed afresh in an export."""

import ast
import re
from collections.abc import Sequence
from itertools import islice

from tslint.analysis.values import Function as KnownFunction
from tslint.analysis.values import Partial
from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.file_facts import has_identifier
from tslint.rules.rewrites.additions import unused_name
from tslint.rules.rewrites.choices import branch_of, sides_of
from tslint.rules.rewrites.draft import SUM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.export_mode import decide, while_exporting
from tslint.rules.rewrites.facts.attribute_writers import (
    is_written,
    require_sole_writer,
    written_attributes,
)
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import Function, Syntax, end, is_store, same, start

_OF_THE_SHAPE = re.compile(r"shape|size|dtype|device|dim|ndim|new_(zeros|ones|full)")
_NOT_REPEATABLE = "rand|normal|uniform|bernoulli|dropout|empty|Parameter|register_"


def recompute_while_tracing(draft: Draft) -> str:
    """Eager mode keeps its cache, and with it whatever another file or a checkpoint puts there."""
    branch = branch_of(draft)
    match sides_of(draft, branch):
        case ([ast.Return(None)], refill):
            outcome = False
        case (refill, []):
            outcome = True
        case _:
            raise Unsuitable
    _require_refill_from_sizes(draft, refill)
    if not draft.on_trial:  # Some versions refuse a `forward` that assigns tensor attributes.
        draft.only_for("trace", "script", cure="computing it afresh")
    decide(draft, branch.test, outcome)
    draft.assume("it depends on nothing but the sizes")
    if any(isinstance(each, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for each in ast.walk(branch.test)):
        draft.assume("a longer one starts as a shorter one")
    return "compute it afresh while tracing"


def private_cache(draft: Draft) -> str:
    """A dict keyed by sizes. An export gets an empty one, so it finds and leaves nothing."""
    syntax, function = draft.syntax, draft.function
    filled = [each for each in nodes_in(function.body, ast.Subscript) if is_store(each)]
    asked = [_asked(each) for each in ast.walk(function)]
    caches = [each for each in filled if any(n and same(each.value, n) for n in asked)]
    require(len(caches) == 1)
    cache, key = caches[0].value, caches[0].slice
    require(
        isinstance(cache, ast.Attribute)
        or not (isinstance(cache, ast.Name) and syntax.is_local(cache))
    )
    mentions = [n for n in nodes_in(function.body, ast.expr) if same(n, cache)]
    require(not any(map(is_store, mentions)))
    keys = [n for n in nodes_in(function.body, ast.expr) if same(n, key) and not is_store(n)]
    keys = [n for n in keys if any(syntax.taker_of(n) in _users(syntax, each) for each in mentions)]
    lines = {syntax.statement_of(each) for each in (*mentions, syntax.definition(key))}
    require(not lines.isdisjoint((draft.node, *syntax.ancestors(draft.node))))
    draft.for_export_alone()
    first = next(each for each in function.body if end(each) > min(map(start, mentions)))
    name, exporting = unused_name("cache", syntax.facts.identifiers), while_exporting(draft)
    opening = f"{name} = {{}} if {exporting} else {draft.code(cache)}\n"
    draft.insert_lines(first.lineno, required(syntax.margin(first)) + opening)
    for mention in mentions:
        draft.replace(mention, name)
    for each in {syntax.definition(each) for each in keys}:  # A size cannot be hashed there.
        draft.replace(each, f"(None if {exporting} else {draft.code(each, SUM)})")
    draft.assume("the dict is only a cache, of which one call uses one entry")
    return "compute the entry afresh while exporting"


def _asked(node: ast.AST) -> ast.expr | None:
    """The container of `key in cache` or `cache.get(key)`."""
    match node:
        case ast.Compare(_, [ast.In() | ast.NotIn()], [ast.Call(ast.Attribute(cache, "keys"))]):
            return cache
        case ast.Compare(_, [ast.In() | ast.NotIn()], [cache]) | ast.Call(
            ast.Attribute(cache, "get")
        ):
            return cache
    return None


def _users(syntax: Syntax, cache: ast.expr) -> list[ast.AST]:
    """The lookups that this mention of the dict may be part of."""
    return list(
        islice(syntax.ancestors(cache), 3 if isinstance(syntax.parent(cache), ast.Attribute) else 1)
    )


def uncached_call(draft: Draft) -> str:
    """A call of a function under `functools.lru_cache`, which cannot hash an exported size."""
    call, facts = draft.call, draft.syntax.facts
    decorators = (n for each in _definitions(draft.syntax, call) for n in each.decorator_list)
    names = {facts.full_name(getattr(each, "func", each)) for each in decorators}
    require(names & {"functools.lru_cache", "functools.cache"})
    draft.for_export_alone()
    function = draft.code(call.func)
    bare = f"{function}.__wrapped__"
    if isinstance(call.func, ast.Attribute) and names.isdisjoint(("staticmethod", "classmethod")):
        bare += f".__get__({draft.code(call.func.value)})"
    draft.replace(call.func, f"{bare} if {while_exporting(draft)} else {function}")
    draft.assume("the function gives the same each time")
    return "call it without its cache while exporting"


def _require_refill_from_sizes(draft: Draft, refill: Sequence[ast.AST]) -> None:
    syntax = draft.syntax
    require(all(isinstance(each, ast.Assign) for each in refill))
    nodes = nodes_in(refill, ast.AST)
    stored = written_attributes(syntax, refill)
    require(stored and stored.isdisjoint(syntax.facts.parameters))
    for node in nodes:
        if isinstance(node, ast.Attribute) and node.attr in stored and not is_written(syntax, node):
            written = (n for n in nodes if getattr(n, "attr", "") == node.attr and is_store(n))
            require(any(syntax.dominates(each, node) for each in written))
        elif isinstance(node, ast.Name) and any(t.live for t in seen_tensors(draft, node)):
            is_own = any(each in nodes for each in syntax.stores(node))
            reason = "the cache may depend on the values of {}, and not only on sizes"
            require(is_own or _gives_only_its_shape(syntax, node), reason, node)
        elif isinstance(node, ast.Call):
            _require_repeatable(draft, node)
    require_sole_writer(draft, refill)


def _definitions(syntax: Syntax, call: ast.AST) -> list[Function]:
    name = called_name(call)
    return [n for n in ast.walk(syntax.tree) if isinstance(n, Function) and n.name == name]


def _require_repeatable(draft: Draft, call: ast.Call) -> None:
    """No layer, whose weights change, and no random numbers."""
    require(not has_identifier(call.func, _NOT_REPEATABLE), "{} may differ each time", call)
    seen = draft.values(call.func)
    if any(isinstance(value, KnownFunction | Partial) for value in seen):
        found = _definitions(draft.syntax, call)
        require(len(found) == 1 and not has_identifier(found[0], _NOT_REPEATABLE))
        callees = (node.func for node in nodes_in(found, ast.Call))
        require(not any(re.fullmatch(r"self\.\w+", ast.unparse(each)) for each in callees))
    else:
        require(not re.fullmatch(r"self\.\w+(\[.*\])?", ast.unparse(call.func)))
    code = [call, *_definitions(draft.syntax, call)]
    for name in {node.attr for node in nodes_in(code, ast.Attribute)}:
        require(name not in draft.syntax.facts.parameters and name != "weight")


def _gives_only_its_shape(syntax: Syntax, node: ast.expr, depth: int = 2) -> bool:
    parent = syntax.parent(node)
    if isinstance(parent, ast.Subscript) and parent.value is node:
        return _gives_only_its_shape(syntax, parent, depth)
    if isinstance(parent, ast.Attribute):
        return bool(_OF_THE_SHAPE.fullmatch(parent.attr))
    if re.fullmatch(r"(zeros|ones|full)_like|type_as|to|_move_like", called_name(parent)):
        return True
    found = _definitions(syntax, parent)
    if not depth or len(found) != 1 or not isinstance(parent, ast.Call) or node not in parent.args:
        return False
    names = [each.arg for each in found[0].args.args if each.arg not in ("self", "cls")]
    mentions = [
        n for name in names[parent.args.index(node) :][:1] for n in syntax.mentions(found[0], name)
    ]
    return all(_gives_only_its_shape(syntax, each, depth - 1) for each in mentions)

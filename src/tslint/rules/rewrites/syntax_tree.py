"""A whole file as `ast` sees it: who holds a node, what binds a name, and the text of either."""

import ast
import operator
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, wraps
from typing import Any, TypeVar, cast

from tslint.analysis.source.parsing import ParseError, parse_as_written
from tslint.core.source import Source
from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import children, nodes_by_type
from tslint.rules.file_facts import FileFacts

Function = ast.FunctionDef | ast.AsyncFunctionDef
Located = ast.expr | ast.stmt | ast.keyword | ast.arg | ast.alias
Position = tuple[int, int]
Splice = tuple[Position, Position, str]
"""The text for what lies between two places."""
COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_PURE_CALLS = frozenset(
    ("size", "numel", "dim", "len", "min", "max", "abs", "tuple", "list", "any")
)
_Question = TypeVar("_Question", bound=Callable[..., Any])


def remembered(question: _Question) -> _Question:
    """For a function of a `Syntax` and its nodes alone. No caller may change the answer."""

    @wraps(question)
    def ask(syntax: "Syntax", *about: Hashable) -> Any:
        key = (question, about)
        if key not in syntax.answers:
            syntax.answers[key] = question(syntax, *about)
        return syntax.answers[key]

    return cast(_Question, ask)


class Syntax:
    def __init__(self, source: Source, tree: ast.Module) -> None:
        self.source, self.tree = source, tree
        self._parents: dict[ast.AST, ast.AST] = {}
        self._indexed: set[ast.AST] = set()
        self.answers: dict[Hashable, Any] = {}

    @cached_property
    def facts(self) -> FileFacts:
        return FileFacts(self.tree)

    def parent(self, node: ast.AST) -> ast.AST:
        # Most of a file is never asked about, so each function is indexed on its own.
        if node not in self._parents:
            line = getattr(node, "lineno", None)
            if top := line and self.top_at(line):
                self._index(self.tree, [top], line)
        if node not in self._parents:
            self._index(self.tree, children(self.tree), None)
        return self._parents[node]

    def _index(self, holder: ast.AST, parts: list[ast.AST], line: int | None) -> None:
        for part in parts:
            self._parents[part] = holder
            is_elsewhere = isinstance(part, ast.stmt) and line and not _spans(part, line)
            if is_elsewhere or part in self._indexed:
                continue
            if isinstance(part, ast.ClassDef):
                self._index(part, children(part), line)
                continue
            self._indexed.add(part)
            pending = [part]
            for node in pending:
                for child in children(node):
                    self._parents[child] = node
                    pending.append(child)

    def top_at(self, line: int) -> ast.stmt | None:
        body = self.tree.body
        at = bisect_left(body, line, key=lambda top: top.end_lineno or 0)
        return body[at] if at < len(body) else None

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node is not self.tree:
            node = self.parent(node)
            yield node

    def taker_of(self, node: ast.AST) -> ast.AST:
        """Its parent, which for the value of a keyword is the call."""
        parent = self.parent(node)
        return self.parent(parent) if isinstance(parent, ast.keyword) else parent

    def statement_of(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self.parent(node)
        return node

    @remembered
    def function_of(self, node: ast.AST) -> Function | None:
        """The outermost function around it. Its closures share its names."""
        around = [each for each in self.ancestors(node) if isinstance(each, Function)]
        return around[-1] if around else None

    def class_of(self, node: ast.AST) -> ast.ClassDef | None:
        return next((n for n in self.ancestors(node) if isinstance(n, ast.ClassDef)), None)

    def class_named(self, name: str) -> ast.ClassDef | None:
        """The first of that name at the top of the file."""
        classes = (each for each in self.tree.body if isinstance(each, ast.ClassDef))
        return next((each for each in classes if each.name == name), None)

    def scope_of(self, node: ast.AST) -> ast.AST:
        return self.function_of(node) or self.tree

    @remembered
    def mentions(self, scope: ast.AST, word: str) -> list[ast.expr]:
        """The names `word`, or with a leading dot the attributes, in the order of the text."""
        return sorted(self._words(scope).get(word, ()), key=start)

    @remembered
    def _words(self, scope: ast.AST) -> dict[str, list[ast.expr]]:
        nodes, found = self.nodes(scope), defaultdict(list)
        for name in nodes[ast.Name]:
            found[name.id].append(name)
        for attribute in nodes[ast.Attribute]:
            found[f".{attribute.attr}"].append(attribute)
        return found

    @remembered
    def nodes(self, scope: ast.AST) -> defaultdict[type, list[Any]]:
        """All that it holds, by type."""
        return self.facts.nodes if scope is self.tree else nodes_by_type(scope)

    def reads(self, name: ast.Name) -> list[ast.expr]:
        return [n for n in self.mentions(self.scope_of(name), name.id) if not is_store(n)]

    @remembered
    def stores(self, name: ast.Name) -> list[ast.expr]:
        return [n for n in self.mentions(self.scope_of(name), name.id) if is_store(n)]

    @remembered
    def parameter(self, name: ast.Name) -> ast.arg | None:
        for around in self.ancestors(name):
            if isinstance(around, Function | ast.Lambda):
                for each in children(around.args):
                    if isinstance(each, ast.arg) and each.arg == name.id:
                        return each
        return None

    def is_local(self, name: ast.Name) -> bool:
        """Whether its scope assigns it, or takes it as a parameter."""
        return bool(self.stores(name) or self.parameter(name))

    def is_read(self, mention: ast.expr) -> bool:
        """Whether its value is used, as that of the `n` in `n += 1` is."""
        return not is_store(mention) or isinstance(self.parent(mention), ast.AugAssign)

    def assigned(self, target: ast.expr) -> ast.expr | None:
        """What `target = value` or `target, other = value, more` gives it."""
        match self.parent(target):
            case ast.Assign(value=value) | ast.AnnAssign(value=value) | ast.NamedExpr(value=value):
                return value
            case ast.Tuple(elts=targets) as holder:
                values = self.assigned(holder)
                if isinstance(values, ast.Tuple) and len(values.elts) == len(targets):
                    starred = any(isinstance(n, ast.Starred) for n in (*targets, *values.elts))
                    return None if starred else values.elts[targets.index(target)]
        return None

    def definition(self, node: ast.expr) -> ast.expr:
        """The value of a local name that is bound just once; of anything else, itself."""
        if isinstance(node, ast.Name) and not self.parameter(node) and self.function_of(node):
            stores = self.stores(node)
            if len(stores) == 1 and self.dominates(stores[0], node):
                return self.assigned(stores[0]) or node
        return node

    def dominates(self, earlier: ast.AST, later: Located) -> bool:
        """Whether the statement of `earlier` has always run by the time `later` does."""
        statement = self.statement_of(earlier)
        following = [n for n in self.block_of(statement) if start(n) >= end(statement)]
        return any(start(n) <= start(later) <= end(n) for n in following)

    def block_of(self, statement: ast.stmt) -> list[ast.stmt]:
        fields = (value for _, value in ast.iter_fields(self.parent(statement)))
        return next(each for each in fields if isinstance(each, list) and statement in each)

    def in_loop(self, node: ast.AST) -> bool:
        return any(isinstance(each, ast.For | ast.While) for each in self.ancestors(node))

    def is_current(self, value: ast.expr, at: Located) -> bool:
        """Whether the names in `value` still mean at `at` what they did where it is written."""
        if self.statement_of(value) is self.statement_of(at):
            return True
        for name in (node for node in ast.walk(value) if isinstance(node, ast.Name)):
            for store in self.stores(name):
                between = start(self.statement_of(value)) <= start(store) <= start(at)
                is_own = self.statement_of(store) is self.statement_of(at)
                if (between and not is_own) or (start(store) > start(value) and self.in_loop(at)):
                    return False
        return True

    def place(self, position: Position) -> Position:
        """From `ast`'s bytes counted from 0 to an edit's characters counted from 1."""
        line, offset = position
        text = self.source.lines[line - 1]
        return line, 1 + (offset if text.isascii() else len(text.encode()[:offset].decode()))

    def between(self, first: Position, last: Position) -> str:
        (line, column), (end_line, end_column) = self.place(first), self.place(last)
        lines = self.source.lines[line - 1 : end_line]
        lines[-1] = lines[-1][: end_column - 1]
        return "\n".join(lines)[column - 1 :]

    def text(self, node: Located) -> str:
        return self.between(start(node), end(node))

    def text_with(self, first: Position, last: Position, changes: Mapping[Located, str]) -> str:
        """The text between two places, with other text for some nodes, which do not overlap."""
        return self.spliced(first, last, [(start(n), end(n), text) for n, text in changes.items()])

    def spliced(self, first: Position, last: Position, splices: Iterable[Splice]) -> str:
        pieces = []
        for cut, resumed, text in sorted(splices):
            pieces += [self.between(first, cut), text]
            first = resumed
        return "".join(pieces) + self.between(first, last)

    def margin(self, statement: ast.stmt) -> str | None:
        """Its indentation, if it starts its line."""
        before = self.between((statement.lineno, 0), start(statement))
        return None if before.strip() else before

    def end_of_line(self, line: int) -> Position:
        return line, len(self.source.lines[line - 1].encode())

    def rest_of_line(self, position: Position) -> str:
        line, column = self.place(position)
        return self.source.lines[line - 1][column - 1 :]


@lru_cache(maxsize=4)
def syntax_of(source: Source) -> Syntax | None:
    """None where the file is newer than this Python, which could not check a rewrite either."""
    try:
        return Syntax(source, parse_as_written(source.text))
    except (SyntaxError, ParseError, RecursionError):
        return None


def start(node: Located) -> Position:
    return node.lineno, node.col_offset


def end(node: Located) -> Position:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def _spans(statement: ast.stmt, line: int) -> bool:
    return statement.lineno <= line <= end(statement)[0]


def removal(items: Sequence[Located], item: Located) -> Splice:
    """Takes one of the items that commas separate away, with its comma."""
    place = items.index(item)
    if place + 1 < len(items):
        return start(item), start(items[place + 1]), ""
    return end(items[place - 1]) if place else start(item), end(item), ""


def is_store(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def same(one: ast.AST, other: ast.AST) -> bool:
    return ast.unparse(one) == ast.unparse(other)


def negation(test: ast.expr) -> ast.expr:
    return ast.copy_location(ast.UnaryOp(ast.Not(), test), test)


def number(node: ast.AST | None) -> int | float | None:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=inner) if (found := number(inner)) is not None:
            return -found
    return None


def is_pure(node: ast.AST) -> bool:
    """Whether it may as well be evaluated twice, or not at all."""
    return not any(
        isinstance(each, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await)
        or (isinstance(each, ast.Call) and called_name(each) not in _PURE_CALLS)
        for each in ast.walk(node)
    )

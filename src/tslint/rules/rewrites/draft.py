"""A fix in the making: the code that it is about, its edits, and what it assumes."""

import ast
from collections.abc import Callable, Sequence
from types import UnionType
from typing import TypeVar

from tslint.analysis.values import External, Size, Value
from tslint.catalogue.operators.cures import Cure
from tslint.core.finding import Edit, Fix
from tslint.core.targets import CAPTURE_NOUNS, TRACERS, Capture
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.syntax_tree import Function, Located, Position, Syntax, end, start

_T = TypeVar("_T")

SUM, PRODUCT, SIGN, POWER, ATOM = range(1, 6)
"""How tightly an expression binds. Anything looser than a sum counts as 0."""
_BINDING: dict[type, int] = {
    **dict.fromkeys((ast.Add, ast.Sub), SUM),
    **dict.fromkeys((ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.MatMult), PRODUCT),
    **dict.fromkeys((ast.UAdd, ast.USub, ast.Invert), SIGN),
    ast.Pow: POWER,
}
_LOOSE = (ast.BoolOp, ast.Compare, ast.IfExp, ast.Lambda, ast.NamedExpr, ast.Tuple)
_LONGEST_QUOTE = 60
_THE_REWRITE = "the rewrite for this code"


class Unsuitable(Exception):
    """This rewrite is not right for this code.

    It has a reason only where the rewrite's pattern matched, and something else blocks it. Each
    `{}` of the reason stands for one subject, so that most reasons never have to be formatted.
    """

    def __init__(self, reason: str | None = None, *subjects: ast.AST | str) -> None:
        self.reason, self._subjects = reason, subjects

    def explained(self) -> str | None:
        texts = (each if isinstance(each, str) else _excerpt(each) for each in self._subjects)
        return self.reason and self.reason.format(*texts)


def _excerpt(node: ast.AST) -> str:
    line = ast.unparse(node).strip().partition("\n")[0]
    return f"`{line}`" if len(line) <= _LONGEST_QUOTE else f"`{line[:_LONGEST_QUOTE]}...`"


def require(condition: object, reason: str | None = None, *subjects: ast.AST | str) -> None:
    if not condition:
        raise Unsuitable(reason, *subjects)


def required(value: _T | None, reason: str | None = None) -> _T:
    if value is None:
        raise Unsuitable(reason)
    return value


class Draft:
    def __init__(
        self,
        syntax: Syntax,
        node: ast.expr | ast.stmt,
        values: Callable[[ast.expr], Sequence[Value]],
        captures: frozenset[Capture],
        *,
        cures: Sequence[Cure] = (),
        on_trial: bool = False,
    ) -> None:
        self.cures = cures
        self.syntax, self.node, self.captures = syntax, node, captures
        self.is_traced = not captures.isdisjoint(TRACERS)
        self.is_exported = not captures.isdisjoint(("export", "onnx"))
        self.on_trial = on_trial
        """Only a run can get it accepted, so it may go without signs that its assumptions hold."""
        self.values = values
        """Everything that the analysis saw an expression of this function give."""
        self._edits: list[Edit] = []
        self._assumptions: list[str] = []

    @property
    def function(self) -> Function:
        return required(self.syntax.function_of(self.node))

    @property
    def call(self) -> ast.Call:
        if not isinstance(self.node, ast.Call):
            raise Unsuitable
        return self.node

    def callee(self, node: ast.AST) -> str:
        """The full name of the outside function that this calls, or nothing."""
        seen = self.values(node.func) if isinstance(node, ast.Call) else ()
        names = {each.name if isinstance(each, External) else "" for each in seen}
        return names.pop() if len(names) == 1 else ""

    def gives(self, node: ast.expr, kind: type | UnionType) -> bool:
        """Whether the analysis reached this expression, and saw only values of this kind."""
        return bool(self.values(node)) and self.gives_nothing_but(node, kind)

    def gives_nothing_but(self, node: ast.expr, kind: type | UnionType) -> bool:
        """As `gives`, but also true of an expression that the analysis did not reach."""
        return all(isinstance(each, kind) for each in self.values(node))

    def gives_size_as_read(self, node: ast.expr) -> bool:
        """Whether it is an axis or a count of elements, with no arithmetic on it."""
        seen = self.values(node)
        return bool(seen) and all(isinstance(each, Size) and each.is_as_read for each in seen)

    def not_for(self, *captures: Capture, cure: str = _THE_REWRITE) -> None:
        """Passes with a reason, so call it only once the rewrite's pattern has matched."""
        if barred := self.captures.intersection(captures):
            raise Unsuitable("{} is not offered for {}", cure, CAPTURE_NOUNS[min(barred)])

    def only_for(self, *captures: Capture, cure: str = _THE_REWRITE) -> None:
        self.not_for(*self.captures.difference(captures), cure=cure)

    def for_export_alone(self, *, spares_trace: bool = False) -> None:
        """For a rewrite that leaves a trace as it was, so that only a run can find it enough."""
        require(self.is_exported)
        self.not_for("script")
        if not self.on_trial and not spares_trace:
            self.not_for(*TRACERS)
        self.is_traced = False

    def attempt(self, rewrite: Callable[["Draft"], object]) -> None:
        """Adds the edits of a further rewrite, unless that is unsuitable."""
        edits, assumptions = list(self._edits), list(self._assumptions)
        try:
            rewrite(self)
        except Unsuitable:
            self._edits, self._assumptions = edits, assumptions

    def assume(self, assumption: str) -> None:
        self._assumptions.append(assumption)

    def quote(self, node: ast.expr) -> str:
        return f"`{ast.unparse(node)}`"

    def code(self, node: ast.expr, binding: int = 0) -> str:
        """Its text, in parentheses if it would otherwise bind less tightly than this."""
        return enclosed(self.syntax.text(node), binding)

    def edit(self, first: Position, last: Position, text: str) -> None:
        cut, resumed = self.syntax.place(first), self.syntax.place(last)
        edit = Edit(*cut, *resumed, text)
        for other in self._edits:
            is_apart = (other.end_line, other.end_column) <= cut or resumed <= (
                other.line,
                other.column,
            )
            require(is_apart or other == edit)
        self._edits.append(edit)

    def insert_lines(self, before: int, text: str) -> None:
        require(before <= len(self.syntax.source.lines))
        self._edits.append(Edit(before, 1, before, 1, text))

    def replace(self, node: Located, text: str) -> None:
        before = self.syntax.between((node.lineno, 0), start(node))
        if isinstance(node, ast.expr):
            after = self.syntax.rest_of_line(end(node))
            is_enclosed = before.endswith("(") and after.startswith(")")
            text = enclosed(text, 0 if is_enclosed else self._binding_at(node))
        self.edit(start(node), end(node), f" {text}" if before[-1:].isalpha() else text)

    def _binding_at(self, node: ast.expr) -> int:
        match self.syntax.parent(node):
            case ast.BinOp(left=left, op=operator):
                binding = _BINDING.get(type(operator), SUM)
                return binding if node is left and binding != POWER else binding + 1
            case ast.UnaryOp():
                return SIGN
            case ast.Attribute(value=head) | ast.Subscript(value=head) | ast.Call(func=head):
                return ATOM if node is head else 0
        return 0

    def drop_read(self, name: ast.expr) -> None:
        """This read of a local name goes away. If it is the only one, so does the assignment."""
        syntax = self.syntax
        if not isinstance(name, ast.Name) or syntax.definition(name) is name:
            return
        if syntax.statement_of(name) is not syntax.statement_of(self.node):
            return  # It is read by another definition, which may stay.
        statement = syntax.statement_of(syntax.stores(name)[0])
        match statement:
            case ast.Assign(targets=[ast.Name()]) if syntax.reads(name) == [name]:
                is_alone = syntax.margin(statement) and not syntax.rest_of_line(end(statement))
                if is_alone and "#" not in syntax.text(statement):
                    self.edit((statement.lineno, 0), (end(statement)[0] + 1, 0), "")

    def call_text(
        self, call: ast.Call, head: str, *, drop: Sequence[Located] = (), add: Sequence[str] = ()
    ) -> str:
        """`head` with the call's arguments, laid out as they are, less some and with more."""
        syntax = self.syntax
        written: list[Located] = sorted([*call.args, *call.keywords], key=start)
        kept = [each for each in written if each not in drop]
        if not kept:
            return f"{head}({', '.join(add)})"
        text = syntax.between(end(call.func), end(call))
        require(text.lstrip().startswith("("))
        if "\n" not in text or written[: len(kept)] != kept:
            return f"{head}({', '.join([*map(syntax.text, kept), *add])})"
        opening = syntax.between(end(call.func), end(kept[-1]))
        closing = syntax.between(end(written[-1]), end(call))
        own_line = syntax.between((written[-1].lineno, 0), start(written[-1]))
        gap = ", " if own_line.strip() else f",\n{own_line}"
        return head + opening + "".join(gap + each for each in add) + closing

    def unindented(self, text: str, block: Sequence[ast.stmt]) -> str:
        """The text of these statements, in which a line inside brackets may start further left."""
        require_no_long_string(block)
        margin = required(self.syntax.margin(block[0]) or None)
        return "\n".join(line.removeprefix(margin) for line in text.split("\n"))

    def finished(self, message: str) -> Fix:
        if assumptions := " and ".join(dict.fromkeys(self._assumptions)):
            message = f"{message}, assuming that {assumptions}"
        return Fix(not assumptions, message, tuple(dict.fromkeys(self._edits)))


def require_no_long_string(block: Sequence[ast.stmt]) -> None:
    """Moving a block to the left would change the text of a string that runs over several lines."""
    strings = (n for n in nodes_in(block, ast.expr) if isinstance(n, ast.Constant | ast.JoinedStr))
    require(all(each.lineno == each.end_lineno for each in strings))


def enclosed(text: str, binding: int) -> str:
    try:
        node = ast.parse(text, mode="eval").body
    except SyntaxError:
        return f"({text})"  # It runs over several lines, which only brackets allow.
    if isinstance(node, ast.BinOp | ast.UnaryOp):
        own = _BINDING.get(type(node.op), 0)
    else:
        own = 0 if isinstance(node, _LOOSE) else ATOM
    is_bare = node.col_offset == 0 and not (isinstance(node, ast.Tuple) and text[0] == "(")
    return f"({text})" if own < binding and is_bare else text

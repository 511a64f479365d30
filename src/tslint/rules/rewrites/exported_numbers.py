"""Python's and NumPy's functions of a size, in forms that `torch.export` follows."""

import ast
import re
from collections.abc import Callable, Sequence

from tslint.analysis.values import Seq, Size, Sizes, Table, Tensor
from tslint.rules.ast_calls import is_open_ended
from tslint.rules.ast_walks import children, nodes_in
from tslint.rules.rewrites.additions import helpers, module_name
from tslint.rules.rewrites.draft import ATOM, Draft, enclosed, require
from tslint.rules.rewrites.facts.origins import expressions_behind
from tslint.rules.rewrites.facts.tensor_kinds import Kind, kind_of
from tslint.rules.rewrites.syntax_tree import Located, end, number, start

_ROUNDS = re.compile(r"int|round|(math|numpy)\.(floor|ceil|trunc)|numpy\.round")
_IS_REAL = re.compile(r"(math|numpy)\.(sqrt|exp|log(2|10|1p)?|sin|cos|tanh?)")
_EXTREMES = {"numpy.maximum": "sym_max", "numpy.minimum": "sym_min"}
_HELPERS = {
    "_size_len": '''def {name}(items):
    """`len(items)`, which would fix the first axis of a tensor that is exported."""
    return items.shape[0] if {torch}.is_tensor(items) else len(items)
''',
    "_size_factor": '''def {name}(factor):
    """Makes an export multiply in float64, where float32 would round a size another way."""
    is_inexact = isinstance(factor, float) and factor * 1024 % 1
    if is_inexact and {torch}.compiler.is_exporting():
        return {torch}.tensor(factor, dtype={torch}.float64)
    return factor
''',
    "_size_math": '''def {name}(function, value):
    """`function(value)`, with a size or a tensor's value kept in an exported graph."""
    name = "trunc" if function is int else function.__name__
    if isinstance(value, ({torch}.SymInt, {torch}.SymFloat)):
        whole = {torch}.sym_int(value)
        if name in ("trunc", "floor", "ceil"):
            whole -= {torch}.sym_ite(value < whole, 1, 0) if name == "floor" else 0
            return whole + ({torch}.sym_ite(value > whole, 1, 0) if name == "ceil" else 0)
        value = {torch}.scalar_tensor(value, dtype={torch}.float64)
    elif not ({torch}.is_tensor(value) and {torch}.compiler.is_exporting()):
        return function(value)
    value = getattr(value.double(), name)()
    return value.long().item() if name in ("trunc", "floor", "ceil", "round") else value
''',
}


def followed_numbers(draft: Draft) -> str:
    """On trial, all of the function's at once: any that is left would fix the size again."""
    require(NumberForms(draft).within(header_of(draft) if draft.on_trial else [draft.node]))
    return _write(draft, draft.function.body if draft.on_trial else [draft.node])


def header_of(draft: Draft) -> list[ast.AST]:
    """The finding's statement, less any block that it holds."""
    statement = draft.syntax.statement_of(draft.node)
    return [each for each in children(statement) if not isinstance(each, ast.stmt)]


def followed_numbers_nearby(draft: Draft) -> str:
    """A run may place the fault where a fixed number is used, and not where it was made."""
    return _write(draft, draft.function.body)


def with_its_numbers(rewrite: Callable[[Draft], str], draft: Draft) -> str:
    """An operator that now takes a varying size gains nothing if another statement fixes it."""
    message, own = rewrite(draft), draft.syntax.statement_of(draft.node)
    others = [each for each in draft.syntax.block_of(own) if each is not own]
    if not draft.is_exported or "script" in draft.captures or not NumberForms(draft).within(others):
        return message
    return f"{message}, and {_write(draft, others)}"


def _write(draft: Draft, code: Sequence[ast.AST]) -> str:
    NumberForms(draft).write(code)
    return "keep the sizes in the graph"


class NumberForms:
    """Each gives in eager mode what the call gave, so a wrong guess of a size does no harm."""

    templates = _HELPERS

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.used: set[str] = set()

    def write(self, code: Sequence[ast.AST]) -> None:
        draft, changes = self._draft, self.within(code)
        require(changes)
        draft.for_export_alone()
        for node, text in changes.items():
            draft.replace(node, text)
        helpers(draft, {name: text for name, text in self.templates.items() if name in self.used})
        draft.assume("whatever takes the number can take one that varies")

    def within(self, code: Sequence[ast.AST]) -> dict[Located, str]:
        found: dict[Located, str] = {}
        for node in code:
            if isinstance(node, ast.expr) and (text := self._form(node)):
                found[node] = text
            elif not isinstance(node, ast.Raise | ast.JoinedStr):
                found |= self.within(children(node))
        return found

    def _text(self, node: ast.expr | ast.keyword) -> str:
        return self._draft.syntax.text_with(start(node), end(node), self.within([node]))

    def _helped(self, name: str, *arguments: str) -> str:
        self.used.add(name)
        return f"{name}({', '.join(arguments)})"

    def _form(self, call: ast.expr) -> str | None:
        if not isinstance(call, ast.Call):
            return None
        draft, callee = self._draft, self._draft.callee(call)
        if call.keywords or is_open_ended(call) or not any(map(self._may_vary, call.args)):
            return None
        match callee, call.args:
            case "len", [items] if self._may_be_tensor(items):
                if kind_of(draft, items) >= Kind.ARRAY:
                    return f"{enclosed(self._text(items), ATOM)}.shape[0]"
                return self._helped("_size_len", self._text(items))
            case "float", [value]:
                return f"{module_name(draft, 'torch')}.sym_float({self._text(value)})"
            case "int", [value] if self._is_exact(value):
                return f"{module_name(draft, 'torch')}.sym_int({self._text(value)})"
            case _, [value] if _ROUNDS.fullmatch(callee):
                return self._helped("_size_math", draft.code(call.func), self._widened(value))
            case "math.sqrt", [value]:
                return f"({enclosed(self._text(value), ATOM)} ** 0.5)"
            case _, [value] if _IS_REAL.fullmatch(callee):
                return self._helped("_size_math", draft.code(call.func), self._text(value))
            case "math.log", [value, base]:
                top = self._helped("_size_math", draft.code(call.func), self._text(value))
                return f"({top} / {draft.code(call.func)}({self._text(base)}))"
            case "numpy.prod", [sizes] if draft.gives(sizes, Seq | Sizes):
                return f"{module_name(draft, 'math')}.prod({self._text(sizes)})"
            case _, [one, other] if callee in _EXTREMES and draft.gives(call, Size):
                name = f"{module_name(draft, 'torch')}.{_EXTREMES[callee]}"
                return f"{name}({self._text(one)}, {self._text(other)})"
            case "map", [ast.Name("int"), sizes]:
                return f"map({module_name(draft, 'torch')}.sym_int, {self._text(sizes)})"
        return None

    def _may_vary(self, node: ast.expr) -> bool:
        names = (each for each in nodes_in([node], ast.Name) if each.id not in ("self", "cls"))
        return any(map(self._draft.syntax.is_local, names))

    def _may_be_tensor(self, node: ast.expr) -> bool:
        value = self._draft.syntax.definition(node)
        is_listed = isinstance(value, ast.List | ast.ListComp | ast.Dict | ast.Tuple)
        return not is_listed and not self._draft.gives(node, Seq | Sizes | Table)

    def _is_exact(self, node: ast.expr) -> bool:
        """Whether it needs no helper, so that `torch.sym_int` is given no tensor."""
        forms = NumberForms(self._draft)
        forms._widened(node)
        behind = nodes_in(expressions_behind(self._draft.syntax, node), ast.Call)
        if any(_IS_REAL.fullmatch(self._draft.callee(each)) for each in behind):
            return False
        # Of arithmetic on parameters, a guess cannot tell that it is no size.
        is_arithmetic = isinstance(node, ast.BinOp) and not nodes_in([node], ast.Call)
        return forms.used <= {"_size_len"} and (
            is_arithmetic or not self._draft.gives(node, Tensor)
        )

    def _widened(self, node: ast.expr) -> str:
        """With each factor marked that float32 may not hold."""
        if not isinstance(node, ast.BinOp):
            return self._text(node)
        changes: dict[Located, str] = {n: self._widened(n) for n in (node.left, node.right)}
        if isinstance(node.op, ast.Mult | ast.Div):
            sides = (node.left, node.right) if isinstance(node.op, ast.Mult) else (node.right,)
            for side in filter(self._may_be_inexact, sides):
                changes[side] = self._helped("_size_factor", changes[side])
        return self._draft.syntax.text_with(start(node), end(node), changes)

    def _may_be_inexact(self, factor: ast.expr) -> bool:
        if (value := number(self._draft.syntax.definition(factor))) is not None:
            return bool(value * 1024 % 1)
        is_named = isinstance(factor, ast.Name) and re.search("(?i)rat|scale|factor", factor.id)
        return bool(is_named) or not self._may_vary(factor)

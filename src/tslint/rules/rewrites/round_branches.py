"""The branches of a loop's body, for rounds whose index is a tensor that Python cannot test."""

import ast
from collections.abc import Callable, Iterator, Sequence
from textwrap import indent

from tslint.analysis.values import Tensor
from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import helper
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.export_mode import one_level
from tslint.rules.rewrites.facts.reaching import always_assigns, reaching, readers
from tslint.rules.rewrites.loop_rounds import Indexing
from tslint.rules.rewrites.syntax_tree import is_store

_EITHER = '''def {name}(test, if_true, if_false, *given):
    """Calls one side with `given`. For a test that is a tensor, calls both and selects."""
    from torch.utils import _pytree as pytree

    if not {torch}.is_tensor(test):
        return if_true(*given) if test else if_false(*given)
    holds = test.reshape(()).bool()
    one = if_true(*pytree.tree_map_only({torch}.Tensor, {torch}.clone, given))
    other = if_false(*pytree.tree_map_only({torch}.Tensor, {torch}.clone, given))
    return pytree.tree_map(lambda a, b: {torch}.where(holds, a, b), one, other)
'''
_DIFFER = "the rounds differ by {}, and a loop in a graph has one body"
_Block = Sequence[ast.stmt]


def skips(block: _Block) -> Iterator[ast.Continue]:
    """Each `continue` that ends an `if` of this block."""
    for statement in block:
        match statement:
            case ast.If(body=[*_, ast.Continue() as skip], orelse=[]):
                yield skip


class Branches:
    """Writes a body in which each test of the index, or of a value, selects between both sides."""

    def __init__(
        self,
        draft: Draft,
        indexing: Indexing,
        fresh: Callable[[str], str],
        plain: Callable[[ast.stmt], str],
    ) -> None:
        self._draft, self._syntax, self._indexing = draft, draft.syntax, indexing
        self._fresh, self._plain = fresh, plain
        self._level = one_level(draft.syntax.margin(draft.function.body[0]) or "")

    def settle_expressions(self, body: _Block) -> None:
        inner_first = reversed([n for each in body for n in ast.walk(each)])
        for node in inner_first:
            if isinstance(node, ast.IfExp) and self._follows_index(node.test):
                sides = map(self._indexing.text, (node.body, node.orelse))
                self._indexing.fixed[node] = self._decision(node.test, *sides)

    def are_in(self, body: _Block) -> bool:
        return any(
            isinstance(each, ast.Continue | ast.Assert)
            or (isinstance(each, ast.If) and self._selects(each.test, [each]))
            for each in nodes_in(body, ast.stmt)
        )

    def text(self, block: _Block) -> str:
        lines = []
        for at, statement in enumerate(block):
            match statement:
                case ast.If(test, [*before, ast.Continue()], []):
                    lines.append(self._choice(test, before, block[at + 1 :]))
                    break
                case ast.If(test, one, other):
                    lines.append(self._choice(test, one, other))
                case ast.For(target, source, body, []) if self.are_in(body):
                    header = f"for {ast.unparse(target)} in {self._indexing.text(source)}:"
                    lines.append(self._under(header, self.text(body)))
                case ast.Assert():
                    self._draft.assume("the file need not make the loop's checks")
                case _:
                    for inner in nodes_in([statement], ast.If):
                        require(not self._follows_index(inner.test), _DIFFER, inner.test)
                    lines.append(self._plain(statement))
        return "\n".join(filter(None, lines))

    def _under(self, header: str, block: str) -> str:
        return f"{header}\n{indent(block or 'pass', self._level)}"

    def _follows_index(self, test: ast.expr) -> bool:
        return test not in self._indexing.fixed and self._indexing.counts(test)

    def _selects(self, test: ast.expr, code: _Block) -> bool:
        is_tensor = any(type(each) is Tensor for each in self._draft.values(test))
        is_value = is_tensor and self._indexing.varies(test)
        if test in self._indexing.fixed or not (is_value or self._follows_index(test)):
            return False
        can_both_run = all(map(self._changes_only_names, nodes_in(code, ast.AST)))
        require(can_both_run or not self._follows_index(test), _DIFFER, test)
        return can_both_run

    def _changes_only_names(self, node: ast.AST) -> bool:
        match node:
            case ast.Subscript() if is_store(node):
                return bool(self._indexing.positions(node))
            case ast.Expr(ast.Call()) | ast.AugAssign(value=ast.List()) | ast.Raise():
                return False
        name = called_name(node)
        return not name.endswith("_") or name.endswith("__")

    def _choice(self, test: ast.expr, one: _Block, other: _Block) -> str:
        if not self._selects(test, [*one, *other]):
            text = self._under(f"if ({self._indexing.text(test)}):", self.text(one))
            return f"{text}\n{self._under('else:', self.text(other))}" if other else text
        return self._selection(self._truth(test), one, other)

    def guarded(self, test: str, block: _Block) -> str:
        """The block, with no effect in a round for which the test is false."""
        require(all(map(self._changes_only_names, nodes_in(block, ast.AST))))
        return self._selection(test, block, [])

    def _selection(self, test: str, one: _Block, other: _Block) -> str:
        given, results = self._names(one, other)
        if not results:
            return ""
        names, lines = [self._fresh("if_true"), self._fresh("if_false")], []
        for name, block in zip(names, (one, other), strict=True):
            body = f"{self.text(block)}\nreturn [{', '.join(results)}]".lstrip("\n")
            lines.append(self._under(f"def {name}({', '.join(given)}):", body) + "\n")
        call = self._either(test, *names, *given)
        self._draft.assume("both sides of a branch can run in any round")
        return "\n".join([*lines, f"[{', '.join(results)}] = {call}"])

    def _names(self, one: _Block, other: _Block) -> tuple[list[str], list[str]]:
        """Of the names that the sides change: those that they take, and those that they give."""
        syntax, code = self._syntax, [*one, *other]
        inside = set(nodes_in(code, ast.AST))
        filled = (n.value for n in nodes_in(code, ast.Subscript) if is_store(n))
        pieces = {each.id for each in filled if isinstance(each, ast.Name)}
        stores = [each for each in nodes_in(code, ast.Name) if is_store(each)]
        reads = [each for each in nodes_in(code, ast.Name) if syntax.is_read(each)]
        taken = {n.id for n in reads if not inside.issuperset(reaching(syntax, n))}
        changed = pieces | {each.id for each in stores}
        leaving = {n.id for n in stores if not inside.issuperset(readers(syntax, n))}
        results = sorted(changed & (taken | leaving))
        renewed = {n for n in results if all(always_assigns(list(b), n) for b in (one, other))}
        return [each for each in results if each in taken or each not in renewed], results

    def _either(self, *arguments: str) -> str:
        return f"{helper(self._draft, '_either', _EITHER, is_last=False)}({', '.join(arguments)})"

    def _truth(self, test: ast.expr) -> str:
        match test:
            case ast.BoolOp() | ast.UnaryOp(ast.Not()) | ast.Compare(ops=[ast.NotIn()]):
                return self._decision(test, "1", "0")
            case ast.Compare(item, [ast.In()], [items]):
                return self._matches(item, items)
        return self._indexing.text(test)

    def _matches(self, item: ast.expr, items: ast.expr) -> str:
        each, text = self._fresh("each"), self._indexing.text
        return f"sum([({text(item)}) == {each} for {each} in {text(items)}])"

    def _decision(self, test: ast.expr, yes: str, no: str) -> str:
        """`yes if test else no`. It keeps the short cuts of the parts that Python can test."""
        match test:
            case ast.UnaryOp(ast.Not(), inner):
                return self._decision(inner, no, yes)
            case ast.BoolOp(sign, [*firsts, last]):
                text, is_and = self._decision(last, yes, no), isinstance(sign, ast.And)
                for part in reversed(firsts):
                    text = self._decision(part, *((text, no) if is_and else (yes, text)))
                return text
            case ast.Compare(item, [ast.NotIn()], [items]):
                return self._either(
                    self._matches(item, items), f"lambda: ({no})", f"lambda: ({yes})"
                )
        return self._either(self._truth(test), f"lambda: ({yes})", f"lambda: ({no})")

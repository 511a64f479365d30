"""A `split` or `chunk` of a varying axis, whose pieces go to a fixed number of names."""

import ast

from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.draft import Draft, require, required
from tslint.rules.rewrites.exported_numbers import NumberForms, header_of
from tslint.rules.rewrites.facts.tensor_kinds import operand_of

_PIECES = '''def {name}(count, method, whole, *args, **options):
    """`whole.split(...)` or `whole.chunk(...)`, where that gives `count` pieces."""
    if not ({torch}.is_tensor(whole) and {torch}.compiler.is_exporting()):
        return getattr(whole, method)(*args, **options)
    dim = options.pop("dim", args[1] if args[1:] else 0)
    amount, length = [*args, *options.values()][0], whole.shape[dim]
    if isinstance(amount, (list, tuple)):
        return whole.split(amount, dim)
    size = amount if method == "split" else (length + amount - 1) // amount
    sizes = [*[size] * (count - 1), length - size * (count - 1)]
    return [whole.narrow(dim, size * at, each) for at, each in enumerate(sizes)]
'''


def counted_pieces(draft: Draft) -> str:
    """An export guards the count of pieces, which the unpacking has settled already."""
    calls = nodes_in(header_of(draft), ast.Call)
    require(any(_count(draft, each) for each in calls))
    _Pieces(draft).write(draft.function.body)
    draft.assume("the file need not refuse a size that gives another count of pieces")
    return "cut the pieces without counting them while exporting"


def _count(draft: Draft, call: ast.Call) -> int:
    if called_name(call) not in ("split", "chunk") or not operand_of(draft.syntax, call)[0]:
        return 0
    if any(each.arg == "split_size_or_sections" for each in call.keywords):
        return 0  # The method has another name for it.
    match draft.syntax.parent(call):
        case ast.Assign([ast.Tuple(names) | ast.List(names)]):
            return 0 if any(isinstance(each, ast.Starred) for each in names) else len(names)
    return 0


class _Pieces(NumberForms):
    templates = NumberForms.templates | {"_pieces": _PIECES}

    def _form(self, call: ast.expr) -> str | None:
        if not isinstance(call, ast.Call) or not (count := _count(self._draft, call)):
            return super()._form(call)
        whole, rest = operand_of(self._draft.syntax, call)
        given: list[ast.expr | ast.keyword] = [required(whole), *rest, *call.keywords]
        name = f'"{called_name(call)}"'
        return self._helped("_pieces", str(count), name, *map(self._text, given))

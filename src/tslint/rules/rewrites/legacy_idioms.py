"""Spellings from before torch 0.4 that `torch.export` loses sight of."""

import ast
import re
from collections.abc import Sequence

from tslint.rules.ast_calls import called_name, is_open_ended
from tslint.rules.ast_walks import children, nodes_in
from tslint.rules.rewrites.additions import helpers, module_name
from tslint.rules.rewrites.draft import ATOM, Draft, enclosed, require
from tslint.rules.rewrites.syntax_tree import Located, end, is_store, start

_DTYPES = {
    "Tensor": "get_default_dtype()",
    "FloatTensor": "float32",
    "DoubleTensor": "float64",
    "LongTensor": "int64",
    "IntTensor": "int32",
}
_IN_PLACE = {ast.Add: "add_", ast.Sub: "sub_", ast.Mult: "mul_", ast.Div: "div_"}
_NOT_OF_VALUES = re.compile(r"size|shape|dtype|device|n?dim|is_cuda|type")
_HELPERS = {
    "_data": '''def {name}(owner):
    """`owner.data`, which an exporter takes for a constant if it is a tensor's."""
    if {torch}.is_tensor(owner) and {torch}.compiler.is_compiling():
        return owner.detach()
    return owner.data
''',
    "_set_data": '''def {name}(tensor, values):
    """`tensor.data = values`, which an exporter cannot follow."""
    if {torch}.is_tensor(tensor) and {torch}.compiler.is_compiling():
        tensor.detach().copy_(values.detach())
    else:
        tensor.data = values
''',
}


def followed_data(draft: Draft) -> str:
    """On trial, all of the function's at once, as each would be refused next."""
    own = draft.syntax.statement_of(draft.node)
    code: list[ast.AST] = [draft.node if nodes_in(children(own), ast.stmt) else own]
    require(_Forms(draft).within(code))
    return _write(draft, draft.function.body if draft.on_trial else code)


def followed_data_nearby(draft: Draft) -> str:
    """An exporter often notices what came from `.data` only where that is used."""
    return _write(draft, draft.function.body)


def _write(draft: Draft, code: Sequence[ast.AST]) -> str:
    forms = _Forms(draft)
    changes = forms.within(code)
    require(changes)
    draft.for_export_alone()
    for node, text in changes.items():
        draft.replace(node, text)
    helpers(draft, {name: text for name, text in _HELPERS.items() if name in forms.used})
    draft.assume("a tensor keeps its shape and dtype when it is given new values")
    return "replace `.data` and the legacy constructors with forms that an export follows"


class _Forms:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.used: set[str] = set()

    def within(self, code: Sequence[ast.AST]) -> dict[Located, str]:
        found: dict[Located, str] = {}
        for node in code:
            if isinstance(node, ast.expr | ast.stmt) and (text := self._form(node)):
                found[node] = text
            else:
                found |= self.within(children(node))
        return found

    def _text(self, node: ast.expr, binding: int = 0) -> str:
        text = self._draft.syntax.text_with(start(node), end(node), self.within([node]))
        return enclosed(text, binding)

    def _helped(self, name: str, *arguments: ast.expr) -> str:
        self.used.add(name)
        return f"{name}({', '.join(self._text(each, 1) for each in arguments)})"

    def _form(self, node: ast.expr | ast.stmt) -> str | None:
        draft = self._draft
        match node:
            case ast.Assign([ast.Attribute(owner, "data")], value) if ast.unparse(owner) != "self":
                return self._helped("_set_data", owner, value)
            case ast.AugAssign(ast.Attribute(owner, "data"), sign, value) if (
                type(sign) in _IN_PLACE and ast.unparse(owner) != "self"
            ):
                return (
                    f"{self._helped('_data', owner)}.{_IN_PLACE[type(sign)]}({self._text(value)})"
                )
            case ast.Attribute(owner, "data") if self._takes_values(node):
                return self._helped("_data", owner)
            case ast.Call(ast.Attribute(made, "resize_as_"), [like]) if _is_empty(made):
                return f"{self._text(made, ATOM)}.new_empty({self._text(like, ATOM)}.shape)"
            case ast.Call(ast.Attribute(made, "resize_"), [_, *_] as sizes) if _is_empty(made):
                return f"{self._text(made, ATOM)}.new_empty({', '.join(map(self._text, sizes))})"
            case ast.Call(function, [items], []) if self._holds_names(items):
                kind = draft.callee(node).removeprefix("torch.")
                if kind in _DTYPES:
                    return self._listed(
                        items, f"dtype={module_name(draft, 'torch')}.{_DTYPES[kind]}"
                    )
                if isinstance(function, ast.Attribute) and function.attr == "new":
                    model = self._text(function.value, ATOM)
                    return self._listed(items, f"dtype={model}.dtype, device={model}.device")
        return None

    def _takes_values(self, data: ast.Attribute) -> bool:
        draft = self._draft
        if (
            is_store(data)
            or ast.unparse(data.value) == "self"
            or draft.syntax.facts.full_name(data)
        ):
            return False
        return not _NOT_OF_VALUES.fullmatch(getattr(draft.syntax.parent(data), "attr", ""))

    def _holds_names(self, items: ast.expr) -> bool:
        """A legacy constructor turns each size in a list into a plain number."""
        is_listed = isinstance(items, ast.List) or self._draft.callee(items) == "range"
        names = (each for each in nodes_in([items], ast.Name) if each.id != "self")
        return is_listed and any(map(self._draft.syntax.is_local, names))

    def _listed(self, items: ast.expr, options: str) -> str:
        torch = module_name(self._draft, "torch")
        if isinstance(items, ast.Call) and not is_open_ended(items):
            return f"{torch}.arange({', '.join(map(self._text, items.args))}, {options})"
        return f"{torch}.tensor({self._text(items)}, {options})"


def _is_empty(made: ast.expr) -> bool:
    """`x.new()` or `torch.FloatTensor()`."""
    is_bare = isinstance(made, ast.Call) and not made.args
    return is_bare and called_name(made) in ("new", *_DTYPES)

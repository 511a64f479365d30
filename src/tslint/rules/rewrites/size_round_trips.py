"""Sizes that go into a tensor only to be taken out again, after which an export has lost them."""

import ast

from tslint.analysis.values import Seq, Size, Sizes
from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import ATOM, Draft, enclosed, require
from tslint.rules.rewrites.exported_numbers import NumberForms

_WRAPS = ("torch.tensor", "torch.as_tensor", "numpy.array", "numpy.asarray")


def plain_sizes(draft: Draft) -> str:
    """A run places the fault where such a number is used, which may be anywhere in the function."""
    forms = _RoundTrips(draft)
    require(any(map(forms.unwrapped, nodes_in(draft.function.body, ast.Call))))
    _RoundTrips(draft).write(draft.function.body)
    draft.assume("what goes into those tensors is sizes")
    return "use the sizes without making a tensor of them"


class _RoundTrips(NumberForms):
    def _form(self, call: ast.expr) -> str | None:
        return self.unwrapped(call) or super()._form(call)

    def unwrapped(self, call: ast.expr) -> str | None:
        match call:
            case ast.Call(ast.Attribute(held, "tolist"), []) if sizes := self._held(held, Seq):
                return f"list({sizes})"
            case ast.Call(ast.Attribute(held, "item"), []) | ast.Call(ast.Name("int"), [held]):
                return self._held(held, Size) or self._product(held)
        return None

    def _product(self, node: ast.expr) -> str | None:
        if not isinstance(node, ast.Call) or called_name(node) != "prod" or node.keywords:
            return None
        is_function = self._draft.callee(node) in ("torch.prod", "numpy.prod")
        operands = node.args if is_function else [getattr(node.func, "value", node), *node.args]
        sizes = len(operands) == 1 and self._held(operands[0], Seq)
        return f"{module_name(self._draft, 'math')}.prod({sizes})" if sizes else None

    def _held(self, node: ast.expr, kind: type) -> str | None:
        """The size, or the sizes, that this makes a tensor of."""
        draft = self._draft
        match node:
            case ast.Call(_, [given], []) if draft.callee(node) in _WRAPS:
                if draft.gives(given, kind) and self._is_whole(given):
                    return enclosed(self._text(given), ATOM)
        return None

    def _is_whole(self, node: ast.expr) -> bool:
        """A fraction would have been rounded to float32."""
        draft, value = self._draft, self._draft.syntax.definition(node)
        match value:
            case ast.List(items) | ast.Tuple(items):
                return all(map(self._is_whole, items))
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.FloorDiv(), right):
                return self._is_whole(left) and self._is_whole(right)
            case ast.Constant(constant):
                return type(constant) is int
        seen = (n for each in draft.values(value) for n in getattr(each, "items", [each]))
        is_read = all(isinstance(each, Size) and each.is_as_read for each in seen)
        return draft.gives(value, Size | Sizes | Seq) and is_read

"""Python's `max` and `min` of a tensor, which ask for its value, as a choice within the graph."""

import ast

from tslint.analysis.values import Tensor
from tslint.rules.ast_calls import is_open_ended
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.exported_numbers import NumberForms, header_of

_EXTREME = '''def {name}(function, best, *others):
    """`max` or `min` of the values. An exported graph compares tensors when it runs."""
    for other in others:
        has_tensor = {torch}.is_tensor(best) or {torch}.is_tensor(other)
        if has_tensor and {torch}.compiler.is_compiling():
            best = {torch}.where(other > best if function is max else other < best, other, best)
        else:
            best = function(best, other)
    return best
'''


def selected_extremes(draft: Draft) -> str:
    require(any(_compares_a_tensor(draft, n) for n in nodes_in(header_of(draft), ast.Call)))
    _Extremes(draft).write(draft.function.body)
    draft.assume("whatever takes the larger or smaller value can take a tensor")
    return "compare within the graph while exporting"


def _compares_a_tensor(draft: Draft, call: ast.Call) -> bool:
    is_plain = len(call.args) > 1 and not call.keywords and not is_open_ended(call)
    is_extreme = is_plain and draft.callee(call) in ("max", "min")
    return is_extreme and any(type(n) is Tensor for each in call.args for n in draft.values(each))


class _Extremes(NumberForms):
    templates = NumberForms.templates | {"_extreme": _EXTREME}

    def _form(self, call: ast.expr) -> str | None:
        if isinstance(call, ast.Call) and _compares_a_tensor(self._draft, call):
            return self._helped("_extreme", *map(self._text, [call.func, *call.args]))
        return super()._form(call)

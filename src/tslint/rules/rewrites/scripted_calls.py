"""An operator that freezes a size, called in a scripted helper that takes the size as a tensor."""

import ast

from tslint.analysis.values import Const, Plain, Size
from tslint.rules.ast_calls import argument, by_parameter, called_name, is_open_ended
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import functional_name, scripted_helper, unused_name
from tslint.rules.rewrites.draft import SIGN, Draft, Unsuitable, enclosed, require, required
from tslint.rules.rewrites.facts import numbers, uses
from tslint.rules.rewrites.facts.origins import expressions_behind
from tslint.rules.rewrites.facts.reaching import reaching
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import Located, end, number, start

_OF_UPSAMPLE = ("size", "scale_factor", "mode", "align_corners", "recompute_scale_factor")


class _Call:
    """The parameters of the helper, and what the caller passes for each."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._given: dict[str, str] = {}
        self._parameters: list[str] = []

    def finish(self, call: ast.Call, operator: str, arguments: list[str]) -> None:
        draft = self._draft
        draft.only_for("trace", cure="a scripted helper")
        wanted, body = f"_{operator.rpartition('.')[2]}", f"{operator}({', '.join(arguments)})"
        name = scripted_helper(draft, wanted, self._parameters, f"return {body}")
        draft.replace(call, f"{name}({', '.join(self._given)})")
        draft.assume("the sizes are always read from a traced tensor")

    def inside(self, node: ast.expr, hint: str) -> str:
        """Its text in the helper."""
        draft = self._draft
        if not nodes_in([node], ast.Name):
            return draft.code(node)
        if seen_tensors(draft, node):
            return self._passed(node, hint, "")
        if draft.gives(node, Const | Plain):
            if not any(getattr(each, "frozen_by", None) for each in draft.values(node)):
                return self._passed(node, hint, f": {script_type(draft, node)}")
        elif draft.gives(node, Size) and numbers.seems_whole(draft, node):
            return f"int({self._passed(node, hint, '')})"
        return self._computed(node, hint)

    def _computed(self, node: ast.expr, hint: str) -> str:
        """A fraction is worked out in the helper, in float64, as eager mode does."""
        draft, syntax = self._draft, self._draft.syntax
        match node:
            case ast.Name():
                match reaching(syntax, node):
                    case [ast.Name() as store]:
                        value = required(syntax.assigned(store))
                    case _:
                        raise Unsuitable
                require(syntax.is_current(value, node))
                draft.drop_read(node)
                return self.inside(value, hint)
            case ast.BinOp(left, _, right):
                sides: dict[Located, str] = {
                    each: enclosed(self.inside(each, "size"), SIGN * isinstance(each, ast.Name))
                    for each in (left, right)
                }
                return syntax.text_with(start(node), end(node), sides)
            case ast.Tuple(items) | ast.List(items):
                return f"[{', '.join(self.inside(each, 'size') for each in items)}]"
            case ast.Call(function, [operand], []) if draft.callee(node) in ("float", "math.sqrt"):
                return f"{draft.code(function)}({self.inside(operand, hint)})"
        raise Unsuitable

    def _passed(self, node: ast.expr, hint: str, annotation: str) -> str:
        text = self._draft.code(node)
        if text not in self._given:
            wanted = getattr(node, "id", None) or getattr(node, "attr", hint)
            self._given[text] = unused_name(wanted, set(self._given.values()))
            self._parameters.append(self._given[text] + annotation)
        return self._given[text]


def script_type(draft: Draft, setting: ast.expr) -> str:
    """The annotation for a Python value. TorchScript takes an `int` for a `float` as well."""
    known = {type(each.value) for each in draft.values(setting) if isinstance(each, Const)}
    written = expressions_behind(draft.syntax, setting)
    known |= {type(each.value) for each in written if isinstance(each, ast.Constant)}
    if known in ({bool}, {str}):
        return known.pop().__name__
    require(known <= {int, float})
    step = draft.syntax.parent(setting)
    if isinstance(step, ast.BinOp) and isinstance(step.op, ast.Div):
        return "float"  # TorchScript makes `n / 1` an `int`, and then cannot freeze the graph.
    is_count = uses.receiver_of(draft.syntax, setting)[0] == "range"
    if float not in known and (known or is_count or numbers.seems_whole(draft, setting)):
        return "int"
    require(known or isinstance(step, ast.Compare | ast.BinOp))
    return "float"


def scripted_operator(draft: Draft) -> str:
    """For the `groups` of a convolution, and the like."""
    call = draft.call
    require(draft.callee(call).startswith("torch.") and not is_open_ended(call))
    helper = _Call(draft)
    hints = ["input", *("tensor" if seen_tensors(draft, n) else "size" for n in call.args[1:])]
    arguments = [helper.inside(each, hint) for each, hint in zip(call.args, hints, strict=False)]
    arguments += [f"{n.arg}={helper.inside(n.value, n.arg or '')}" for n in call.keywords]
    helper.finish(call, draft.code(call.func), arguments)
    return f"call `{called_name(call)}` in a helper that is scripted whenever it is traced"


def scripted_resize(draft: Draft) -> str:
    """Passing `size=` instead would move the points that are sampled."""
    syntax, call = draft.syntax, draft.call
    if draft.callee(call) == "float":
        reached = uses.final_uses(syntax, call, (ast.operator,))
        require(len(reached) == 1 and uses.receiver_of(syntax, reached[0])[1] == "scale_factor")
        call = next(n for n in syntax.ancestors(reached[0]) if isinstance(n, ast.Call))
        draft.node = call
    if draft.callee(call) == "torch.nn.Upsample":
        return _scripted_upsample(draft)
    factor = required(argument(call, 2, "scale_factor"))
    require(called_name(call) == "interpolate" and not numbers.seems_whole(draft, factor))
    require(all(number(n) is None for n in getattr(factor, "elts", ())))
    return scripted_operator(draft)


def _scripted_upsample(draft: Draft) -> str:
    """For a layer that is built in `forward`, and called once."""
    layer, reached = draft.call, list(uses.uses(draft.syntax, draft.call))
    require(len(reached) == 1 and not is_open_ended(layer))
    match draft.syntax.parent(reached[0]):
        case ast.Call(function, [tensor], []) as call if function is reached[0]:
            require(draft.syntax.is_current(layer, call))
        case _:
            raise Unsuitable
    options = by_parameter(layer, _OF_UPSAMPLE)
    require("scale_factor" in options and not numbers.seems_whole(draft, options["scale_factor"]))
    helper, draft.node = _Call(draft), call
    arguments = [helper.inside(tensor, "input")]
    arguments += [f"{name}={helper.inside(value, name)}" for name, value in options.items()]
    draft.drop_read(function)
    helper.finish(call, f"{functional_name(draft)}.interpolate", arguments)
    return "resize in a helper that is scripted whenever it is traced"

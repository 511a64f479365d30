"""The zero state that a recurrent layer would otherwise make on the traced device."""

import ast

from tslint.analysis.values import Const, Foreign, truth
from tslint.rules.ast_calls import is_open_ended
from tslint.rules.file_facts import identifiers
from tslint.rules.rewrites.additions import unused_name
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts.tensor_kinds import (
    seen_tensors,
)
from tslint.rules.rewrites.syntax_tree import end, is_pure, start


def initial_state(draft: Draft) -> str:
    call, syntax = draft.call, draft.syntax
    require(call.args and not call.keywords and not is_open_ended(call))
    require([ast.unparse(each) for each in call.args[1:]] in ([], ["None"]))
    require(is_pure(call.func) and not syntax.facts.names("[pP]ack(ed|_)"))
    layers = [each for each in draft.values(call.func) if isinstance(each, Foreign)]
    require(len(layers) == len(draft.values(call.func)) and len({e.name for e in layers}) == 1)
    require(not any(len(each.args) > 3 for each in layers))
    require(not syntax.facts.spreads_recurrent_arguments)
    if syntax.facts.computes_recurrent_flags:
        draft.assume("the layer is always built with these `batch_first` and `bidirectional`")
    steps, kind = call.args[0], layers[0].name.rpartition(".")[2]
    seen = seen_tensors(draft, steps)
    require(seen)
    statement = _statement_that_starts_with(draft, call)
    margin, taken = required(syntax.margin(statement)), identifiers(draft.function)
    lines, source = [], draft.code(steps, ATOM)
    if not isinstance(steps, ast.Name):
        source = unused_name("steps", taken)
        lines.append(f"{source} = {draft.code(steps)}")
    is_batched = all(each.shape.rank == (2 if kind.endswith("Cell") else 3) for each in seen)
    if not is_batched:
        draft.not_for("script")  # It takes no `*` before a shape.
    layer, state = draft.code(call.func, ATOM), unused_name("initial", taken)
    sizes = [*_leading_sizes(layers, layer, source, is_batched=is_batched), f"{layer}.hidden_size"]
    lines.append(f"{state} = {source}.new_zeros({', '.join(sizes)})")
    passed = f"({state}, {state})" if kind.startswith("LSTM") else state
    if any("proj_size" in each.keywords for each in layers):
        # The hidden state has the projected size, and the cell state does not.
        sizes[-1] = f"{layer}.proj_size"
        if not _flag(layers, "proj_size"):
            draft.not_for("script")  # Its `or` gives a truth value.
            sizes[-1] += f" or {layer}.hidden_size"
        projected = unused_name("projected", taken)
        lines.append(f"{projected} = {source}.new_zeros({', '.join(sizes)})")
        passed = f"({projected}, {state})"
    draft.edit(start(statement), start(statement), "".join(f"{line}\n{margin}" for line in lines))
    draft.edit(start(steps), end(call.args[-1]), f"{source}, {passed}")
    require(not syntax.between(start(call), start(steps)).rstrip().endswith("(("))
    draft.assume("the input is never a packed sequence")
    return "pass a zero state"


def _statement_that_starts_with(draft: Draft, call: ast.Call) -> ast.stmt:
    """The state is made on a line before it, so nothing else may be evaluated first."""
    node: ast.AST = call
    for parent in draft.syntax.ancestors(call):
        match parent:
            case ast.Assign(value=head) | ast.Return(value=head) if head is node:
                return parent
            case ast.Subscript(value=head) | ast.Attribute(value=head) | ast.Call(func=head) if (
                head is node
            ):
                pass
            case ast.Call(func=function, args=[head, *_]) if head is node and is_pure(function):
                pass
            case ast.BinOp(left=left) if left is node or is_pure(left):
                pass
            case _:
                break
        node = parent
    raise Unsuitable


def _leading_sizes(layers: list[Foreign], layer: str, steps: str, *, is_batched: bool) -> list[str]:
    if layers[0].name.endswith("Cell"):
        return [f"{steps}.shape[0]" if is_batched else f"*{steps}.shape[:-1]"]
    axis = 0 if required(_flag(layers, "batch_first")) else 1
    batch = (
        f"{steps}.shape[{axis}]" if is_batched else f"*{steps}.shape[{('', '1')[axis]}:{axis - 2}]"
    )
    both_ways = _flag(layers, "bidirectional")
    directions = {True: "2", False: "1", None: f"(1 + {layer}.bidirectional)"}[both_ways]
    if all(each.argument(2, "num_layers") is None for each in layers):
        return [directions, batch]
    return [f"{directions} * {layer}.num_layers".removeprefix("1 * "), batch]


def _flag(layers: list[Foreign], name: str) -> bool | None:
    """None where it is a setting, or differs between the layers."""
    found = {truth(each.keywords.get(name, Const(False))) for each in layers}
    return found.pop() if len(found) == 1 else None

"""The operators that the measured tables show to fail, for the targets that they fail in."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import libcst as cst

from tslint.analysis.events import Arithmetic, Call, MaskedWrite, Place
from tslint.analysis.library import dtypes
from tslint.analysis.library.layers import has_weights
from tslint.analysis.values import Const, Seq, Size, Tensor, Value, integer, leaves
from tslint.catalogue import operators as rules
from tslint.catalogue.operators.cures import cures_of_failure
from tslint.catalogue.operators.table import ANY, Facts, Failure, Operator, operators_of
from tslint.core.rule import Rule
from tslint.core.targets import CAPTURE_NOUNS, TARGETS
from tslint.rules.check import Problem, check
from tslint.rules.measured import failures, operator_of
from tslint.rules.phrases import called

_RULES: dict[str, Rule] = {
    "refused": rules.REFUSED_OPERATOR,
    "fails": rules.UNRUNNABLE_OPERATOR,
    "wrong": rules.MISTRANSLATED_OPERATOR,
}


@check(Call, "torch.*")
def failing_call(call: Call) -> Iterator[Problem]:
    name = operator_of(call.name)
    if name is None or isinstance(call.receiver, Size):
        return
    if name in ("max", "min") and isinstance(call.argument(1, "other"), Tensor):
        name += "imum"
    for problem in _problems(call.place, name, called(call), lambda e: _facts(call, e)):
        if problem.rule is rules.REFUSED_OPERATOR or not _is_folded(call):
            yield problem


@check(Arithmetic)
def failing_sign(event: Arithmetic) -> Iterator[Problem]:
    result = event.result
    # Nobody adds the outcomes of comparing plain numbers, so a mask need not be sure.
    if result.live and (result.certain or (event.dtype == "bool" and not result.polymorphic)):
        negative, large = _may_be_negative(event) or None, _is_large(event) or None
        facts = _known(dtype=event.dtype, negative=negative, large=large)
        yield from _problems(event.place, event.sign, f"`{event.sign}`", lambda _: facts)


@check(MaskedWrite)
def failing_assignment(write: MaskedWrite) -> Iterator[Problem]:
    facts, words = _known(dtype=write.tensor.dtype), "an assignment through a mask"
    yield from _problems(write.place, "setitem", words, lambda _: facts)


def _may_be_negative(event: Arithmetic) -> bool:
    """`(place - 1) % length` is written in order to wrap below zero."""
    if event.sign != "%":
        return event.result.signed
    match event.place.node:
        case cst.BinaryOperation(left=left) if isinstance(
            getattr(left, "operator", None), cst.Subtract | cst.Minus
        ):
            return True
    return isinstance(event.left, Tensor) and event.left.signed


def _is_large(event: Arithmetic) -> bool:
    """Whether a constant takes the result past 32 bits: a factor does for values from 128 on."""
    constant = max(abs(integer(each) or 0) for each in (event.left, event.right))
    return constant >= {"*": 2**24, "<<": 24}.get(event.sign, 2**31)


def _is_folded(call: Call) -> bool:
    """What constants give may be worked out during the export, and never reach the runtime."""
    operands = [each for each in leaves(Seq([*call.arguments()])) if isinstance(each, Tensor)]
    return bool(operands) and not any(each.live for each in operands)


def _problems(
    place: Place, name: str, words: str, facts_for: Callable[[Operator], Facts]
) -> Iterator[Problem]:
    """One for each way of failing, among the targets whose capture this run stands for."""
    problems: dict[Rule, Problem] = {}
    for target, route, facts, failure in failures(place, name, facts_for):
        rule = _RULES[failure.outcome]
        if first := problems.get(rule):
            shared = tuple(cure for cure in first.cures if cure.holds_for(route))
            problems[rule] = replace(first, targets=(*first.targets, target), cures=shared)
            continue
        cures = cures_of_failure(name, facts, failure, route)
        advice = cures[0].advice if cures else rule.help
        if route == "onnx-legacy" and not _may_fail("onnx", name, facts, place):
            advice += "; or use the default ONNX exporter"
        problems[rule] = Problem(
            rule,
            place,
            _message(words, failure, route, target),
            (place.activation.exporter,),
            help=advice,
            cures=cures,
            fallback=True,
            subject=name,
            targets=(target,),
        )
    yield from problems.values()


def _may_fail(route: str, name: str, facts: Facts, place: Place) -> bool:
    entry = operators_of(route).get(name)
    return bool(entry and entry.failure(facts, place.activation.settings.exporting_torch))


def _facts(call: Call, entry: Operator) -> Facts:
    source = call.argument(0, "input")
    facts = _known(dtype=dtypes.computed_in(call))
    if isinstance(source, Tensor):
        # Where a setting chooses between a convolution and a linear layer, the rank is the other's.
        rank = None if call.layer and has_weights(call.layer) else source.shape.rank
        facts |= _known(rank=rank, negative=source.signed or None)
    for name, (position, default, of_layer) in entry.parameters.items():
        holder = call.layer if of_layer and call.layer else call
        given = holder.keywords.get(name)
        if position is not None and position < len(holder.args) and not call.open_ended:
            given = holder.args[position]
        facts.pop(name, None)  # An argument called `dtype` takes the place of the operands'.
        if given is None and not call.open_ended:
            facts[name] = default
        elif isinstance(given, Const):
            facts[name] = given.value
        elif value := _stand_in(given):
            facts[name] = value
    return facts


def _known(**facts: object) -> dict[str, object]:
    return {name: value for name, value in facts.items() if value is not None}


def _stand_in(value: Value | None) -> str | None:
    is_there = isinstance(value, Size) or (isinstance(value, Tensor) and not value.polymorphic)
    return ANY if is_there else dtypes.named(value)


def _message(words: str, failure: Failure, route: str, target: str) -> str:
    what = " ".join([words, *(_condition(*fact) for fact in failure.because.items())])
    what = what.replace("` with `", "` and `").replace("` and `", "` with `", 1)
    if failure.outcome == "refused":
        return f"{CAPTURE_NOUNS.get(route, f'the converter for `{route}`')} refuses {what}"
    noun = TARGETS[target].noun
    if failure.outcome == "fails":
        return f"{noun} will not load or run, because of {what}"
    return f"{noun} gives other results than torch for {what}"


def _condition(name: str, value: object) -> str:
    if name == "dtype":
        return f"in {value or 'its default dtype'}"
    if name == "rank":
        return f"of a tensor with {value} {'axis' if value == 1 else 'axes'}"
    if name == "negative":
        return "of negative numbers"
    if name == "large":
        return "when the result is past 32 bits"
    if value is None:
        return f"without `{name}`"
    return f"with `{name}`" if value == ANY else f"with `{name}={value!r}`"

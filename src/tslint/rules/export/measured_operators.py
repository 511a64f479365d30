"""The operators that the measured tables show to fail, for the targets that they fail in."""

from collections.abc import Callable, Iterator

from tslint.analysis.events import Arithmetic, Call, Place
from tslint.analysis.library import dtypes
from tslint.analysis.values import Const, Seq, Size, Tensor, Value, leaves, live_tensor
from tslint.catalogue import operators as rules
from tslint.catalogue.operators.cures import cures_for
from tslint.catalogue.operators.table import (
    ANY,
    LEGACY,
    Facts,
    Failure,
    Operator,
    operators_of,
    routes_of,
)
from tslint.core.rule import Rule
from tslint.core.settings import Settings
from tslint.core.targets import TARGETS
from tslint.rules.check import Problem, check
from tslint.rules.operator_names import operator_of
from tslint.rules.phrases import called

_RULES: dict[str, Rule] = {
    "refused": rules.REFUSED_OPERATOR,
    "fails": rules.UNRUNNABLE_OPERATOR,
    "wrong": rules.MISTRANSLATED_OPERATOR,
}
_EXPORTERS = {
    "export": "`torch.export`",
    "onnx": "the ONNX exporter",
    LEGACY: "the TorchScript-based ONNX exporter",
}


@check(Call, "torch.*")
def failing_call(call: Call, settings: Settings) -> Iterator[Problem]:
    name = operator_of(call.name)
    if name is None or isinstance(call.receiver, Size):
        return
    if name in ("max", "min") and isinstance(call.argument(1, "other"), Tensor):
        name += "imum"
    for problem in _problems(call.place, name, called(call), lambda e: _facts(call, e), settings):
        if problem.rule is rules.REFUSED_OPERATOR or not _is_folded(call):
            yield problem


@check(Arithmetic)
def failing_sign(event: Arithmetic, settings: Settings) -> Iterator[Problem]:
    if live_tensor(event.result):
        facts = _known(dtype=event.dtype, negative=event.result.signed or None)
        yield from _problems(event.place, event.sign, f"`{event.sign}`", lambda _: facts, settings)


def _is_folded(call: Call) -> bool:
    """What constants give may be worked out during the export, and never reach the runtime."""
    operands = [each for each in leaves(Seq([*call.arguments()])) if isinstance(each, Tensor)]
    return bool(operands) and not any(each.live for each in operands)


def _problems(
    place: Place, name: str, words: str, facts_for: Callable[[Operator], Facts], settings: Settings
) -> Iterator[Problem]:
    """One for each way of failing, among the targets whose capture this run stands for."""
    problems: dict[Rule, Problem] = {}
    capture = place.activation.exporter
    for target in settings.targets:
        routes = routes_of(target, settings)
        if capture != ("trace" if LEGACY in routes else TARGETS[target].capture):
            continue
        for route in routes:
            entry = operators_of(route).get(name)
            failure = entry and entry.failure(facts := facts_for(entry), settings.torch_version)
            if not failure:
                continue
            rule = _RULES[failure.outcome]
            first = problems.get(rule)
            cures = tuple(cures_for(name, facts, for_dtype="dtype" in failure.because))
            cures = tuple(each for each in cures if each.operators or "dtype" in failure.because)
            advice = [cures[0].advice if cures else rule.help]
            if route == LEGACY and not _may_fail("onnx", name, facts, settings):
                advice.append("or use the default ONNX exporter")
            problems[rule] = Problem(
                rule,
                place,
                first.message if first else _message(words, failure, route, target),
                (capture,),
                help="; ".join(advice),
                cures=cures,
                fallback=True,
                subject=name,
                targets=(*(first.targets if first else ()), target),
            )
            break
    yield from problems.values()


def _may_fail(route: str, name: str, facts: Facts, settings: Settings) -> bool:
    entry = operators_of(route).get(name)
    return bool(entry and entry.failure(facts, settings.torch_version))


def _facts(call: Call, entry: Operator) -> Facts:
    source = call.argument(0, "input")
    facts = _known(dtype=dtypes.computed_in(call))
    if isinstance(source, Tensor):
        facts |= _known(rank=source.shape.rank, negative=source.signed or None)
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
        return f"{_EXPORTERS.get(route, f'the exporter for `{route}`')} refuses {what}"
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
    if value is None:
        return f"without `{name}`"
    return f"with `{name}`" if value == ANY else f"with `{name}={value!r}`"

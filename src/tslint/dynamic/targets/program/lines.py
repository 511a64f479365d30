"""What an exporter's error means, when it was raised while a line of the model ran."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tslint.catalogue import data, export
from tslint.core.finding import Span
from tslint.core.rule import Rule
from tslint.dynamic.records.results import Lack
from tslint.dynamic.targets.program.constructs import (
    ends_a_loop,
    is_report,
    operation,
    size_mechanism,
    value_mechanism,
)
from tslint.locate import Site

_NEEDS_VALUES = re.compile(r"DataDependent|data-dependent|\.numpy\(\)|data is not allocated")
_SUGGESTED_CHECK = re.compile(r"^ +\d\. (torch\._check(?!.*\bargs\[).*)", re.M)
"""One that names `args` is about torch's own variables, which the user cannot reach."""
_GUARD_ON_FLOAT = re.compile(r"data-dependent expression .*\bzuf\d")
"""A guard on a float read from a tensor, which torch names `zuf0`. An integer is `u0`."""
_NO_FAKE = re.compile(
    r"^UnsupportedOperatorException: (?:aten\.)?(\w+(?:\.\w+)?)\.\w+$"
    r"|no fake impl registered for <CustomOpDef\(([\w:]+)\)",
    re.M,
)
_STATE_THE_SIZE = "state what holds for the size with `torch._check`, or keep the shape and mask"
_KEEP_THE_TENSOR = (
    "keep the number in its tensor, with no `.item()` or `float()`, and use tensor operators "
    "such as `clamp` for `min` and `max`"
)
_EVERY_ROUND = (
    "run a fixed number of rounds, and once the loop would have ended, keep the old values with "
    "`torch.where`, or cut the rest off afterwards; or export one round, and loop in the caller"
)
_FIXED_ARGUMENT = (
    "pass a number that is fixed when the model is built; or compute it for each number that can "
    "come, and choose with `torch.where`"
)


class Reading(NamedTuple):
    """What an error means. With no message, the error's own text is quoted."""

    rule: Rule
    message: str | None
    stack: Sequence[Span]
    advice: str | None = None
    operator: str = ""
    lacks: Lack = Lack.NOTHING


def of_line(step: str, error: BaseException, sites: Sequence[Site]) -> Reading:
    text, stack = _text(error), [site.expression for site in sites]
    if "trace a dynamo-optimized function" in text:
        message = f"the legacy exporter traces, and {operation(sites[0])} cannot be traced"
        return Reading(export.EXPORT_FAILURE, message, stack, "use the default ONNX exporter")
    if any(site.function == "extra_repr" for site in sites):
        message = f"`{step}` prints the model, and this `extra_repr` fails"
        advice = "correct it or remove it; `print(model)` shows the same error"
        return Reading(export.EXPORT_FAILURE, message, stack, advice, "extra_repr")
    if values_lacked(error) and (reading := _of_values(step, text, sites[0], stack)):
        return reading
    if re.search(r"'Sym(Int|Float)'", text) and (known := size_mechanism(sites[0])):
        return Reading(known[0], f"{known[1]} does not take a varying size", stack)
    return lacking_fake(step, error, stack) or Reading(export.EXPORT_FAILURE, None, stack)


def values_lacked(error: BaseException) -> Lack:
    return Lack.VALUES if _NEEDS_VALUES.search(_text(error)) else Lack.NOTHING


def lacking_fake(step: str, error: BaseException, stack: Sequence[Span]) -> Reading | None:
    if not (found := _NO_FAKE.search(_text(error))):
        return None
    name = found[1] or found[2].replace("::", ".")
    message = f"`{step}` cannot tell what the operator `{name}` returns without running it"
    return Reading(export.EXPORT_FAILURE, message, stack, operator=name, lacks=Lack.FAKE)


def _text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _of_values(step: str, text: str, site: Site, stack: Sequence[Span]) -> Reading | None:
    checks = " or ".join(f"`{check}`" for check in _SUGGESTED_CHECK.findall(text))
    stated = checks and f"if one of these always holds, state it before this line: {checks}"
    if known := value_mechanism(site):
        rule = export.CHECK_OF_VALUES if is_report(site) else known[0]
        if rule is data.BRANCH_ON_VALUE and ends_a_loop(site):
            message = f"a tensor's values decide when this loop ends, and `{step}` has none"
            return Reading(rule, message, stack, _EVERY_ROUND)
        message = f"{known[1]} needs a tensor's values, which `{step}` does not have"
        advice = stated and f"{rule.help_for(('export',))}; or, {stated}"
        return Reading(rule, message, stack, advice)
    if "GuardOnDataDependent" not in text:
        return None
    if _GUARD_ON_FLOAT.search(text):
        message = f"{operation(site)} needs the value of a float that was read from a tensor"
        return Reading(data.TENSOR_TO_PYTHON, message, stack, _KEEP_THE_TENSOR)
    if "extract specialized integer" in text:
        message = f"{operation(site)} needs a constant, and is given a number from a tensor"
        return Reading(export.EXPORT_FAILURE, message, stack, _FIXED_ARGUMENT)
    message = f"{operation(site)} needs a size that only a tensor's values decide"
    advice = f"keep the shape and mask; or, {stated}" if stated else _STATE_THE_SIZE
    return Reading(export.EXPORT_FAILURE, message, stack, advice)

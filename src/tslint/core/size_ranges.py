"""Reads a range of sizes, such as `64..1088:32`, in each of the ways that people write one."""

import re

from tslint.core.errors import UsageError

_NUMBER = r"\s*([0-9]{1,18})?\s*"
_RANGE = re.compile(rf"{_NUMBER}(?:\.\.[.=]?|(?<=[0-9])\s*-(?=\s*[0-9])){_NUMBER}(?::{_NUMBER})?")
_SLICE = re.compile(rf"{_NUMBER}:{_NUMBER}(?::{_NUMBER})?")
_ONE_SIZE = re.compile(_NUMBER)


def parse_size_range(text: str) -> dict[str, int]:
    """The `min`, `max` and `step` that the text gives."""
    if one := _ONE_SIZE.fullmatch(text):
        low, high, step = one[1], one[1], None
    elif match := _RANGE.fullmatch(text) or _SLICE.fullmatch(text):
        low, high, step = match.groups()
        if match.re is _SLICE and high and not step and not (low and int(low) < int(high)):
            raise UsageError(
                f"in `{text}`, {high} could be an end or a step; "
                f"write `{low or ''}..:{high}` for steps of {high}, or MIN..MAX for a range"
            )
    else:
        low = high = step = None
    if not (low or high or step):
        raise UsageError(f"cannot read `{text}`; write MIN..MAX:STEP, such as 64..1088:32")
    parts = {"min": low, "max": high, "step": step}
    return {key: int(number) for key, number in parts.items() if number}

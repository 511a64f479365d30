"""What to write in place of an operator that fails. The entries, and their format: cures.toml."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import tomli

_DECORATION = re.compile(r"^_+|_+$|^(linalg|special|fft)_|_(ex|forward|functional|with_indices)$")


@dataclass(frozen=True)
class Cure:
    operators: Sequence[str]
    """Empty where it suits every operator."""
    advice: str
    when: Mapping[str, Sequence[object]] = field(default_factory=dict)
    takes: str = "input"
    code: str | None = None
    name: str | None = None
    gives: str | None = None
    assuming: str | None = None
    ignores: Sequence[str] = ()

    def suits(self, facts: Mapping[str, object]) -> bool:
        """A dtype that is not known counts as None. Anything else must not be known to differ."""
        known = {"dtype": None, **facts}
        return all(known[name] in values for name, values in self.when.items() if name in known)


@cache
def _book() -> tuple[list[Cure], dict[str, str]]:
    book = tomli.loads(Path(__file__).with_name("cures.toml").read_text(encoding="utf-8"))
    return list(map(_cure, book["cure"])), book["aliases"]


def _cure(entry: dict[str, Any]) -> Cure:
    when = {
        name: [None if value == "None" else value for value in values]  # TOML has no None.
        for name, values in entry.pop("when", {}).items()
    }
    return Cure(entry.pop("for", "").split(), when=when, **entry)


def all_cures() -> Sequence[Cure]:
    return _book()[0]


def cures_for(operator: str, facts: Mapping[str, object]) -> Iterator[Cure]:
    """In order of preference. `operator` is a name of the measured tables."""
    named = (cure for cure in all_cures() if operator in cure.operators or not cure.operators)
    return (cure for cure in named if cure.suits(facts))


def table_name(operator: str) -> str:
    """The tables' name for `aten.linalg_inv_ex.default`, `aten::median` or ONNX's `Add`."""
    name = re.sub(r"^(aten|prims|onnx)(::|\.)", "", operator).partition(".")[0]
    aliases = _book()[1]
    while name not in aliases and (plainer := _DECORATION.sub("", name)) != name:
        name = plainer
    return aliases.get(name, name)


def advice_for(operator: str, *, dtype: str | None = None, **facts: object) -> str | None:
    """What to do about an operator at which a run failed, under torch's name for it or ONNX's.

    `dtype` is that of its operands, as in `bool`. Further facts are `rank` and arguments by name.
    """
    known = {**facts, "dtype": dtype.removeprefix("torch.")} if dtype else facts
    return next((cure.advice for cure in cures_for(table_name(operator), known)), None)

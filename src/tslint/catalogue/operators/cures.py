"""What to write in place of an operator that fails. The entries, and their format: cures.toml."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from string import Template
from typing import Any

import tomli

from tslint.catalogue.operators.table import Failure, operators_of
from tslint.core.targets import CAPTURE_NOUNS

_RARE_DTYPES = ("bfloat16", "float64", "complex64", "bool", "uint8")
_DECORATION = re.compile(r"^_+|_+$|^(linalg|special|fft)_|_(ex|forward|functional|with_indices)$")


@dataclass(frozen=True, eq=False)
class Cure:
    operators: Sequence[str]
    """Empty where it suits every operator."""
    advice: str
    when: Mapping[str, Sequence[object]] = field(default_factory=dict)
    varies: Sequence[str] = ()
    """It is needed only if one of these parameters holds a varying size, or has such an axis."""
    takes: str = "input"
    code: str | None = None
    name: str | None = None
    gives: str | None = None
    assuming: str | None = None
    ignores: Sequence[str] = ()
    also: Sequence[str] = ()
    only: Sequence[str] = ()

    @property
    def parameters(self) -> dict[str, str | None]:
        """Each parameter in its order, with the text of its default."""
        declared = (each.partition("=") for each in self.takes.split(", "))
        return {name: default or None for name, _, default in declared}

    @cached_property
    def reads(self) -> list[str]:
        """The names in the code, each as often as it stands there."""
        nodes = ast.walk(ast.parse(self.code or ""))
        return [node.id for node in nodes if isinstance(node, ast.Name)]

    @property
    def repeats_the_call(self) -> bool:
        """Whether it passes on the arguments that it does not name."""
        return "same" in self.reads

    def would_lose(self, parameter: str) -> bool:
        """Whether the code is right only for the parameter's default."""
        known = (*self.reads, *self.ignores, *self.when)
        return not self.repeats_the_call and parameter not in known

    def holds_for(self, route: str) -> bool:
        """Another runtime may lack the operators that it is written with."""
        usual = ("export", "onnx") if self.varies else CAPTURE_NOUNS
        return route in (self.only or (*usual, *self.also))

    def suits(self, facts: Mapping[str, object]) -> bool:
        """An unknown dtype or rank counts as None. An argument must not be known to differ."""
        known = {"dtype": None, "rank": None, "large": None, **facts}
        return all(known[name] in values for name, values in self.when.items() if name in known)


@cache
def _book() -> tuple[list[Cure], dict[str, str]]:
    book = tomli.loads(Path(__file__).with_name("cures.toml").read_text(encoding="utf-8"))
    return [_cure(each) for entry in book["cure"] for each in _variants(entry)], book["aliases"]


def _variants(entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    lists = entry.pop("each", None)
    if lists is None:
        yield entry
        return
    for items in zip(*lists.values(), strict=True):
        words = dict(zip(lists, items, strict=True))
        yield {
            key: Template(value).substitute(words) if isinstance(value, str) else value
            for key, value in entry.items()
        }


def _cure(entry: dict[str, Any]) -> Cure:
    when = {
        name: [None if value == "None" else value for value in values]  # TOML has no None.
        for name, values in entry.pop("when", {}).items()
    }
    if "advice" not in entry:
        shown = re.sub(r"\binput\b", "x", entry["code"])
        entry["advice"] = f"write it with other functions: `{shown}`"
    varies = tuple(entry.pop("varies", "").split())
    return Cure(entry.pop("for", "").split(), when=when, varies=varies, **entry)


def all_cures() -> Sequence[Cure]:
    return _book()[0]


def _cures_for(
    operator: str, facts: Mapping[str, object], route: str, *, for_dtype: bool
) -> tuple[Cure, ...]:
    """In order of preference, for a name of the measured tables.

    With `for_dtype`, the operator works in other dtypes, so only a cure for this one helps.
    Without it nothing blames the dtype, so a cure for every operator does not help.
    """
    named = (each for each in all_cures() if operator in each.operators or not each.operators)
    helpful = (each for each in named if ("dtype" in each.when if for_dtype else each.operators))
    suited = (each for each in helpful if each.suits(facts) and each.holds_for(route))
    return tuple(each for each in suited if not each.varies)


@cache
def cures_of_varying(operator: str, parameter: str) -> tuple[Cure, ...]:
    """For a call that fails because a size in this argument varies."""
    return tuple(c for c in all_cures() if operator in c.operators and parameter in c.varies)


def cures_of_failure(
    operator: str, facts: Mapping[str, object], failure: Failure, route: str
) -> tuple[Cure, ...]:
    return _cures_for(operator, facts, route, for_dtype="dtype" in failure.because)


def table_name(operator: str) -> str:
    """The tables' name for `aten.linalg_inv_ex.default`, `aten::median` or ONNX's `Add`."""
    name = re.sub(r"^(aten|prims|onnx)(::|\.)", "", operator).partition(".")[0]
    aliases = _book()[1]
    while name not in aliases and (plainer := _DECORATION.sub("", name)) != name:
        name = plainer
    return aliases.get(name, name)


def advice_for(
    operator: str, *, dtype: str | None = None, route: str = "onnx", **facts: object
) -> str | None:
    """What to do about an operator at which a run failed, under torch's name for it or ONNX's.

    `dtype` is as in `bool`; further facts are `rank` and arguments.
    """
    name = table_name(operator)
    if dtype:
        facts["dtype"] = dtype.removeprefix("torch.")
    routes = ("onnx", "onnx-legacy") if route in CAPTURE_NOUNS else (route,)
    entries = (operators_of(each).get(name) for each in routes)
    failure = next(filter(None, (entry.failure(facts, None) for entry in entries if entry)), None)
    for_dtype = "dtype" in failure.because if failure else facts.get("dtype") in _RARE_DTYPES
    return next((each.advice for each in _cures_for(name, facts, route, for_dtype=for_dtype)), None)

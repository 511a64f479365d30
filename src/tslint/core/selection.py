"""Which rules a list of prefixes, codes and names stands for."""

from collections.abc import Iterable, Mapping, Sequence

from tslint.core.errors import UsageError, suggestion
from tslint.core.rule import Rule

Rules = Mapping[str, Rule]

UNREAD_FILE_CODES = frozenset({"TSL001", "TSL002"})
"""A file that was not read must not pass for a clean one, so `select` leaves these on."""
NEVER_BLANKETED = UNREAD_FILE_CODES | {"TSL003"}
"""A comment for all rules hides neither its own idleness nor that the file was not read."""


def codes_of(selector: str, rules: Rules) -> list[str]:
    """The codes that a selector stands for; none if it is unknown."""
    prefix = "TSL" if selector.upper() == "ALL" else selector.upper()
    if prefix.startswith("TSL"):
        return [code for code in rules if code.startswith(prefix)]
    return [code for code, rule in rules.items() if rule.name == selector]


def unknown_rule(selector: str, rules: Rules) -> str:
    known = [*rules, *(rule.name for rule in rules.values())]
    advice = suggestion(selector, known, "`tslint --list-rules` shows them all")
    return f"unknown rule `{selector}`; {advice}"


def expand(selectors: Iterable[str], rules: Rules) -> list[str]:
    codes: list[str] = []
    for selector in selectors:
        if not (found := codes_of(selector, rules)):
            raise UsageError(unknown_rule(selector, rules))
        codes += found
    return codes


def switched_off(
    before: Iterable[str],
    select: Sequence[str] | None,
    extend_select: Sequence[str],
    ignore: Sequence[str],
    rules: Rules,
) -> tuple[str, ...]:
    """Lay one more layer of choices, as ruff does: the narrower selector wins, then `ignore`."""
    off = set(before) if select is None else set(rules) - UNREAD_FILE_CODES
    choices = [(selector, False) for selector in (*(select or ()), *extend_select)]
    choices += [(selector, True) for selector in ignore]
    for selector, ignored in sorted(choices, key=lambda pair: (_narrowness(pair[0]), pair[1])):
        codes = set(expand([selector], rules))
        off = off | codes if ignored else off - codes
    return tuple(sorted(off))


def _narrowness(selector: str) -> int:
    if selector.upper() == "ALL":
        return 0
    return len(selector) if selector.upper().startswith("TSL") else len("TSL000")

"""What each exporter and runtime did with each operator, as benchmarks/operators measured it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from tslint.core.targets import NEW_ONNX_BY_DEFAULT
from tslint.core.torch_releases import release

Outcome = Literal["ok", "refused", "fails", "wrong"]
Facts = Mapping[str, object]
"""What is known of a call: its `dtype`, its `rank`, `negative`, and its arguments by name."""
ANY = "*"
"""An argument that is given and is not None, whatever its value."""

_FOLDER = Path(__file__).with_name("measured")


class Parameter(NamedTuple):
    position: int | None
    default: object
    of_layer: bool
    """Given when the layer is built, and not when it is called."""


class Row(NamedTuple):
    call: str
    facts: Facts
    outcomes: Mapping[str, Outcome]
    """By release of torch. A call that works is measured on one release only."""

    def outcome(self, torch: tuple[int, ...] | None) -> Outcome:
        """It fails only if it does on the releases to either side, or else on all current ones."""
        known = sorted((release(name), found) for name, found in self.outcomes.items())
        if torch is None:
            known = [each for each in known if each[0] >= NEW_ONNX_BY_DEFAULT] or known
        else:
            before = [each for each in known if each[0] <= torch[:2]][-1:]
            known = before + [each for each in known if each[0] >= torch[:2]][:1]
        found = [outcome for _, outcome in known]
        return "ok" if "ok" in found else found[-1]


class Failure(NamedTuple):
    outcome: Outcome
    because: Facts
    """The facts without which the call might work, but for defaults that go without saying."""


@dataclass(frozen=True)
class Operator:
    parameters: Mapping[str, Parameter]
    """Those that may decide its outcome."""
    rows: Sequence[Row]

    def failure(self, facts: Facts, torch: tuple[int, ...] | None) -> Failure | None:
        """None unless every measured call that this one may be fails."""
        outcome = self._outcome(facts, torch)
        if outcome == "ok":
            return None
        needed = dict(facts)
        for name in facts:
            fewer = {key: value for key, value in needed.items() if key != name}
            if self._outcome(fewer, torch) != "ok":
                needed = fewer
        usual = {(key, each.default) for key, each in self.parameters.items() if each.default}
        return Failure(outcome, {key: v for key, v in needed.items() if (key, v) not in usual})

    def _outcome(self, facts: Facts, torch: tuple[int, ...] | None) -> Outcome:
        rows = self.rows
        for name, value in facts.items():
            measured = [row.facts.get(name) for row in self.rows]
            if name not in self.parameters and value not in measured:
                continue  # It says no more than an unknown one.
            if value == ANY:
                rows = [row for row in rows if row.facts.get(name) is not None]
            else:
                wanted = value if value in measured or value is None else ANY
                rows = [row for row in rows if row.facts.get(name) == wanted]
        outcomes = [row.outcome(torch) for row in rows]
        return "ok" if not outcomes or "ok" in outcomes else outcomes[0]


@cache
def operators_of(route: str) -> Mapping[str, Operator]:
    """Those with a call that fails. A route that was never measured has none."""
    path = _FOLDER / f"{route}.json"
    if not path.is_file():
        return {}
    return {
        name: Operator(
            {key: Parameter(**each) for key, each in entry["parameters"].items()},
            [Row(**row) for row in entry["rows"]],
        )
        for name, entry in json.loads(path.read_bytes())["operators"].items()
    }

"""Finds which of the values that froze do harm, by replaying them on an input that fails."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tslint import locate
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import compare, inputs
from tslint.dynamic.tracing.recording import Recording
from tslint.dynamic.tracing.tracer import Tracer
from tslint.dynamic.tracing.wording import frozen_fault
from tslint.locate import Site

_MOST_WITNESSES = 16
_MOST_REPLAYS = 120


class Blame:
    def __init__(self, tracer: Tracer, traced_with: Example) -> None:
        self._tracer = tracer
        self._traced_with = traced_with
        self._replays = 0
        self._harmless: set[tuple[Path, int]] = set()
        self.faults: dict[Site, Fault] = {}
        self.unexplained: list[Mismatch] = []

    @cached_property
    def _frozen(self) -> Recording:
        return self._tracer.record(self._traced_with)

    @cached_property
    def _checks(self) -> list[Site]:
        sites = dict.fromkeys(route.site for route in self._frozen.escapes)
        return [site for site in sites if locate.only_checks(site.span)]

    def harmless(self, mismatch: Mismatch) -> set[tuple[Path, int]]:
        """The statements whose value this input changes, while the old value does it no harm."""
        natural = self._tracer.record(mismatch.example)
        self.study([mismatch])
        if natural.output is not None and self._replays <= _MOST_REPLAYS:
            self._harmless |= {locate.statement_key(site.span) for site in self._suspects(natural)}
        return self._harmless - {locate.statement_key(site.span) for site in self.faults}

    def study(self, mismatches: Sequence[Mismatch]) -> "Blame":
        for mismatch in mismatches[:_MOST_WITNESSES]:
            natural = self._tracer.record(mismatch.example)
            suspects = self._suspects(natural)
            fresh = [site for site in suspects if site not in self.faults]
            alone = len(fresh) == len(suspects)
            guilty = self._guilty(mismatch, natural, fresh, alone=alone)
            for site in guilty:
                fault = frozen_fault(site, self._tracer, self._traced_with, mismatch)
                self.faults.setdefault(site, fault)
            if alone and not guilty and not (self.faults and self._replays > _MOST_REPLAYS):
                self.unexplained.append(mismatch)
        return self

    def _suspects(self, natural: Recording) -> list[Site]:
        # Writes are lost or doubled whatever the input is.
        writes = (r.site for r in natural.escapes if r.kind in ("alias", "update"))
        sites = dict.fromkeys((*self._frozen.changed_sites(natural), *writes))
        return [site for site in sites if not locate.only_checks(site.span)]

    def _guilty(
        self, mismatch: Mismatch, natural: Recording, suspects: list[Site], *, alone: bool
    ) -> list[Site]:
        """The suspects that do harm. `alone` says that no known fault explains the mismatch."""
        if natural.output is None or not suspects:
            return []
        if miscounted := self._miscounted(mismatch, natural, suspects):
            rest = [site for site in suspects if site not in miscounted]
            return miscounted + self._guilty(mismatch, natural, rest, alone=False)
        if len(suspects) > 2 and self._harm(mismatch.example, natural, suspects) is None:
            return self._behind_branch(mismatch.example, natural, suspects) if alone else []
        harms = {site: self._harm(mismatch.example, natural, [site]) for site in suspects}
        branches = {route.site for route in natural.escapes if route.kind == "branch"}
        # A branch that leads to a `raise` is a check, and the trace simply drops it.
        guilty = [s for s, harm in harms.items() if harm == "wrong" or (harm and s not in branches)]
        if guilty or not alone:
            return guilty
        quiet = [site for site, harm in harms.items() if harm is None]
        return (
            self._together(mismatch.example, natural, quiet)
            or self._behind_branch(mismatch.example, natural, quiet)
            or [site for site, harm in harms.items() if harm]
        )

    def _behind_branch(self, example: Example, natural: Recording, sites: list[Site]) -> list[Site]:
        """The harmful values behind a frozen branch, which this input itself never reaches."""
        reached = {route.site for route in natural.escapes}
        behind = {r.site: r.kind for r in self._frozen.escapes if r.site not in reached}
        group = self._together(example, natural, [*sites, *behind]) if behind else []
        numbers = [site for site in group if behind.get(site, "branch") != "branch"]
        return numbers or [site for site in group if site not in behind]

    def _miscounted(
        self, mismatch: Mismatch, natural: Recording, suspects: list[Site]
    ) -> list[Site]:
        """The sites at which the graph unpacks a fixed number of pieces, and found another."""
        counts = re.search(
            r"Expected (\d+) elements in a list but found (\d+)", str(mismatch.error)
        )
        changes = (
            (route.site, self._frozen.first_change(route, escapes))
            for route, escapes in natural.escapes.items()
            if counts and route.kind == "pieces"
        )
        wanted = counts and [int(count) for count in counts.groups()]
        first = next((s for s, pair in changes if pair and [e.value for e in pair] == wanted), None)
        return [site for site in suspects if site == first]

    def _together(self, example: Example, natural: Recording, sites: list[Site]) -> list[Site]:
        """The fewest sites that do harm only as a group, as in `if a or b`."""
        if len(sites) < 2 or self._harm(example, natural, sites) != "wrong":
            return []
        for site in list(sites):
            fewer = [other for other in sites if other != site]
            if len(fewer) > 1 and self._harm(example, natural, fewer) == "wrong":
                sites = fewer
        return sites

    def _harm(self, example: Example, natural: Recording, sites: list[Site]) -> str | None:
        """What freezing the sites does: `wrong`, `refused` by the model's own check, or None."""
        self._replays += 1
        if self._replays > _MOST_REPLAYS:
            return None
        # The trace has dropped the model's checks, so they must not stop the replay either.
        replay = self._tracer.replay(example, self._frozen, [*sites, *self._checks])
        if replay.output is None:
            return "refused" if replay.was_refused else "wrong"
        return "wrong" if compare.difference(natural.output or [], replay.output) else None


def frozen_values(
    tracer: Tracer, traced_with: Example, mismatches: Sequence[Mismatch]
) -> Iterator[Fault]:
    """The faults behind the mismatches of anything that was traced with this example."""
    ordered = sorted(mismatches, key=lambda mismatch: inputs.elements(mismatch.example))
    yield from Blame(tracer, traced_with).study(ordered).faults.values()

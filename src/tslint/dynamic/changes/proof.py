"""Tries a fix on a scratch copy, with every model that reaches it. Imports no torch."""

import importlib.util
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import starmap
from pathlib import Path

from tslint import locate
from tslint.catalogue import RULES
from tslint.core.finding import Finding, Related, Span
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.core.source import overlay
from tslint.dynamic.changes.drafts import Draft
from tslint.dynamic.changes.observed import Observed
from tslint.dynamic.records.results import Examination
from tslint.dynamic.sandbox import Pool
from tslint.dynamic.subjects.discovery.hierarchy import Hierarchy
from tslint.dynamic.subjects.jobs import DiscoveredJob, Job, named_jobs
from tslint.dynamic.subjects.starting import make_pool
from tslint.fix.edited_lines import former_lines
from tslint.fix.proof import Contents
from tslint.rules.rewrites import is_a_check

_Statement = tuple[Path, int]


@dataclass(frozen=True)
class _Fault:
    """A fault's identity, as coarse as a reader is in calling two faults the same."""

    target: str
    is_pin: bool
    path: Path
    statement: int
    finding: Finding = field(compare=False)
    callers: frozenset[_Statement] = field(compare=False)

    def is_behind(self, finding: Finding, statement: _Statement) -> bool:
        """Whether it is the finding's fault. A confirmed one may be cured at a call above it."""
        is_passed = finding.status == "confirmed" and statement in self.callers
        is_here = (self.path, self.statement) == statement or is_passed
        return is_here and self.is_pin == (finding.kind == "device")


@dataclass(frozen=True)
class _Run:
    """One job, on one state of the files."""

    examinations: tuple[Examination, ...]
    faults: tuple[_Fault, ...]
    failure: str | None
    folder: Path

    @property
    def classes(self) -> set[tuple[Path, str]]:
        return {part for each in self.examinations for part in each.classes}

    @property
    def statements(self) -> set[tuple[Path, int]]:
        reached = {place for each in self.examinations for place in each.reached}
        blamed = {(fault.path, fault.statement) for fault in self.faults}
        return reached.union(blamed, *(fault.callers for fault in self.faults))

    @property
    def files(self) -> set[Path]:
        return {path for path, _ in (*self.classes, *self.statements)}

    @property
    def was_refused(self) -> bool:
        return any(not part.inputs for each in self.examinations for part in each.outcomes)

    @property
    def changes(self) -> list[Observed]:
        return [each.change for each in self.examinations if isinstance(each.change, Observed)]

    @property
    def recorded(self) -> int:
        """The number of models whose eager results were recorded or compared."""
        return sum(each.inputs > 0 for each in self.changes)


class Prover:
    """Proves fixes. `report` is the static one from before them, `scratch` an empty folder."""

    def __init__(self, report: Report, settings: Settings, scratch: Path) -> None:
        # A fix is proven on a new export, and a proof hands nothing over.
        models = tuple(replace(model, artifact=None) for model in settings.models)
        settings = replace(settings, models=models, artifact=None, save=None)
        self._report, self.settings, self._scratch = report, settings, scratch
        self._named = list(named_jobs(Report(), settings, ()))
        self._runs: dict[tuple[int, frozenset[tuple[Path, bytes]]], _Run] = {}
        self._files: defaultdict[int, set[Path]] = defaultdict(set)
        """For each job, the files that some run of it came through."""

    def faults(self, contents: Contents) -> list[Finding]:
        if not importlib.util.find_spec("torch"):
            return []
        runs = self._observed(list(range(len(self._jobs))), contents)
        return list(dict.fromkeys(fault.finding for run in runs for fault in run.faults))

    def doubt(self, finding: Finding, contents: Contents) -> str | None:
        if not importlib.util.find_spec("torch"):
            return "a proof needs PyTorch, which this Python lacks"
        statement = _statements([finding.span], contents)[0]
        reaching = self._reaching(finding, statement, contents)
        if not (runs := reaching.values()):
            return "no model that ran reaches it; name one with --model, or drop --dynamic"
        if not any(fault.is_behind(finding, statement) for run in runs for fault in run.faults):
            return "no run confirms the fault, so none can show it cured"
        path, line = statement
        original = path, former_lines(path, {}, contents).get(line, line)
        records = [each for index in reaching for each in self._jobs[index][1].changes]
        seen = {way for each in records for way in each.outcomes.get(original, ())}
        if len(seen) != 1 or finding.kind in ("device", "shape"):  # Those leave a test as it is.
            return None
        with overlay(contents):
            if is_a_check(finding.span):
                return None
        return "its test had one outcome for every input; give `examples` that have the other"

    def objection(self, finding: Finding, before: Contents, after: Contents) -> str | None:
        statement = _statements([finding.span], before)[0]
        old = self._reaching(finding, statement, before)
        changed = (each for each, data in after.items() if data != before.get(each))
        lines = {each: former_lines(each, before, after) for each in changed}
        lost = 0
        for earlier, later in zip(old.values(), self._observed(list(old), after), strict=True):
            faults = [_moved(fault, lines) for fault in later.faults]
            if objection := _harm(earlier, later) or _gain(earlier, faults, statement):
                return objection
            had, has = (
                Counter(fault for fault in each if fault.is_behind(finding, statement))
                for each in (earlier.faults, faults)
            )
            lost += (had - has).total()
        return None if lost else "a new export still has the fault"

    def harm(self, before: Contents, after: Contents) -> str | None:
        """The harm of a change, if any. All models run again, as it may act at import."""
        if not importlib.util.find_spec("torch"):
            return None
        indices = [index for index, (_, run) in enumerate(self._jobs) if run.recorded]
        for index in indices:
            self._files[index].update(after)
        runs = zip(self._observed(indices, before), self._observed(indices, after), strict=True)
        return next(filter(None, starmap(_harm, runs)), None)

    def _reaching(
        self, finding: Finding, statement: _Statement, contents: Contents
    ) -> dict[int, _Run]:
        owners = {(owner.path, owner.name) for owner in finding.owners}
        nearby = [n for n in range(len(self._jobs)) if finding.span.path in self._files[n]]
        runs = zip(nearby, self._observed(nearby, contents), strict=True)
        return {n: run for n, run in runs if statement in run.statements or owners & run.classes}

    @cached_property
    def _pool(self) -> Pool:
        # No library is imported ahead of the children: it could be the one that is being fixed.
        return make_pool(self.settings, ())

    @cached_property
    def _jobs(self) -> list[tuple[Job, _Run]]:
        """The jobs of a dynamic pass, each with its run on the files as they are."""
        settings, done = self.settings, list[tuple[Job, _Run]]()
        hierarchy = Hierarchy(() if self._named else self._report.modules)
        jobs = self._named or [DiscoveredJob(settings, (), cls) for cls in hierarchy.outermost()]
        while jobs:
            done += zip(jobs, self._run(jobs, {}, [None] * len(jobs)), strict=True)
            checked = {part for _, run in done if run.recorded for part in run.classes}
            jobs = [DiscoveredJob(settings, (), cls) for cls in hierarchy.next_inner(checked, ())]
        for index, (_, run) in enumerate(done):
            self._keep(index, {}, run)
        return done

    def _observed(self, indices: list[int], contents: Contents) -> list[_Run]:
        """The jobs' runs on these contents. One runs again only if a file of its has changed.

        Eager results are always held to the first run's, so that small changes cannot add up.
        """
        missing = [index for index in indices if self._key(index, contents) not in self._runs]
        jobs = [self._jobs[index][0] for index in missing]
        folders = [self._jobs[index][1].folder for index in missing]
        for index, run in zip(missing, self._run(jobs, contents, folders), strict=True):
            self._keep(index, contents, run)
        return [self._runs[self._key(index, contents)] for index in indices]

    def _key(self, index: int, contents: Contents) -> tuple[int, frozenset[tuple[Path, bytes]]]:
        return index, frozenset(item for item in contents.items() if item[0] in self._files[index])

    def _keep(self, index: int, contents: Contents, run: _Run) -> None:
        self._files[index] |= run.files
        self._runs[self._key(index, contents)] = run

    def _run(
        self, jobs: Sequence[Job], contents: Contents, earlier: Sequence[Path | None]
    ) -> Iterator[_Run]:
        """Runs the jobs on these contents. One with no folder of earlier records makes one."""
        drafts = [
            Draft(dict(contents), at, "compare", is_fix=True)
            if at
            else Draft({}, Path(tempfile.mkdtemp(dir=self._scratch)), "record", is_fix=True)
            for at in earlier
        ]
        results = self._pool.run(list(map(Draft.task, drafts, jobs)))
        for draft, result in zip(drafts, results, strict=True):
            found = tuple(result.of(Examination))
            yield _Run(found, tuple(_faults(found, contents)), result.failure, draft.records)


def _faults(found: Sequence[Examination], contents: Contents) -> Iterator[_Fault]:
    for outcome in (outcome for examination in found for outcome in examination.outcomes):
        for fault in (each for each in outcome.faults if not each.is_note):
            rule, targets = RULES[fault.code], (outcome.target,)
            calls = tuple(Related(span, "", is_caller=True) for span in fault.callers)
            finding = Finding.of(
                rule, fault.span, fault.message, targets, status="confirmed", related=calls
            )
            finding = replace(finding, help=fault.help or finding.help)
            finding = replace(finding, mixes_devices=fault.mixes_devices, subject=fault.subject)
            place, *callers = _statements([fault.span, *fault.callers], contents)
            yield _Fault(outcome.target, rule.kind == "device", *place, finding, frozenset(callers))


def _gain(earlier: _Run, faults: Sequence[_Fault], statement: _Statement) -> str | None:
    for fault in faults:
        # An export that failed outright hid the faults of the other lines.
        was_hidden = earlier.was_refused and (fault.path, fault.statement) != statement
        if fault not in earlier.faults and not was_hidden:
            place = f"{fault.path.name}:{fault.statement}"
            return f"a new export gains {fault.finding.code} at {place}"
    return None


def _statements(spans: Sequence[Span], contents: Contents) -> list[tuple[Path, int]]:
    locate.forget_sources()
    with overlay(contents):
        keys = [locate.statement_key(span) for span in spans]
    locate.forget_sources()
    return keys


def _harm(earlier: _Run, later: _Run) -> str | None:
    for change in later.changes:
        if change.failure:
            return f"the fixed model fails: {change.failure}"
        if change.difference:
            given = f"it changes the eager result for {', '.join(change.given)}: "
            return given * bool(change.given) + change.difference
    old, new = (
        [o.unchecked for e in run.examinations for o in e.outcomes] for run in (earlier, later)
    )
    reasons = [reason for reason in (later.failure, *new) if reason]
    lost_one = later.recorded < earlier.recorded or len(new) < len(old)
    if lost_one or len(reasons) > len([reason for reason in old if reason]):
        reason = next((each for each in reasons if each not in old), "it did not run")
        # An input was found for it before the fix, so the guesses are not to blame.
        if crashes := _crashes(later) - _crashes(earlier):
            return f"the fixed model crashes: {min(crashes)}"
        return f"the fixed model could not be checked: {reason}"
    return None if earlier.recorded else "the model's eager results could not be recorded"


def _crashes(run: _Run) -> set[str]:
    return {each.crash for each in run.examinations if each.crash}


def _moved(fault: _Fault, lines: Mapping[Path, Mapping[int, int]]) -> _Fault:
    def former(path: Path, line: int) -> _Statement:
        return path, lines.get(path, {}).get(line, line)

    callers = frozenset(former(*each) for each in fault.callers)
    return replace(fault, statement=former(fault.path, fault.statement)[1], callers=callers)

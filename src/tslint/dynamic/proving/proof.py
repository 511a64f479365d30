"""Tries a fix on a scratch copy, with every model that reaches it. Imports no torch."""

import importlib.util
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from tslint import locate
from tslint.catalogue import RULES
from tslint.core.finding import Finding, Span
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.core.source import overlay, read_source
from tslint.dynamic.discovery.hierarchy import Hierarchy
from tslint.dynamic.jobs import DiscoveredJob, Job
from tslint.dynamic.proving.drafts import OBJECTION, RECORD, DraftJob
from tslint.dynamic.results import Examination
from tslint.dynamic.sandbox import Pool
from tslint.dynamic.scheduler import named_jobs
from tslint.dynamic.starting import make_pool

Contents = Mapping[Path, bytes]
_NO_INPUT_RUNS = re.compile(r"no input could be inferred: .*?, ended in (.*); give its", re.DOTALL)


@dataclass(frozen=True)
class _Fault:
    """As coarse as a reader would be in saying that two faults are the same."""

    target: str
    is_pin: bool
    path: Path
    statement: int


@dataclass(frozen=True)
class _Run:
    """One job, on one state of the files."""

    examinations: tuple[Examination, ...]
    faults: tuple[tuple[_Fault, str], ...]
    """Each with its code."""
    failure: str | None
    folder: Path

    @property
    def classes(self) -> set[tuple[Path, str]]:
        return {part for each in self.examinations for part in each.classes}

    @property
    def statements(self) -> set[tuple[Path, int]]:
        reached = {place for each in self.examinations for place in each.reached}
        return reached | {(fault.path, fault.statement) for fault, _ in self.faults}

    @property
    def files(self) -> set[Path]:
        return {path for path, _ in (*self.classes, *self.statements)}

    @property
    def was_refused(self) -> bool:
        return any(not part.inputs for each in self.examinations for part in each.outcomes)

    def count(self, suffix: str) -> int:
        return len(list(self.folder.glob(f"*{suffix}")))


class Prover:
    """`report` is the static one, from before any fix. `scratch` is an empty folder."""

    def __init__(self, report: Report, settings: Settings, scratch: Path) -> None:
        # A fix is proven on a new export, and a proof hands nothing over.
        models = tuple(replace(model, artifact=None) for model in settings.models)
        settings = replace(settings, models=models, artifact=None, save=None)
        self._report, self._settings, self._scratch = report, settings, scratch
        self._named = list(named_jobs(Report(), settings, ()))
        self._runs: dict[tuple[int, frozenset[tuple[Path, bytes]]], _Run] = {}

    def objection(self, finding: Finding, before: Contents, after: Contents) -> str | None:
        if not importlib.util.find_spec("torch"):
            return "a proof needs PyTorch, which this Python lacks"
        path = finding.span.path
        statement = _statements([finding.span], before)[0]
        owners = {(owner.path, owner.name) for owner in finding.owners}
        nearby = [n for n, (_, first) in enumerate(self._jobs) if path in first.files]
        runs = dict(zip(nearby, self._observed(nearby, before), strict=True))
        old = {
            index: run
            for index, run in runs.items()
            if statement in run.statements or owners & run.classes
        }
        if not old:
            return "no model that ran reaches it; name one with --model, or drop --dynamic"
        is_pin = finding.kind == "device"
        own = {_Fault(target, is_pin, *statement) for target in self._settings.targets}
        if not any(fault in own for run in old.values() for fault, _ in run.faults):
            return "no run confirms the fault, so none can show it cured"
        new = self._observed(list(old), after, [run.folder for run in old.values()])
        changed = (each for each, data in after.items() if data != before.get(each))
        lines = {each: _old_lines(each, before, after) for each in changed}
        lost = 0
        for earlier, later in zip(old.values(), new, strict=True):
            if objection := _harm(earlier, later):
                return objection
            faults = [(_moved(fault, lines), code) for fault, code in later.faults]
            if objection := self._gain(earlier, faults):
                return objection
            remaining = Counter(fault for fault, _ in faults if fault in own)
            lost += (Counter(f for f, _ in earlier.faults if f in own) - remaining).total()
        return None if lost else "a new export still has the fault"

    def _gain(self, earlier: _Run, faults: Sequence[tuple[_Fault, str]]) -> str | None:
        known = {fault for fault, _ in earlier.faults}
        for fault, code in faults:
            # An export that failed outright hid the faults that the source showed all along.
            was_hidden = earlier.was_refused and any(
                (each.span.path, each.kind == "device") == (fault.path, fault.is_pin)
                and each.code == code
                for each in self._report.findings
            )
            if fault not in known and not was_hidden:
                return f"a new export gains {code} at {fault.path.name}:{fault.statement}"
        return None

    @cached_property
    def _pool(self) -> Pool:
        # No library is imported ahead of the children: it could be the one that is being fixed.
        return make_pool(self._settings, ())

    @cached_property
    def _jobs(self) -> list[tuple[Job, _Run]]:
        """The jobs of a dynamic pass, each with its run on the files as they are."""
        settings, done = self._settings, list[tuple[Job, _Run]]()
        hierarchy = Hierarchy(() if self._named else self._report.modules)
        jobs = self._named or [DiscoveredJob(settings, (), cls) for cls in hierarchy.outermost()]
        while jobs:
            done += zip(jobs, self._run(jobs, {}, [None] * len(jobs)), strict=True)
            checked = {part for _, run in done if run.count(RECORD) for part in run.classes}
            jobs = [DiscoveredJob(settings, (), cls) for cls in hierarchy.next_inner(checked, ())]
        self._runs = {(index, frozenset()): run for index, (_, run) in enumerate(done)}
        return done

    def _observed(
        self, indices: list[int], contents: Contents, earlier: Sequence[Path] = ()
    ) -> list[_Run]:
        """A job runs again only if one of its own files has changed."""
        keys = [
            (index, frozenset(i for i in contents.items() if i[0] in self._jobs[index][1].files))
            for index in indices
        ]
        folders = dict(zip(keys, earlier, strict=False))
        missing = [key for key in keys if key not in self._runs]
        jobs = [self._jobs[index][0] for index, _ in missing]
        runs = self._run(jobs, contents, [folders.get(key) for key in missing])
        self._runs.update(zip(missing, runs, strict=True))
        return [self._runs[key] for key in keys]

    def _run(
        self, jobs: Sequence[Job], contents: Contents, earlier: Sequence[Path | None]
    ) -> Iterator[_Run]:
        drafts = [
            DraftJob(job, dict(contents), Path(tempfile.mkdtemp(dir=self._scratch)), folder)
            for job, folder in zip(jobs, earlier, strict=True)
        ]
        for draft, outcome in zip(drafts, self._pool.run([d.task() for d in drafts]), strict=True):
            found = tuple(each for each in outcome.messages if isinstance(each, Examination))
            yield _Run(found, _faults(found, contents), outcome.failure, draft.folder)


def _faults(found: Sequence[Examination], contents: Contents) -> tuple[tuple[_Fault, str], ...]:
    faults = [
        (outcome.target, fault)
        for examination in found
        for outcome in examination.outcomes
        for fault in outcome.faults
        if (fault.severity or RULES[fault.code].severity) != "note"
    ]
    places = _statements([fault.span for _, fault in faults], contents)
    return tuple(
        (_Fault(target, RULES[fault.code].kind == "device", *place), fault.code)
        for (target, fault), place in zip(faults, places, strict=True)
    )


def _statements(spans: Sequence[Span], contents: Contents) -> list[tuple[Path, int]]:
    locate.forget_sources()
    with overlay(contents):
        keys = [locate.statement_key(span) for span in spans]
    locate.forget_sources()
    return keys


def _harm(earlier: _Run, later: _Run) -> str | None:
    for file in sorted(later.folder.glob(f"*{OBJECTION}")):
        return file.read_text(encoding="utf-8")
    old, new = (
        [o.unchecked for e in run.examinations for o in e.outcomes] for run in (earlier, later)
    )
    reasons = [reason for reason in (later.failure, *new) if reason]
    lost_one = later.count(RECORD) < earlier.count(RECORD) or len(new) < len(old)
    if lost_one or len(reasons) > len([reason for reason in old if reason]):
        reason = next((each for each in reasons if each not in old), "it did not run")
        # An input was found for it before the fix, so the guesses are not to blame.
        if crash := _NO_INPUT_RUNS.match(reason):
            return f"the fixed model crashes: {crash[1]}"
        return f"the fixed model could not be checked: {reason}"
    return None if earlier.count(RECORD) else "the model's eager results could not be recorded"


def _old_lines(path: Path, before: Contents, after: Contents) -> dict[int, int]:
    """For each line after the fix, the line that it was or that it took the place of."""
    texts = []
    for contents in (before, after):
        with overlay(contents):
            texts.append([line.strip() for line in read_source(path).lines])
    blocks = SequenceMatcher(None, texts[0], texts[1], autojunk=False).get_opcodes()
    return {
        new + 1: max(old_end - (new_end - new), old_start) + 1
        for _, old_start, old_end, new_start, new_end in blocks
        for new in range(new_start, new_end)
    }


def _moved(fault: _Fault, lines: Mapping[Path, Mapping[int, int]]) -> _Fault:
    line = lines.get(fault.path, {}).get(fault.statement, fault.statement)
    return _Fault(fault.target, fault.is_pin, fault.path, line)

"""In the parent: runs each job on the revision's code, then on today's, and blames a change."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from tslint.catalogue.data import CHANGED_RESULTS
from tslint.core.files import display_path
from tslint.core.finding import Evidence, Finding, Related, Span
from tslint.core.listing import first_few
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.core.source import decode_source, read_source
from tslint.dynamic.changes.drafts import Draft, Stage
from tslint.dynamic.changes.git import Commit
from tslint.dynamic.changes.observed import Observed
from tslint.dynamic.changes.origins import origin_of
from tslint.dynamic.changes.overlaid import SOURCES
from tslint.dynamic.records.results import Examination
from tslint.dynamic.sandbox import Pool, TaskResult
from tslint.dynamic.subjects.jobs import Job, NamedJob
from tslint.fix.proof import Contents
from tslint.locate import is_installed, span_at, whole_file

_MOST_CHANGES = 12
_MOST_FILES = 3


@dataclass(frozen=True)
class _Edit:
    span: Span
    undone: Contents | None
    """The file's contents with only this change taken back. A notebook's are not worked out."""


@dataclass
class _Case:
    """One model on its way through the stages."""

    job: Job
    records: Path
    then: dict[Path, bytes] = field(default_factory=dict)
    """What the revision had in place of the files that differ now."""
    origins: dict[Path, Path | None] = field(default_factory=dict)
    """For each of the model's files that the revision lacks, the one that it came from."""
    read_files: frozenset[Path] = frozenset()
    failure: str | None = None


class Revision:
    """A git revision. `contents` holds what it had in the text files that differ now."""

    def __init__(self, contents: Contents, settings: Settings, pool: Pool) -> None:
        self._contents, self._settings, self._pool = contents, settings, pool

    @cached_property
    def _commit(self) -> Commit:
        return Commit(str(self._settings.against), self._settings.root)

    def reports(self, jobs: Sequence[Job]) -> list[Report]:
        """For each job, the report of how its results differ from the revision's."""
        with tempfile.TemporaryDirectory(prefix="tslint-") as scratch:
            cases = [_Case(_eager_only(job), Path(tempfile.mkdtemp(dir=scratch))) for job in jobs]
            for case, today in self._run("survey", [(case, {}) for case in cases]):
                case.failure = today.failure or self._find_earlier_files(case, today)
            for case, old in self._run("record", [(c, c.then) for c in cases if not c.failure]):
                case.failure = old.failure and f"with that revision's code, {old.failure}"
            answers = iter(self._run("compare", [(c, {}) for c in cases if not c.failure]))
            return [
                self._not_compared(case, case.failure)
                if case.failure
                else self._report(*next(answers))
                for case in cases
            ]

    def _run(
        self, stage: Stage, runs: Sequence[tuple[_Case, Contents]]
    ) -> list[tuple[_Case, Observed]]:
        tasks = [Draft(files, c.records, stage, is_fix=False).task(c.job) for c, files in runs]
        results = zip(runs, self._pool.run(tasks), strict=True)
        return [(case, _observed_in(result)) for (case, _), result in results]

    def _find_earlier_files(self, case: _Case, today: Observed) -> str | None:
        """Fills in the case, or says why its model would only be compared with itself."""
        commit, case.read_files = self._commit, today.read_files
        data_files = (each for each in today.read_files if each not in self._contents)
        case.then = {**self._contents, **commit.contents(data_files)}
        for path in sorted(today.read_files | today.own_files):
            is_ours = path.is_relative_to(commit.top.resolve()) and not is_installed(path)
            if is_ours and path.suffix in SOURCES and path not in commit.files and path.is_file():
                if origin := origin_of(path, commit, self._contents):
                    case.then[path] = commit.read(origin)
                if path in today.own_files:
                    case.origins[path] = origin
        if any(path in commit.files or case.origins.get(path) for path in today.own_files):
            return None
        return "that revision has none of its code; name a revision and a model that it has"

    def _not_compared(self, case: _Case, reason: str) -> Report:
        text = f"{case.job.name} was not compared with {self._settings.against}: {reason}"
        return Report(errors=(text,)) if isinstance(case.job, NamedJob) else Report(remarks=(text,))

    def _report(self, case: _Case, answer: Observed) -> Report:
        settings, revision = self._settings, self._settings.against
        if answer.entry is None:
            return self._not_compared(case, str(answer.failure))
        moves = tuple(
            f"{display_path(path)} was compared with {display_path(origin)} of {revision}"
            for path, origin in case.origins.items()
            if origin
        )
        if answer.difference is None:
            return Report(remarks=(self._agreement(case, answer), *moves))
        found = (each for path in case.then for each in _edits(case, path, answer))
        changes = [edit for _, edit in sorted(found, key=lambda pair: not pair[0])]
        undoable = [each for each in changes if each.undone and len(changes) > 1][:_MOST_CHANGES]
        trials = self._run("compare", [(case, each.undone or {}) for each in undoable])
        answers = zip(undoable, trials, strict=True)
        curing = [each for each, (_, undone) in answers if undone.inputs and not undone.difference]
        guilty = next(iter(curing or (changes if len(changes) == 1 else ())), None)
        proof = f"given {', '.join(answer.given)}, compared with eager mode at {revision}: "
        proof += answer.difference
        finding = Finding.of(
            CHANGED_RESULTS,
            guilty.span if guilty else answer.entry,
            f"{'this change alters' if guilty else 'the changes alter'} the results of {revision}",
            settings.targets,
            status="confirmed",
            related=() if guilty else tuple(Related(each.span, "changed") for each in changes),
            evidence=(
                Evidence(
                    case.job.name, settings.targets[0], settings.seed, (), answer.given, proof
                ),
            ),
        )
        return Report((finding,), remarks=moves)

    def _agreement(self, case: _Case, answer: Observed) -> str:
        name, agreed = case.job.name, f"with {self._settings.against} on {answer.inputs} inputs"
        if new := [display_path(path) for path, origin in case.origins.items() if not origin]:
            files = first_few(new, _MOST_FILES)
            return f"the older parts of {name} agree {agreed}; new, and so not compared: {files}"
        return f"{name} agrees {agreed}, given that revision's trainable weights"


def _edits(case: _Case, path: Path, answer: Observed) -> Iterator[tuple[bool, _Edit]]:
    """A file's edits, each with whether the input ran it. One in `__init__` may be guilty too."""
    if not path.is_file() or path not in case.read_files:
        return
    if path.suffix not in SOURCES:
        yield False, _Edit(whole_file(path), {path: case.then[path]})
        return
    then, now = decode_source(path, case.then[path]), read_source(path)
    old, new = then.data.splitlines(True), now.data.splitlines(True)
    blocks = SequenceMatcher(None, then.lines, now.lines).get_opcodes()
    for kind, old_start, old_end, start, end in blocks:
        if kind != "equal":
            ran = [n for n in range(start + 1, end + 1) if (path, n) in answer.ran]
            undone = b"".join((*new[:start], *old[old_start:old_end], *new[end:]))
            span = span_at(path, ran[0] if ran else min(start + 1, len(now.lines)))
            yield bool(ran), _Edit(span, {path: undone} if now.cells is None else None)


def _observed_in(result: TaskResult) -> Observed:
    found = result.of(Examination)
    reasons = (outcome.unchecked for each in found for outcome in each.outcomes)
    reason = next(filter(None, reasons), result.failure) or "there is no such model"
    answers = (each.change for each in found if isinstance(each.change, Observed))
    return next(answers, Observed(failure=reason))


def _eager_only(job: Job) -> Job:
    """The job for its `forward` alone, with no file to judge or to save."""
    if isinstance(job, NamedJob):
        job = replace(job, model=replace(job.model, artifact=None))
    return replace(job, settings=replace(job.settings, save=None, artifact=None, entry_points=()))

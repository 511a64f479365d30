"""In the parent: runs each job on the revision's code, then on today's, and blames a change."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

from tslint.catalogue.data import CHANGED_RESULTS
from tslint.core.finding import Evidence, Finding, Related, Span
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.dynamic.changes.drafts import Draft
from tslint.dynamic.records.results import Change, Examination
from tslint.dynamic.sandbox import Pool, TaskResult
from tslint.dynamic.subjects.jobs import Job, NamedJob
from tslint.fix.proof import Contents
from tslint.locate import span_at

_MOST_CHANGES = 12


@dataclass(frozen=True)
class _Edit:
    span: Span
    undone: Contents
    """The file's contents with only this change taken back."""


class Revision:
    """A git revision. `contents` holds what it had in the files that differ now."""

    def __init__(self, contents: Contents, settings: Settings, pool: Pool) -> None:
        self._contents, self._settings, self._pool = contents, settings, pool

    def reports(self, jobs: Sequence[Job]) -> list[Report]:
        """For each job, the report of how its results differ from the revision's."""
        with tempfile.TemporaryDirectory(prefix="tslint-") as scratch:
            runs = [(job, Path(tempfile.mkdtemp(dir=scratch))) for job in map(_eager_only, jobs)]
            then = self._run([(job, self._contents, at) for job, at in runs], is_earlier=True)
            recorded: list[tuple[Job, Contents, Path]] = [
                (job, {}, at) for (job, at), old in zip(runs, then, strict=True) if old.inputs
            ]
            now = iter(self._run(recorded))
            return [
                self._report(job, at, next(now))
                if old.inputs
                else self._not_compared(job, f"with that revision's code, {old.failure}")
                for (job, at), old in zip(runs, then, strict=True)
            ]

    def _run(
        self, runs: Sequence[tuple[Job, Contents, Path]], *, is_earlier: bool = False
    ) -> list[Change]:
        tasks = [Draft(files, at, is_earlier, is_fix=False).task(job) for job, files, at in runs]
        return list(map(_change_in, self._pool.run(tasks)))

    def _not_compared(self, job: Job, reason: str) -> Report:
        text = f"{job.name} was not compared with {self._settings.against}: {reason}"
        return Report(errors=(text,)) if isinstance(job, NamedJob) else Report(remarks=(text,))

    def _report(self, job: Job, records: Path, answer: Change) -> Report:
        settings, revision = self._settings, self._settings.against
        if answer.entry is None:
            return self._not_compared(job, str(answer.failure))
        if answer.difference is None:
            return Report(remarks=(f"{job.name} agrees with {revision} on {answer.inputs} inputs",))
        changes = [each for path in self._contents for each in self._edits(path, answer)]
        trials = [(job, each.undone, records) for each in changes[:_MOST_CHANGES]]
        answers = zip(changes, self._run(trials if len(changes) > 1 else ()), strict=False)
        curing = [each for each, undone in answers if undone.inputs and not undone.difference]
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
                Evidence(job.name, settings.targets[0], settings.seed, (), answer.given, proof),
            ),
        )
        return Report((finding,))

    def _edits(self, path: Path, answer: Change) -> Iterator[_Edit]:
        """A file's edits, first those that the input ran: one in `__init__` may be guilty too."""
        if not path.is_file() or path not in {file for file, _ in answer.ran}:
            return
        old, new = (data.splitlines(True) for data in (self._contents[path], path.read_bytes()))
        changes = []
        for kind, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
            if kind != "equal":
                ran = [n for n in range(start + 1, end + 1) if (path, n) in answer.ran]
                undone = b"".join((*new[:start], *old[old_start:old_end], *new[end:]))
                line = ran[0] if ran else min(start + 1, len(new))
                changes.append((not ran, _Edit(span_at(path, line), {path: undone})))
        yield from (change for _, change in sorted(changes, key=lambda pair: pair[0]))


def _change_in(result: TaskResult) -> Change:
    found = result.of(Examination)
    reasons = (outcome.unchecked for each in found for outcome in each.outcomes)
    failed = Change(failure=next(filter(None, reasons), result.failure) or "there is no such model")
    return next((each.change for each in found if each.change), failed)


def _eager_only(job: Job) -> Job:
    """The job for its `forward` alone, with no file to judge or to save."""
    if isinstance(job, NamedJob):
        job = replace(job, model=replace(job.model, artifact=None))
    return replace(job, settings=replace(job.settings, save=None, artifact=None, entry_points=()))

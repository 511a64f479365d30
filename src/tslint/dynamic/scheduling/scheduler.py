"""One dynamic pass, in the parent: choose the jobs, run them in the sandbox, join the results."""

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from tslint.audit.joining import joined
from tslint.core.errors import UsageError
from tslint.core.escaping import inert
from tslint.core.finding import ModuleClass
from tslint.core.listing import first_few
from tslint.core.report import Interrupted, Report
from tslint.core.settings import Settings
from tslint.core.targets import in_order
from tslint.core.torch_releases import OLDEST_TORCH, installed_torch, too_old
from tslint.dynamic.changes.git import changed_since
from tslint.dynamic.changes.revision import Revision
from tslint.dynamic.records import specs
from tslint.dynamic.records.results import Examination, Provisional
from tslint.dynamic.sandbox import Pool, TaskResult
from tslint.dynamic.scheduling.reconcile import reconcile
from tslint.dynamic.subjects.discovery.hierarchy import Hierarchy
from tslint.dynamic.subjects.jobs import (
    DiscoveredJob,
    ExpectedModel,
    Job,
    NamedJob,
    ScriptJob,
    Simulation,
    Unimportable,
    named_jobs,
    settings_entry,
)
from tslint.dynamic.subjects.starting import gpu_error_in_child, make_pool
from tslint.dynamic.subjects.working import task_of

_MOST_NAMES = 5
_Job = TypeVar("_Job", bound=Job)

NO_TORCH = (
    "the dynamic pass needs PyTorch, which this Python lacks; install tslint in the environment "
    "that runs your models, or add torch with `pip install torch`"
)
NO_MODEL = "no model was run: no nn.Module class with a forward was found; name one with --model"


def run_jobs(
    report: Report,
    settings: Settings,
    archives: Sequence[Path],
    lint_for: Callable[[tuple[str, ...]], Report] | None = None,
) -> Report:
    jobs = list(named_jobs(report, settings, archives))
    if not importlib.util.find_spec("torch"):
        return _with_error(report, NO_TORCH)
    # Asked before the import, because tslint's own modules fail to load on an earlier torch.
    if reason := too_old(installed_torch() or OLDEST_TORCH, OLDEST_TORCH, "the dynamic pass"):
        return _with_error(report, f"{reason}, or use the static pass alone")
    earlier = _revision_contents(settings)
    hierarchy = Hierarchy(() if jobs else report.modules)
    discovered = [DiscoveredJob(settings, report.findings, each) for each in hierarchy.outermost()]
    if not jobs and not discovered:
        return report if archives else replace(report, remarks=(*report.remarks, NO_MODEL))
    if settings.run is None and not settings.models:
        specs.validate_bounds(specs.parse_inputs(settings.inputs), settings.dims)
    try:
        exports = discovered or any(isinstance(j, NamedJob) and not j.model.artifact for j in jobs)
        preloaded = settings if exports else replace(settings, targets=())
        pool = make_pool(preloaded, map(_source_of, (*jobs, *discovered)))
    except (ImportError, OSError) as error:
        if "torch" in sys.modules:
            raise
        return _with_error(report, f"PyTorch cannot be imported ({error}); install it again")
    if missing := gpu_error_in_child(settings, pool):
        return _with_error(report, missing)
    results = _Results(settings, None if earlier is None else Revision(earlier, settings, pool))
    try:
        results.run(pool, jobs)
        while discovered:
            results.run(pool, discovered, lambda job: hierarchy.effort(job.found))
            inner = hierarchy.next_inner(results.checked_classes(), results.unimportable)
            discovered = [DiscoveredJob(settings, report.findings, each) for each in inner]
    except KeyboardInterrupt:
        raise Interrupted(results.joined_to(report)) from None
    if left_out := hierarchy.left_out(results.checked_classes()):
        results.extras.append(Report(remarks=(_not_run(left_out),)))
    if lint_for:
        used = in_order(part.target for each in results.examinations for part in each.outcomes)
        report = lint_for(used or settings.targets)
    return results.joined_to(report)


def _revision_contents(settings: Settings) -> dict[Path, bytes] | None:
    if settings.against is None:
        return None
    if settings.run:
        raise UsageError(
            "--against cannot run an old script, which would write its files; "
            "name the model with --model in place of --run"
        )
    return changed_since(settings.against, settings.root)


def _not_run(classes: Sequence[ModuleClass]) -> str:
    names = first_few((each.name for each in classes), _MOST_NAMES)
    return f"in no model that ran: {names}; name a model that has them with --model"


def _source_of(job: Job) -> str:
    if isinstance(job, DiscoveredJob):
        path: Path | None = job.found.path
    elif isinstance(job, NamedJob):
        path = specs.model_file(job.model)
    else:
        return ""
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace") if path else f"import {job.name}"
    return ""


def _news(job: Job, outcome: TaskResult) -> str:
    """A line for each model as it ends. Only the report knows what the settings rule out."""
    results = outcome.of(Examination)
    lines = [
        f"{each.name}: {', '.join(f'{run.verdict} ({run.target})' for run in each.outcomes)}"
        for each in results
    ]
    if outcome.failure and not lines:
        lines = [f"{job.name}: unchecked"]
    return "".join(f"tslint: {inert(line)}\n" for line in lines)


def _with_provisional(result: TaskResult) -> TaskResult:
    """The result, with the plain export's verdict for a model whose search for a cure died."""
    ended = {each.name for each in result.of(Examination)}
    left = [each.examination for each in result.of(Provisional)][-1:]
    if not result.failure or not left or left[0].name in ended:
        return result
    remark = f"--save could not work round this: {result.failure}"
    outcomes = (
        replace(each, remarks=(*each.remarks, remark)) if each.verdict == "faulty" else each
        for each in left[0].outcomes
    )
    return replace(result, messages=(*result.messages, replace(left[0], outcomes=tuple(outcomes))))


def _with_error(report: Report, error: str) -> Report:
    return replace(report, errors=(*report.errors, error))


@dataclass
class _Results:
    settings: Settings
    revision: Revision | None
    examinations: list[Examination] = field(default_factory=list)
    extras: list[Report] = field(default_factory=list)
    unimportable: set[Path] = field(default_factory=set)
    script: Path | None = None

    def run(
        self, pool: Pool, jobs: Sequence[_Job], effort: Callable[[_Job], int] = lambda _: 0
    ) -> None:
        """Runs the jobs, least effort first. Results keep their order, even after Ctrl-C."""
        changed = self._changed_since_revision(jobs)
        unsaved = replace(self.settings, save=None)
        is_changed = [job in changed for job in jobs]
        jobs = [replace(job, settings=unsaved) if job in changed else job for job in jobs]
        order = sorted(range(len(jobs)), key=lambda index: effort(jobs[index]))
        ended: dict[int, TaskResult] = {}

        def on_end(position: int, outcome: TaskResult) -> str:
            job, ended[order[position]] = jobs[order[position]], outcome
            is_one_of_several = len(jobs) > 1 or isinstance(job, DiscoveredJob)
            if not is_one_of_several:
                return ""
            if is_changed[order[position]]:
                return f"tslint: {inert(job.name)}: does not pass --against\n"
            return _news(job, outcome)

        try:
            pool.run([task_of(jobs[index]) for index in order], on_end)
        finally:
            for index, job in enumerate(jobs):
                self._add(job, ended.get(index, TaskResult((), "the run was interrupted")))

    def _changed_since_revision(self, jobs: Sequence[Job]) -> Sequence[Job]:
        """The jobs whose results differ from the revision's, and so must not be saved."""
        models = [job for job in jobs if isinstance(job, NamedJob | DiscoveredJob)]
        reports = self.revision.reports(models) if self.revision else []
        self.extras += reports
        return [job for job, report in zip(models, reports, strict=False) if report.exit_code]

    def _add(self, job: Job, outcome: TaskResult) -> None:
        outcome = _with_provisional(outcome)
        self.examinations += outcome.of(Examination)
        self.extras += outcome.of(Report)
        if isinstance(job, ScriptJob):
            self.script = Path(job.name).resolve()
        if outcome.failure:
            self._add_failure(job, outcome, outcome.failure)
        is_unimportable = outcome.is_shared or Unimportable() in outcome.messages
        if isinstance(job, DiscoveredJob) and is_unimportable:
            self.unimportable.add(job.found.path)

    def checked_classes(self) -> set[tuple[Path, str]]:
        """Every class in a model that ran."""
        return {
            part
            for each in self.examinations
            if any(outcome.faults or not outcome.unchecked for outcome in each.outcomes)
            for part in each.classes
        }

    def joined_to(self, report: Report) -> Report:
        report = reconcile(report, self.examinations, self.settings, self.script)
        for extra in self.extras:
            faulty = {name for each in extra.findings if each.fails_run for name in each.models}
            models = (
                replace(model, verdict="faulty", reason=None) if model.name in faulty else model
                for model in report.models
            )
            report = joined(replace(report, models=tuple(models)), extra)
        is_empty = not report.models and not report.errors
        return replace(report, remarks=(*report.remarks, NO_MODEL)) if is_empty else report

    def _add_failure(self, job: Job, outcome: TaskResult, reason: str) -> None:
        results = outcome.of(Examination)
        done = {(each.name, part.target) for each in results for part in each.outcomes}
        expected = outcome.of(ExpectedModel)
        if outcome.is_our_fault:
            advice = "; please report it, with the output under TSLINT_TRACEBACK=1"
            self.extras.append(Report(errors=(f"{job.name}: {reason}{advice}",)))
        elif isinstance(job, ScriptJob):
            self.extras.append(Report(errors=(f"--run {job.name}: {reason}",)))
        if not isinstance(job, ScriptJob):
            expected = expected or [ExpectedModel(job.name, job.settings.targets)]
        is_named = not isinstance(job, DiscoveredJob)
        self.examinations += [
            Examination.failed(
                model.name,
                model.targets,
                reason,
                device=self.settings.device,
                simulated=Simulation(True) in outcome.messages,
                named=is_named,
                settings_entry=None if is_named else settings_entry(self.settings, job.name),
            )
            for model in expected
            if (model.name, model.targets[0]) not in done
        ]

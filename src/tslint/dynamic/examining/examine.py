"""Examines one model in this process: exports it with each target, and compares with eager mode."""

import inspect
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tslint import internals, locate
from tslint.core.errors import UsageError, internal_error
from tslint.core.finding import Finding, Span
from tslint.core.settings import Settings
from tslint.core.targets import TARGETS
from tslint.core.torch_releases import too_old
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.clashes import Clash
from tslint.dynamic.coverage.untaken import Untaken
from tslint.dynamic.curing.plan import Attempt
from tslint.dynamic.examining import curing, gpu_crashes
from tslint.dynamic.examining.comparison import MoreInputs, compared
from tslint.dynamic.examining.diagnosing import diagnosed
from tslint.dynamic.files.exporter import FileExporter
from tslint.dynamic.files.saving.saving import drafted
from tslint.dynamic.judging import baked, informative, sampling
from tslint.dynamic.judging.eager_causes import has_fast_paths
from tslint.dynamic.judging.misplacing import with_misplacings
from tslint.dynamic.judging.valid_range import rejected_starts, untried_end, valid_range
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Exported, Refusal, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Clearance, Examination, Fault, Outcome, Provisional
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.runtime import device, inputs, machine, recovery, seeds
from tslint.dynamic.sandbox import send
from tslint.dynamic.targets.base import Exporter, ExportHook, exporter_for
from tslint.dynamic.tracing.bounded_tests import BoundedTests
from tslint.internals import fast_paths


class _Stopped(Exception):
    def __init__(self, reason: str, *errors: str) -> None:
        self.reason, self.errors = reason, errors


@locate.fenced
def examine(
    subject: Subject,
    settings: Settings,
    suspects: Sequence[Finding] = (),
    hooks: Sequence[ExportHook] = (),
) -> Examination:
    """Examines the model on each target. The run may refute the static `suspects`."""
    targets = subject.targets or settings.targets
    locate.forget_sources()
    with (
        tempfile.TemporaryDirectory(prefix="tslint-", ignore_cleanup_errors=True) as folder,
        warnings.catch_warnings(),
        seeds.generators_kept(),
        ExitStack() as gpu,
    ):
        warnings.simplefilter("ignore")
        try:
            if change := internals.shared_failure():
                raise Unchecked(change)
            gpu.enter_context(device.selected(settings))
            with machine.watched(device.real_device(settings)):
                bench = _bench(subject, settings, Path(folder))
        except (Unchecked, machine.MachineFault) as reason:
            return failed(
                subject.name, reason, replace(settings, targets=targets), named=subject.named
            )
        attempts = {each: partial(_attempt, bench, each, suspects, hooks) for each in targets}
        plain = {each: _plainly(bench, each, attempts[each]) for each in targets}
        outcomes = {target: each.outcome for target, each in plain.items()}
        for target in targets:
            if curing.may_be_cured(bench, outcomes[target]):
                send(Provisional(_examination(bench, outcomes.values())))
                outcomes[target] = _with_cure(bench, plain[target], attempts[target], suspects)
        return _examination(bench, outcomes.values())


def _examination(bench: Bench, outcomes: Iterable[Outcome]) -> Examination:
    return Examination(
        bench.subject.name,
        tuple(outcomes),
        bench.settings.device,
        bench.simulated,
        bench.subject.named,
        classes=frozenset(_classes(bench)),
        reached=frozenset(bench.reached),
    )


@contextmanager
def _guarded(bench: Bench, target: str) -> Iterator[None]:
    """A fault of the machine or of tslint stops the work on one target."""
    try:
        with machine.watched(device.real_device(bench.settings)):
            yield
    except machine.MachineFault as reason:
        raise _Stopped(str(reason)) from reason
    except UsageError:
        raise
    except Exception as error:
        crash = internal_error(f"the `{target}` target", error)
        raise _Stopped("tslint failed", f"{bench.subject.name}: {crash}") from error


def _plainly(bench: Bench, target: str, attempt: Callable[[MoreInputs], Attempt]) -> Attempt:
    try:
        with _guarded(bench, target), bench.lent():
            done = attempt(tuple)
            if not (bench.settings.save and done.exported):
                return done
            return replace(done, outcome=drafted(bench, done.exported, done.matches, done.outcome))
    except _Stopped as stop:
        return Attempt(Outcome(target, unchecked=stop.reason, errors=stop.errors))


def _with_cure(
    bench: Bench,
    plain: Attempt,
    attempt: Callable[[MoreInputs], Attempt],
    suspects: Sequence[Finding],
) -> Outcome:
    """What goes wrong in the search takes nothing from the plain export's verdict."""
    outcome = plain.outcome
    try:
        with _guarded(bench, outcome.target):
            return curing.cured(bench, plain, attempt, suspects)
    except _Stopped as stop:
        remark = f"--save could not work round this: {stop.reason}"
        return replace(outcome, remarks=(*outcome.remarks, remark), errors=stop.errors)


def failed(name: str, reason: object, settings: Settings, **details: Any) -> Examination:
    """The examination of a model that could not be checked on any target."""
    details |= {"device": settings.device, "simulated": device.is_simulated(settings)}
    return Examination.failed(name, settings.targets, str(reason), **details)


def _bench(subject: Subject, settings: Settings, folder: Path) -> Bench:
    simulated = device.is_simulated(settings)
    if simulated and not settings.simulate:
        raise Unchecked("there is no GPU; drop `--no-simulate` to use a simulated one")

    def build(simulated: bool, clashes: Sequence[Clash] = ()) -> Bench:
        bench = Bench(subject, settings, folder, simulated, clashes)
        _require_method_compiled(bench)
        scaled = informative.with_larger_values(bench)
        return Bench(scaled, settings, folder, simulated, clashes) if scaled else bench

    return build(True) if simulated else gpu_crashes.bench_despite(build, settings)


def _require_method_compiled(bench: Bench) -> None:
    """Refuses a `ScriptModule` whose method is plain Python, which torch would save without."""
    model, method = bench.model, bench.subject.method
    if isinstance(model, torch.jit.ScriptModule) and inspect.ismethod(getattr(model, method)):
        raise Unchecked(
            f"no exporter takes a `ScriptModule` whose `{method}` is plain Python; "
            "derive its class from `nn.Module`"
        )


def _attempt(
    bench: Bench,
    target: str,
    suspects: Sequence[Finding],
    hooks: Sequence[ExportHook],
    more: MoreInputs,
) -> Attempt:
    relevant = [finding for finding in suspects if target in finding.targets]
    try:
        exporter = _exporter(bench, target)
        exported = exporter.export(bench)
        comparison = compared(bench, exporter, exported, more)
        faults, diagnosis = diagnosed(bench, exporter, exported, comparison)
        faults += exporter.further_faults(bench, exported, diagnosis)
        faults += baked.baked_faults(bench, exported.artifact)
        faults += sampling.lost_dropout_faults(bench, exported.artifact)
        faults = with_misplacings(bench, exporter.target, faults, comparison.tried)
    except Refusal as refusal:
        machine.note(refusal)
        faults = with_misplacings(bench, exporter.target, refusal.faults, ())
        refused = Outcome(
            target,
            traced_with=inputs.describe(bench.example),
            faults=_distinct([*faults, *gpu_crashes.faults(bench, faults)]),
            remarks=refusal.remarks,
            clearances=_unreachable(Untaken(bench, ()), exporter, relevant),
        )
        return Attempt(refused)
    except Unchecked as why:
        return Attempt(Outcome(target, unchecked=str(why)))
    matches = informative.informative(bench, comparison.matches) if relevant else []
    clearances = tuple(
        exporter.clear(bench, exported, replace(diagnosis, matches=matches), relevant)
    )
    tried = comparison.tried if diagnosis.is_harmed else comparison.matches
    unchecked = exported.unproven or comparison.unproven or _unproven(bench, tried)
    untaken = Untaken(bench, tried, BoundedTests(bench, tried if relevant else ()).steady)
    for hook in hooks if exported.artifact.path.exists() and not exported.worked_around else ():
        try:
            for fault in hook(bench, exported):
                faults.append(fault)
        except Unchecked as why:
            unchecked = unchecked or str(why)
    faults += gpu_crashes.faults(bench, faults)
    outcome = Outcome(
        target,
        unchecked=unchecked,
        traced_with=inputs.describe(exported.example),
        inputs=tuple(dict.fromkeys(map(inputs.describe, tried))),
        faults=_distinct(faults),
        clearances=(*_unreachable(untaken, exporter, relevant), *clearances),
        not_run=untaken.not_run(),
        remarks=(*_remarks(bench, exported, tried), *exported.remarks),
        valid_for=None
        if exported.worked_around
        else valid_range(bench, exported.valid_for, comparison.tried, comparison.matches),
    )
    machine.require_none_noted()
    if bench.subject.file:
        raising = {each.example for each in comparison.mismatches if each.error}
        taken = {inputs.describe(each) for each in comparison.tried if each not in raising}
        outcome = replace(outcome, inputs=tuple(filter(taken.__contains__, outcome.inputs)))
    return Attempt(outcome, exported, comparison.matches, comparison.mismatches)


def _exporter(bench: Bench, target: str) -> Exporter[Any]:
    """The target's exporter, or one that stands in for it with the user's own file."""
    settings, subject = bench.settings, bench.subject
    if reason := too_old(torch.__version__, TARGETS[target].oldest_torch, f"`{target}`"):
        raise Unchecked(reason)
    if {**subject.options, **bench.workarounds.options}.get("dynamo") is False:
        settings = replace(settings, onnx_legacy=True)
    own = exporter_for(target, settings.capture_of(target))
    if reason := bench.removal or own.unavailable():
        raise Unchecked(reason)
    if has_fast_paths(bench) and (reason := fast_paths.failure()):
        raise Unchecked(reason)
    return FileExporter(own, bench, subject.file) if subject.file else own


def _unreachable(
    untaken: Untaken, exporter: Exporter[Any], suspects: Sequence[Finding]
) -> tuple[Clearance, ...]:
    is_compiled = exporter.target.capture == "script"  # All of its branches are in the file.
    return () if is_compiled else tuple(untaken.clearances(suspects))


def _distinct(faults: Sequence[Fault]) -> tuple[Fault, ...]:
    """The first fault of each rule at each place. A layer used many times repeats them."""
    first: dict[tuple[str, Span], Fault] = {}
    for fault in sorted(faults, key=lambda fault: fault.is_note):
        first.setdefault((fault.code, fault.span), fault)
    return tuple(first.values())


def _unproven(bench: Bench, tried: Sequence[Example]) -> str | None:
    """Why a model with no fault is still not ready."""
    if unlike := bench.planner.unlike - len(baked.with_other_values(bench)):
        return (
            f"{unlike} of the examples differ from the first in more than tensors, "
            "so one export cannot serve them; give each form its own entry in `models`"
        )
    first = _kinds(bench.example)
    for number, example in enumerate(bench.planner.examples, 1):
        if _kinds(example) != first and not bench.accepts(example):
            return (
                f"example {number} has another dtype or rank than the first, and eager mode "
                "rejects it; each example is one call, so put a call's arguments in one tuple"
            )
    if reason := informative.nothing_compared(bench, tried) or untried_end(bench, tried):
        return reason
    seen = [bench.sizes(example) for example in tried]
    stuck = [d.name for d in bench.dims if d.declared and len({s[d.name] for s in seen}) < 2]
    if not stuck:
        return None
    cause = "eager mode took no other size" if bench.planner.budget else "`--probes` is 0"
    return (
        f"{', '.join(stuck)} never ran at a second size, as {cause}; "
        "give `examples` of other sizes, bound it in `dims`, or declare it fixed"
    )


def _kinds(example: Example) -> list[tuple[object, int]]:
    return [(tensor.dtype, tensor.dim()) for tensor in inputs.tensors_of(example)]


def _remarks(bench: Bench, exported: Exported, tried: Sequence[Example]) -> Iterator[str]:
    yield from (*recovery.REMARKS, *bench.remarks, *gpu_crashes.remarks(bench))
    yield from baked.baked_remarks(bench, exported.artifact)
    yield from informative.empty_selections(bench, tried)
    yield from rejected_starts(bench, tried)
    if not bench.responds:
        yield "the output hardly responds to the input, which can hide a fault"
    for number, example in enumerate(bench.planner.examples, 1):
        try:
            bench.summary(example)
        except Exception as error:
            yield f"example {number} was skipped: eager mode raises {raised.summary(error)}"
    if not bench.dims and not any(spec.dims is not None for spec in bench.subject.specs):
        yield "only one shape was tried"


def _classes(bench: Bench) -> Iterator[tuple[Path, str]]:
    for kind in {base for module in bench.state.modules for base in type(module).__mro__}:
        with suppress(TypeError, OSError):
            yield locate.resolved(inspect.getfile(kind)), kind.__name__

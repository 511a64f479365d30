"""The checks that the settings call for, on a model that was exported here or handed over."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from tslint.audit.archive.contents import Contents
from tslint.audit.archive.reader import read_archive
from tslint.audit.findings import fusion_notes, load_failures
from tslint.audit.pins import pin_findings
from tslint.catalogue.deploy import REJECTED_INPUT, RELOAD_FAILURE
from tslint.catalogue.device import IMPLICIT_DEVICE
from tslint.core.files import display_path
from tslint.core.finding import Finding
from tslint.core.report import ModelResult, Report, Verdict
from tslint.core.settings import Settings
from tslint.core.torch_releases import release
from tslint.dynamic.files.serving.optimize import check_optimization
from tslint.dynamic.files.serving.other_device import (
    Misplaced,
    gpu_of_program,
    is_device_error,
    run_elsewhere,
)
from tslint.dynamic.files.serving.reload import check_reload
from tslint.dynamic.files.serving.saved import Checked, ModelCall, Saved
from tslint.dynamic.files.serving.warmup import check_warmup
from tslint.dynamic.records.raised import first_line
from tslint.dynamic.runtime import machine, screening
from tslint.locate import blame, error_frames, whole_file

_NO_EAGER = "an archive has no eager model to compare with: its results were not checked"
_BY_DESIGN = (
    "many models refuse odd or small sizes by design; `--dynamic` on the source compares with "
    "eager mode, and tells"
)


def check_serving(saved: Saved, call: ModelCall, settings: Settings) -> Checked:
    """`--optimize` and `--warmup`, which are about the TorchScript runtime."""
    checked = Checked()
    if not (settings.optimize or settings.warmup):
        return checked
    if saved.format != "torchscript":
        return Checked(remarks=("--optimize and --warmup apply only to TorchScript",))
    call = call.map(lambda tensor: tensor.to(saved.device))
    if settings.optimize:
        # What a script saves is checked at its own save.
        save_within = None if settings.run else settings.timeout
        checked += check_optimization(saved, call, save_within=save_within)
    if settings.optimize and saved.device != settings.device:
        remark = "optimised on the CPU, for want of a GPU: CUDA's own fusions were not checked"
        notes = fusion_notes(saved.shown, saved.place, read_archive(saved.path))
        # The CPU's fusions are others than CUDA's, so their faults are not this deployment's.
        notes += [replace(finding, severity="note") for finding in checked.findings]
        checked = replace(checked, findings=tuple(notes), remarks=(*checked.remarks, remark))
    if settings.warmup:
        checked += check_warmup(saved, call)
    return checked


def check_archive(
    path: Path, series: Iterable[Iterator[ModelCall]], settings: Settings, *, varies: bool
) -> Report:
    """Load an archive, run it at several sizes, and run it on the other device.

    Each series is a guess at an input that it takes, then other sizes of that input. The first
    guess that it does take is followed.
    """
    contents = read_archive(path)
    # The stand-in serves a run on the CPU as well as a GPU would, and leaves that to others.
    has_gpu = (settings.device != "cpu" or not settings.simulate) and torch.cuda.is_available()
    saved = Saved(
        path,
        path.name,
        display_path(path),
        contents.capture,
        whole_file(path),
        seed=settings.seed,
    )
    run = _ArchiveRun(saved, contents, settings, has_gpu)
    try:
        with machine.watched(run.gpu or "cpu"):
            checked = run.check(series)
    except machine.MachineFault as reason:
        checked = Checked(unchecked=str(reason))
    if varies and len(run.accepted) == 1:
        checked += Checked(unchecked="its named dimensions never ran at a second size")
    faulty = any(finding.fails_run for finding in checked.findings)
    verdict: Verdict = "faulty" if faulty else "unchecked" if checked.unchecked else "ready"
    result = ModelResult(
        saved.model,
        saved.target,
        settings.device,
        simulated=not has_gpu and settings.device != "cpu",
        verdict=verdict,
        reason=None if faulty else checked.unchecked,
        inputs=tuple(call.described for call in run.accepted),
        remarks=checked.remarks,
    )
    return Report(checked.findings, (result,))


class _ArchiveRun:
    def __init__(self, saved: Saved, contents: Contents, settings: Settings, has_gpu: bool) -> None:
        self.accepted: list[ModelCall] = []
        self._saved = saved
        self._contents = contents
        self._settings = settings
        named = "cuda" if settings.device == "cpu" else settings.device
        self.gpu = named if has_gpu else None
        """The real GPU that serves as the other device."""

    def check(self, series: Iterable[Iterator[ModelCall]]) -> Checked:
        saved = self._saved
        if reason := saved.loader_failure():
            return Checked(unchecked=reason)
        try:
            model = saved.load()
        except Exception as error:
            machine.note(error)
            return self._load_failure(error)
        if saved.format == "pt2" and (gpu := gpu_of_program(model)) and torch.cuda.is_available():
            saved = self._saved = replace(saved, device=gpu)
        checked = Checked()
        # This process may be a fork of one that has registered them.
        if self._contents.dependencies or self._contents.has_custom_containers:
            checked += check_reload(saved, self._settings.timeout, always=True)
        with nullcontext() if saved.device == "cpu" else screening.screened():
            checked += self._sizes(model, series)
        if not self.accepted:
            return checked
        first = self.accepted[0]
        checked += self._other_device(first)
        if self.gpu:
            saved = replace(saved, device=self._settings.device)
        serving = check_serving(replace(saved, call=first), first, self._settings)
        return checked + serving + Checked(remarks=(_NO_EAGER,))

    def _load_failure(self, error: Exception) -> Checked:
        saved = self._saved
        if is_device_error(error) and not torch.cuda.is_available():
            return Checked(unchecked=f"it cannot be loaded without a GPU: {first_line(error)}")
        if causes := load_failures(saved.path, self._contents):
            return Checked((saved.confirm(causes[0], f"loading it raises: {first_line(error)}"),))
        checked = check_reload(saved, self._settings.timeout, always=True)
        writer = self._contents.written_by
        if writer is None or writer.release == release(torch.__version__):
            return checked + Checked(unchecked=f"it does not load: {first_line(error)}")
        # It may well load where it is served, unless it needs something besides torch.
        lasting = tuple(
            finding
            for finding in checked.findings
            if finding.code != RELOAD_FAILURE.code or self._contents.has_custom_containers
        )
        reason = (
            f"it was written by {writer}, and torch {torch.__version__} does not load it "
            f"({first_line(error)}); run tslint with the version that wrote it, or export it again"
        )
        return Checked(lasting, unchecked=reason)

    def _sizes(self, model: Any, series: Iterable[Iterator[ModelCall]]) -> Checked:
        refusal = None
        for calls in series:
            first = next(calls)
            if (error := self._try(model, first)) is None:
                failures = [(call, error) for call in calls if (error := self._try(model, call))]
                return Checked(self._rejections(failures))
            names_gpu = any(pin.device != "cpu" for pin in self._contents.pins)
            if is_device_error(error) and names_gpu and self._saved.device == "cpu":
                proof = f"on the CPU it raises: {first_line(error)}"
                misplaced = Misplaced(proof, error_frames(str(error)))
                return Checked(self._confirm_pins(replace(self._saved, call=first), misplaced))
            refusal = (
                refusal or f"given {', '.join(first.described)}, it raises: {first_line(error)}"
            )
        if refusal:
            return Checked(unchecked=f"{refusal}; give --input the sizes it was exported with")
        return Checked(unchecked="it loads, but was not run: describe its inputs with --input")

    def _try(self, model: Any, call: ModelCall) -> Exception | None:
        try:
            with self._saved.seeded():
                call.map(lambda tensor: tensor.to(self._saved.device)).on(model)
        except Exception as error:
            machine.note(error)
            return error
        self.accepted.append(call)
        return None

    def _rejections(self, failures: list[tuple[ModelCall, Exception]]) -> tuple[Finding, ...]:
        if not failures:
            return ()
        by_design = all(call.may_be_refused for call, _ in failures)
        call, error = min(failures, key=lambda failure: failure[0].may_be_refused)
        saved, tried = replace(self._saved, call=call), len(failures) + len(self.accepted)
        finding = saved.finding(
            REJECTED_INPUT,
            f"{saved.shown} fails on {len(failures)} of the {tried} inputs tried",
            f"it takes {', '.join(self.accepted[0].described)}; "
            f"given {', '.join(call.described)}, it raises: {first_line(error)}",
            span=blame(error_frames(str(error)), saved.place),
            severity="note" if by_design else None,
            help=_BY_DESIGN if by_design else None,
        )
        return (finding,)

    def _other_device(self, call: ModelCall) -> Checked:
        saved = replace(self._saved, call=call)
        other = self.gpu if saved.device == "cpu" else "cpu"
        if not (other or self._settings.simulate):
            return Checked(remarks=("not run on a GPU: there is none",))
        try:
            misplaced = run_elsewhere(saved, call, other)
        except Exception as error:
            machine.note(error)
            reason = f"not run on the other device: {first_line(error)}"
            if self._settings.device == "cpu":
                return Checked(remarks=(reason,))
            return Checked(unchecked=reason)
        if misplaced:
            return Checked(self._confirm_pins(saved, misplaced))
        return Checked(remarks=("also run on a simulated GPU",) * (other is None))

    def _confirm_pins(self, saved: Saved, misplaced: Misplaced) -> tuple[Finding, ...]:
        """The run stops at the first clash, so it proves only the pins that lead there."""
        place = blame(misplaced.frames or (), saved.place)
        if misplaced.frames is None:
            pins = [pin for pin in self._contents.pins if pin.harmed_at is None]
        else:
            pins = [
                pin
                for pin in self._contents.pins
                if blame((pin.harmed_at or pin.origin).frames, saved.place) == place
            ]
        if pins:
            return tuple(
                saved.confirm(pin, misplaced.proof) for pin in pin_findings(saved.path, pins)
            )
        message = f"{saved.shown} is tied to a device"
        return (saved.finding(IMPLICIT_DEVICE, message, misplaced.proof, span=place),)

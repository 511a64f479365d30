"""Runs a lone TorchScript or `.pt2` archive, at several sizes and on the other device."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import torch

from tslint.audit.archive.reader import read_archive
from tslint.audit.findings import load_failures
from tslint.audit.pins import pin_findings
from tslint.catalogue.deploy import RELOAD_FAILURE
from tslint.catalogue.device import IMPLICIT_DEVICE
from tslint.core.finding import Span
from tslint.core.patching import quiet
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.core.torch_releases import release
from tslint.dynamic.files.alone.running import LoneFile
from tslint.dynamic.files.serving.checks import check_serving
from tslint.dynamic.files.serving.other_device import (
    Misplaced,
    gpu_of_program,
    is_device_error,
    run_elsewhere,
)
from tslint.dynamic.files.serving.reload import check_reload
from tslint.dynamic.files.serving.saved import Saved
from tslint.dynamic.probes import declared
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.raised import first_line
from tslint.dynamic.records.results import Checked, Fault
from tslint.dynamic.records.specs import NamedSizes
from tslint.dynamic.runtime import machine, screening
from tslint.locate import blame, error_frames, whole_file


@quiet()
def run_archive(path: Path, settings: Settings) -> Report:
    return _Archive(path, settings).report()


class _Archive(LoneFile):
    longest_axis = 4200

    def __init__(self, path: Path, settings: Settings) -> None:
        self._contents = read_archive(path)
        super().__init__(path, self._contents.capture, settings)
        self._saved = Saved(path, path.name, self.target, whole_file(path), seed=settings.seed)
        self.gpu: str | None = None
        """The real GPU that serves as the other device."""
        # The stand-in serves a run on the CPU as well as a GPU would, and leaves that to others.
        if (settings.device != "cpu" or not settings.simulate) and torch.cuda.is_available():
            self.gpu = "cuda" if settings.device == "cpu" else settings.device
        self.simulated = not self.gpu and settings.device != "cpu"
        self._pinned: Checked | None = None
        """The pins to a GPU that stopped a run on the CPU."""

    def check(self) -> Checked:
        if reason := self._saved.loader_failure():
            return Checked(unchecked=reason)
        try:
            with machine.watched(self.gpu or "cpu"):
                return self._check()
        except machine.MachineFault as reason:
            return Checked(unchecked=str(reason))

    def attempt(self, sizes: NamedSizes) -> str | None:
        saved = self._at(sizes)
        try:
            saved.run(self._artifact)
        except Exception as error:
            machine.note(error)
            names_gpu = any(pin.device != "cpu" for pin in self._contents.pins)
            if is_device_error(error) and names_gpu and saved.device == "cpu":
                proof = f"on the CPU it raises: {first_line(error)}"
                self._pinned = self._pins(saved, Misplaced(proof, error_frames(str(error))))
            return str(error) or type(error).__name__
        return None

    def described(self, sizes: NamedSizes) -> tuple[str, ...]:
        return self._at(sizes).described

    def read(self, error: str) -> tuple[str, Span]:
        return first_line(error), blame(error_frames(error), self._saved.place)

    def _check(self) -> Checked:
        try:
            self._artifact = self._saved.load()
        except Exception as error:
            machine.note(error)
            return self._load_failure(error)
        gpu = gpu_of_program(self._artifact.loaded) if self._saved.format == "pt2" else None
        if gpu and torch.cuda.is_available():
            self._saved = replace(self._saved, device=gpu)
        checked = Checked()
        # This process may be a fork of one that has registered them.
        if self._contents.dependencies or self._contents.has_custom_containers:
            checked += check_reload(self._saved, self.settings.timeout, always=True)
        if not self.specs:
            return checked + self.not_run("it was given no input")
        with nullcontext() if self._saved.device == "cpu" else screening.screened():
            if refused := self.start(declared.size_choices(self.specs, self.settings.dims)):
                return checked + (self._pinned or refused)
            checked += self.vary()
        saved = self._at(self.taken[0])
        served = replace(saved, device=self.settings.device) if self.gpu else saved
        checked += self._other_device(saved)
        return checked + check_serving(served, self.settings, map(self._example, self.taken[1:]))

    def _example(self, sizes: NamedSizes) -> Example:
        return declared.example_at(self.specs, sizes, self.settings.seed)

    def _at(self, sizes: NamedSizes) -> Saved:
        return replace(self._saved, example=self._example(sizes))

    def _load_failure(self, error: Exception) -> Checked:
        saved, said = self._saved, first_line(error)
        if is_device_error(error) and not torch.cuda.is_available():
            return Checked(unchecked=f"it cannot be loaded without a GPU: {said}")
        if causes := load_failures(saved.path, self._contents):
            return Checked((Fault.confirming(causes[0], f"loading it raises: {said}"),))
        checked = check_reload(saved, self.settings.timeout, always=True)
        writer = self._contents.written_by
        if writer is None or writer.release == release(torch.__version__):
            return checked + Checked(unchecked=f"it does not load: {said}")
        # It may well load where it is served, unless it needs something besides torch.
        lasting = tuple(
            fault
            for fault in checked.faults
            if fault.code != RELOAD_FAILURE.code or self._contents.has_custom_containers
        )
        reason = (
            f"it was written by {writer}, and torch {torch.__version__} does not load it "
            f"({said}); run tslint with the version that wrote it, or export it again"
        )
        return Checked(lasting, unchecked=reason)

    def _other_device(self, saved: Saved) -> Checked:
        other = self.gpu if saved.device == "cpu" else "cpu"
        if not (other or self.settings.simulate):
            return Checked(remarks=("not run on a GPU: there is none",))
        try:
            misplaced = run_elsewhere(saved, other)
        except Exception as error:
            machine.note(error)
            reason = f"not run on the other device: {first_line(error)}"
            is_asked_for = self.settings.device != "cpu"
            return Checked(unchecked=reason) if is_asked_for else Checked(remarks=(reason,))
        if misplaced:
            return self._pins(saved, misplaced)
        return Checked(remarks=("also run on a simulated GPU",) * (other is None))

    def _pins(self, saved: Saved, misplaced: Misplaced) -> Checked:
        """The pins that a misplaced run proves: those that lead to its first clash."""
        place = blame(misplaced.frames or (), saved.place)
        if misplaced.frames is None:
            pins = [pin for pin in self._contents.pins if pin.harmed_at is None]
        else:
            pins = [
                pin
                for pin in self._contents.pins
                if blame((pin.harmed_at or pin.origin).frames, saved.place) == place
            ]
        suspects = pin_findings(saved.path, pins)
        faults = tuple(
            Fault.confirming(each, misplaced.proof, saved.described) for each in suspects
        )
        message = f"{saved.shown} is tied to a device"
        return Checked(faults or (saved.fault(IMPLICIT_DEVICE, message, misplaced.proof, place),))

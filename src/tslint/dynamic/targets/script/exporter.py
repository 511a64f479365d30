"""The `script` target: `torch.jit.script`, saved and loaded again."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from tslint.catalogue.script import SCRIPT_FAILURE
from tslint.core.finding import Finding
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.executed import entered
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.judging.modes import mode_faults
from tslint.dynamic.records.artifact import (
    Artifact,
    Diagnosis,
    Explanation,
    Exported,
    Mismatch,
    Refusal,
)
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.raised import summary
from tslint.dynamic.records.results import Clearance, Fault
from tslint.dynamic.targets.base import Exporter, one_per_statement
from tslint.dynamic.targets.script.errors import compile_fault
from tslint.dynamic.targets.script.pins import pin_faults, served_on_cpu
from tslint.dynamic.targets.torchscript import TorchScriptArtifact
from tslint.internals import torchscript
from tslint.locate import is_user_file, text_stack


class _ServedOnCpu(TorchScriptArtifact):
    def _read(self) -> Any:
        return served_on_cpu(super()._read(), self.method)


class ScriptExporter(Exporter[Exported]):
    runtime = TorchScriptArtifact

    def unavailable(self) -> str | None:
        return torchscript.compiler_failure()

    def call_for(self, bench: Bench, example: Example) -> Example:
        return Example(example.args, {**example.kwargs, **bench.subject.constants})

    def artifact(self, bench: Bench, path: Path, runtime: type[Artifact] | None = None) -> Artifact:
        artifact = super().artifact(bench, path, runtime if bench.on_real_gpu else _ServedOnCpu)
        artifact.method = bench.subject.method
        return artifact

    def export(self, bench: Bench) -> Exported:
        model, method = bench.fresh(), bench.subject.method
        artifact = self.artifact(bench, bench.folder / "script.pt")
        try:
            with _exported(model, method):
                scripted = torchscript.script(model)
            torchscript.save(scripted, artifact.path)
            artifact.load()
        except Exception as error:
            raise Refusal(*_refused(bench, model, error)) from error
        return Exported(artifact, bench.example, list(pin_faults(bench, scripted)))

    def explain(
        self,
        bench: Bench,
        exported: Exported,
        mismatches: Sequence[Mismatch],
        *,
        is_explained: bool,
    ) -> Explanation:
        faults = []
        for mismatch in mismatches:
            if error := mismatch.error:
                stack = text_stack(str(error))[::-1]
                message = f"this compiles, but then raises {summary(error)}"
                faults.append(fault_at(bench, SCRIPT_FAILURE, stack, message, mismatch))
        return Explanation(
            one_per_statement(faults) or mode_faults(bench, self.capture, mismatches[0])
        )

    def clear(
        self,
        bench: Bench,
        exported: Exported,
        diagnosis: Diagnosis,
        suspects: Sequence[Finding],
    ) -> Iterator[Clearance]:
        for finding in entered(bench, self.refusals(suspects) if diagnosis.matches else ()):
            yield Clearance(finding.code, finding.span, "it compiles, and matches eager mode")


@contextmanager
def _exported(model: Any, method: str) -> Iterator[None]:
    """Mark the method as `@torch.jit.export` would, for as long as it takes to compile."""
    marks = getattr(getattr(type(model), method, None), "__dict__", None)
    if method == "forward" or not isinstance(marks, dict):
        yield
        return
    before = dict(marks)
    torch.jit.export(getattr(type(model), method))
    try:
        yield
    finally:
        marks.clear()
        marks.update(before)


def _refused(bench: Bench, model: Any, error: Exception) -> list[Fault]:
    """The faults of the model and of each kind of submodule, as the compiler stops at one error."""
    faults = [compile_fault(bench, error)]
    parts = list(model.modules())[1:] if isinstance(model, torch.nn.Module) else []
    for part in {type(part): part for part in parts}.values():
        code = getattr(part.forward, "__code__", None)
        if code is None or not is_user_file(code.co_filename):
            continue
        try:
            torchscript.script(part)
        except Exception as other:
            # A class that failed once stays half compiled, and then fails for that reason.
            if text_stack(str(other)) and not re.search("redefine|already defined", str(other)):
                faults.append(compile_fault(bench, other))
    # A library that takes `**kwargs` everywhere would otherwise fill the report.
    kinds = {(fault.span.path, fault.message): fault for fault in reversed(faults)}
    return one_per_statement(list(kinds.values())[::-1])


EXPORTER = ScriptExporter

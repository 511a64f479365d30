"""The checks of serving that the settings call for: a fresh reload, `--optimize` and `--warmup`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from tslint.audit.archive.reader import read_archive
from tslint.audit.findings import fusion_notes
from tslint.core.patching import quiet
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.files.serving.optimize import check_optimization
from tslint.dynamic.files.serving.reload import check_reload
from tslint.dynamic.files.serving.saved import Saved
from tslint.dynamic.files.serving.warmup import check_warmup
from tslint.dynamic.records.artifact import Exported, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.reporting import report_of
from tslint.dynamic.records.results import Checked, Examination, Fault, Outcome
from tslint.dynamic.runtime import inputs

_ONLY_TORCHSCRIPT = "--optimize and --warmup apply only to TorchScript"


def check_export(bench: Bench, exported: Exported) -> Iterator[Fault]:
    """The faults of serving a file that was compared with its model, in torch's own runtime."""
    artifact, settings, subject = exported.artifact, bench.settings, bench.subject
    if artifact.target.own_kernels:
        exported.remarks += [_ONLY_TORCHSCRIPT] * (settings.optimize or settings.warmup)
        return
    saved = Saved(
        artifact.path,
        subject.file.shown if subject.file else "the saved model",
        artifact.target.name,
        subject.file.span if subject.file else bench.entry_span,
        artifact.arrange(exported.example),
        artifact.method,
        "cpu" if bench.simulated else settings.device,
        settings.seed,
    )
    # What a script saves is reloaded at its own save, which is too late for `--save`.
    is_reloaded_later = settings.run and not settings.save
    checked = Checked() if is_reloaded_later else check_reload(saved, settings.timeout)
    saved = replace(saved, optimised_at=subject.options.get("optimized_at"))
    checked += check_serving(saved, settings, _of_other_shapes(bench, exported))
    exported.remarks += checked.remarks
    if settings.optimize and bench.simulated and saved.format == "torchscript":
        notes = fusion_notes(saved.shown, saved.place, read_archive(saved.path))
        exported.remarks += (each.message for each in notes)
    yield from checked.faults
    if checked.unchecked:
        raise Unchecked(checked.unchecked)


def _of_other_shapes(bench: Bench, exported: Exported) -> Iterator[Example]:
    """The first probe of each other shape. It has ordinary values, in which ties are rare."""
    by_shape = {inputs.shapes(each): each for each in reversed(bench.probes)}
    by_shape.pop(inputs.shapes(exported.example), None)
    yield from map(exported.artifact.arrange, sorted(by_shape.values(), key=inputs.elements))


@quiet()
def check_saves(saves: Mapping[Saved, str], settings: Settings) -> Report:
    """Reloads what an export script saved, each file under the name of its model."""
    results = {saved: check_reload(saved, settings.timeout, always=True) for saved in saves}
    examinations = [
        Examination(saves[saved], (Outcome(saved.target, faults=checked.faults),))
        for saved, checked in results.items()
    ]
    joined = sum(results.values(), Checked())
    errors = (joined.unchecked,) if joined.unchecked else ()
    findings = report_of(examinations, settings.seed).findings
    return Report(findings, errors=errors, remarks=joined.remarks)


def check_serving(saved: Saved, settings: Settings, further: Iterable[Example]) -> Checked:
    """`--optimize` and `--warmup`, for TorchScript. `further` holds inputs of other sizes."""
    checked = Checked()
    if not (settings.optimize or settings.warmup):
        return checked
    if saved.format != "torchscript":
        return Checked(remarks=(_ONLY_TORCHSCRIPT,))
    if settings.optimize:
        # What a script saves is checked at its own save.
        save_within = None if settings.run else settings.timeout
        checked += check_optimization(saved, save_within, () if settings.fixed_shapes else further)
    if settings.optimize and saved.device != settings.device:
        remark = "optimised on the CPU, for want of a GPU: CUDA's own fusions were not checked"
        # The CPU's fusions are others than CUDA's, so their faults are not this deployment's.
        notes = tuple(replace(fault, severity="note") for fault in checked.faults)
        checked = replace(checked, faults=notes, remarks=(*checked.remarks, remark))
    return checked + check_warmup(saved) if settings.warmup else checked

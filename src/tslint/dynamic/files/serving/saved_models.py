"""Hands the dynamic pass's artifacts, a script's saves and named archives to `tslint.audit`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.archive.reader import read_archive
from tslint.core.finding import Finding
from tslint.core.patching import quiet
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.core.targets import Capture
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.files.serving.checks import check_archive, check_serving
from tslint.dynamic.files.serving.records import Save
from tslint.dynamic.files.serving.reload import check_reload
from tslint.dynamic.files.serving.saved import Checked, ModelCall, Saved
from tslint.dynamic.probes import declared
from tslint.dynamic.records import specs
from tslint.dynamic.records.artifact import Exported, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime.device import real_device
from tslint.dynamic.runtime.inputs import describe


def hook(bench: Bench, exported: Exported) -> Iterator[Fault]:
    """Fresh reload, `--optimize` and `--warmup`, for an artifact that was made here."""
    artifact, example = exported.artifact, exported.example
    if artifact.target.own_kernels:  # These are checks of torch's runtime.
        return
    settings, subject, given = bench.settings, bench.subject, artifact.arrange(example)
    call = ModelCall(given.args, given.kwargs, describe(example), artifact.method)
    saved = Saved(
        artifact.path,
        subject.file.shown if subject.file else "the saved model",
        subject.name,
        artifact.target.name,
        subject.file.span if subject.file else bench.entry_span,
        call,
        "cpu" if bench.simulated else settings.device,
        settings.seed,
    )
    # What a script saves is reloaded at its own save, which is too late for `--save`.
    checked = (
        Checked() if settings.run and not settings.save else check_reload(saved, settings.timeout)
    )
    saved = replace(saved, optimised_at=subject.options.get("optimized_at"))
    checked += check_serving(saved, call, settings)
    exported.remarks.extend(checked.remarks)
    exported.remarks.extend(item.message for item in checked.findings if not item.evidence)
    yield from (_as_fault(item) for item in checked.findings if item.evidence)
    if checked.unchecked:
        raise Unchecked(checked.unchecked)


@quiet()
def check_script(saves: Sequence[Save], settings: Settings) -> Report:
    """Reload what an export script saved."""
    checked = Checked()
    for save in saves:
        checked += check_reload(_saved(save, settings), settings.timeout, always=True)
    errors = (checked.unchecked,) if checked.unchecked else ()
    return Report(checked.findings, errors=errors, remarks=checked.remarks)


@quiet()
def run_archive(path: Path, settings: Settings) -> Report:
    inputs = specs.parse_inputs(settings.inputs)

    def series(start: Mapping[str, int]) -> Iterator[ModelCall]:
        for sizes in (start, *declared.other_sizes(start, settings.dims)[: settings.probes]):
            call = _call(declared.example_at(inputs, sizes, settings.seed))
            odd = {name for name, size in start.items() if sizes[name] % max(size, 1)}
            promised = {name for name, bounds in settings.dims.items() if bounds.step}
            yield replace(call, may_be_refused=bool(odd - promised))

    starts = list(declared.size_choices(inputs, settings.dims)) if inputs else []
    return check_archive(path, map(series, starts), settings, varies=any(starts))


def _saved(save: Save, settings: Settings) -> Saved:
    target: Capture = "export" if save.format == "pt2" else "trace"
    with suppress(UnreadableArchiveError):
        target = read_archive(save.path, needs_only=True).capture
    call = None
    if save.inputs:
        with suppress(Exception):
            call = _call(Example(*torch.load(save.inputs, weights_only=False)))
    return Saved(
        save.path,
        save.shown,
        save.model or save.shown,
        target,
        save.span,
        call,
        real_device(settings),
        settings.seed,
        save.optimised_at,
    )


def _call(example: Example) -> ModelCall:
    return ModelCall(tuple(example.args), example.kwargs, describe(example))


def _as_fault(finding: Finding) -> Fault:
    evidence = finding.evidence[0]
    return Fault(
        finding.code,
        finding.span,
        finding.message,
        evidence.message,
        failed_with=evidence.failed_with,
        related=finding.related,
        help=finding.help,
        severity=finding.severity,
        subject=finding.subject,
    )

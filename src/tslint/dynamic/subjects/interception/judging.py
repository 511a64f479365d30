"""Gives the verdict on one of a script's exports."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from tslint.catalogue import RULES
from tslint.core.targets import TARGETS
from tslint.dynamic.examining.examine import failed
from tslint.dynamic.files.formats import is_readable
from tslint.dynamic.files.loading import opened
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.results import Examination, Fault, Outcome
from tslint.dynamic.records.shipped_file import ShippedFile
from tslint.dynamic.records.specs import parse_inputs
from tslint.dynamic.records.subject import Provenance
from tslint.dynamic.runtime.device import following, serving
from tslint.dynamic.subjects.building.cloning import clone
from tslint.dynamic.subjects.interception import call_faults
from tslint.dynamic.subjects.interception.export_call import ExportCall
from tslint.dynamic.subjects.interception.leftovers import Case
from tslint.dynamic.subjects.interception.train_mode import train_mode_faults
from tslint.dynamic.subjects.jobs import ScriptJob
from tslint.dynamic.subjects.opening import with_file
from tslint.dynamic.subjects.preparing import Given, examined, prepare
from tslint.dynamic.targets.base import exporter_for


def examine_case(job: ScriptJob, case: Case, *, saw_checkpoint: bool) -> Examination:
    export = case.export
    optimize = job.settings.optimize or export.optimised_at is not None
    settings = replace(job.settings, targets=(export.target,), optimize=optimize)
    if export.problem:
        return failed(case.name, export.problem, settings)
    export.flags.restore()
    settings = following(settings, export.model, export.example)
    build = partial(clone, export.model)
    given = Given(specs=parse_inputs(settings.inputs), method=export.method)
    if export.example:
        given = Given((export.example, *export.further), method=export.method)
    try:
        with serving(settings):
            prepared = prepare(
                case.name, build(), build, given, settings.seed, saw_checkpoint=saw_checkpoint
            )
    except Unchecked as error:
        return failed(case.name, error, settings)
    subject = replace(
        prepared.subject,
        keep_state=True,
        origin=export.call,
        provenance=Provenance(Path.cwd(), command=job.command),
        options={**export.options, "optimized_at": export.optimised_at},
    )
    file = opened(case.file) if case.file and not _is_left_to_reload(case.file) else None
    subject = with_file(subject, export.model, settings, file, export.free)
    prepared = replace(prepared, subject=subject, remarks=(*case.remarks, *prepared.remarks))
    result = examined(
        prepared, settings, job.suspects, job.watcher, [partial(train_mode_faults, export.call)]
    )
    (outcome,) = result.outcomes
    return replace(result, outcomes=(_with_call_faults(outcome, export, file),))


def _is_left_to_reload(file: ShippedFile) -> bool:
    """Whether a sound archive fails to load, which a new interpreter explains best."""
    target = TARGETS[file.target]
    if target.own_kernels or not is_readable(file.path):
        return False
    with suppress(Exception):
        exporter_for(target.name).runtime(target, file.path, device="cpu").load()
        return False
    return True


def _with_call_faults(outcome: Outcome, export: ExportCall, file: ShippedFile | None) -> Outcome:
    found = [*outcome.faults]
    if not (file and file.is_rewritten):
        written = file.interface if file else None
        found += call_faults.unknown_keys(export, written)
        found += call_faults.other_opset(export, written)
    if export.error is None:
        if _are_notes(found):
            found += call_faults.past_limits(export, outcome.valid_for)
        return replace(outcome, faults=tuple(found))
    # A limit that a line of the model sets by mistake is that line's fault.
    is_by_line = any(not f.is_note and RULES[f.code].kind != "device" for f in outcome.faults)
    if not is_by_line:
        found += call_faults.refused_dims(export)
    if _are_notes(found) and (other := call_faults.refused_otherwise(export)):
        found.append(other)
    reason = outcome.unchecked
    if _are_notes(found) and not reason:
        reason = (
            f"the script's own export raised {raised.summary(export.error)}, which tslint's "
            "did not; look at the other arguments of that call"
        )
    # There is no file, so nothing is valid for any input.
    return replace(
        outcome, faults=tuple(found), unchecked=reason, inputs=(), valid_for=None, remarks=()
    )


def _are_notes(faults: Sequence[Fault]) -> bool:
    return all(fault.is_note for fault in faults)

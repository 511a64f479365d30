"""The last step of `--save`: puts in the folder each draft that the finished report allows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tslint.core.finding import Finding
from tslint.core.report import ModelResult, Report
from tslint.dynamic.files.saving import folder
from tslint.dynamic.files.saving.draft import Draft, not_saved
from tslint.dynamic.records.artifact import Unchecked

_ONLY_READY = "--save: only what is ready is saved; any earlier file of the others is as it was"
_INTERRUPTED = "not saved, as the run was interrupted"
_SETTLE_IT = "correct the line, give `examples` that run it both ways, or suppress the finding"


@contextmanager
def drafts_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="tslint-", ignore_cleanup_errors=True) as name:
        yield Path(name)


def handed_over(report: Report, drafts: Path, *, is_interrupted: bool = False) -> Report:
    """Saves what is ready and has no open finding. What the user silenced is out of `report`."""
    models, errors = [], []
    for model in report.models:
        if not (model.artifact and model.artifact.is_relative_to(drafts)):
            models.append(model)
            continue
        draft = Draft.left_with(model.artifact)
        unsaved = replace(model, artifact=draft.original, recipe=None)
        against = (each for each in report.findings if _stands_against(each, model, draft))
        if model.verdict != "ready":
            models.append(unsaved)
        elif is_interrupted:
            models.append(_remarked(unsaved, _INTERRUPTED))
        elif codes := ", ".join(sorted({each.code for each in against})):
            models.append(_remarked(unsaved, f"not saved while {codes} stays open: {_SETTLE_IT}"))
        else:
            try:
                folder.commit(draft)
                models.append(_remarked(replace(model, artifact=draft.path), *draft.remarks))
            except (Unchecked, OSError) as error:
                models.append(unsaved)
                errors.append(not_saved(model.name, model.target, error))
    remarks = [_ONLY_READY] * any(model.verdict != "ready" for model in models)
    return replace(
        report,
        models=tuple(models),
        errors=(*report.errors, *errors),
        remarks=(*report.remarks, *remarks),
    )


def _stands_against(finding: Finding, model: ModelResult, draft: Draft) -> bool:
    harmed = ((each.model, each.target) for each in finding.evidence if not each.workaround)
    runs = (*finding.open_in, *harmed)
    is_its = (model.name, model.target) in runs or finding.span.path == draft.original
    return finding.fails_run and is_its


def _remarked(model: ModelResult, *remarks: str) -> ModelResult:
    return replace(model, remarks=(*model.remarks, *remarks))

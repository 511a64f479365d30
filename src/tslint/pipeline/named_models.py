"""`--model` without `--dynamic`: reads only what the named models reach, and runs nothing."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from tslint.analysis.named_model import DeclaredInput, NamedModel, UnknownModelError
from tslint.core.errors import UsageError
from tslint.core.files import display_path
from tslint.core.listing import first_few
from tslint.core.report import Report
from tslint.core.settings import ModelSettings, Settings
from tslint.dynamic.records import specs
from tslint.static.linting import limits_met
from tslint.static.merging import merge
from tslint.static.result import FileResult
from tslint.static.workers import analyse_model

_MOST_PLACES = 3


def lint_models(files: Collection[Path], settings: Settings) -> Report:
    """Findings are reported in `files`."""
    results = [_analysed(model, settings) for model in settings.models]
    read = {Path(file) for result in results for file in result.read}
    classes = {use.model for result in results for use in result.uses}
    return Report(
        findings=tuple(merge(results, files)),
        files=len(read.intersection(files)),
        modules=tuple(sorted(classes.union(*(result.modules for result in results)))),
        errors=tuple(dict.fromkeys(error for result in results for error in result.errors)),
        remarks=(*limits_met(results, files), *_unseen(results)),
    )


def _analysed(model: ModelSettings, settings: Settings) -> FileResult:
    specs.validate(model)
    reference, path = specs.parse_reference(model.model), specs.model_file(model)
    if path is None:
        raise UsageError(
            f"--model {model.model}: there is no file {reference.place} here; "
            "give its path, or add --dynamic to import it"
        )
    inputs = specs.parse_inputs(model.inputs)
    # The analysis has no use for the shapes within a dict or a list.
    flat = () if any(spec.path for spec in inputs) else tuple(map(_declared, inputs))
    named = NamedModel(reference.expression, model.method, flat, model.constants)
    try:
        return analyse_model(path, named, settings)
    except UnknownModelError:
        raise UsageError(
            f"--model {model.model}: the source does not show a model with a `{model.method}` "
            "there; check the name, name its class, or add --dynamic to build it"
        ) from None


def _declared(spec: specs.InputSpec) -> DeclaredInput:
    return DeclaredInput(spec.keyword, tuple(dim.name for dim in spec.dims), spec.dtype == "bool")


def _unseen(results: Sequence[FileResult]) -> Iterator[str]:
    spans = sorted({span for result in results for span in result.unseen})
    if places := list(dict.fromkeys(f"{display_path(span.path)}:{span.line}" for span in spans)):
        yield (
            f"not checked: parts whose class the source does not show, called at "
            f"{first_few(places, _MOST_PLACES)}; name a call that builds them, or add --dynamic"
        )

"""One line in a test that guards a model: `check` and `assert_exportable`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tslint.core.errors import UsageError
from tslint.core.options import RUN_CHECKS, checked
from tslint.core.report import Report
from tslint.core.settings import DimBounds, ModelSettings
from tslint.dynamic.records import specs


def check(
    model: Any,
    *examples: Any,
    inputs: str | Sequence[str] = (),
    dims: Mapping[str, str | Mapping[str, int]] | None = None,
    method: str = "forward",
    constants: Mapping[str, Any] | None = None,
    **options: Any,
) -> Report:
    """Lint the source of an `nn.Module`, then export a copy of it and compare that with eager mode.

    Each example is one call: a tensor, a tuple of arguments or a dict of keywords. The first is
    exported. With neither examples nor `inputs`, an input is inferred. `inputs`, `dims`, `method`
    and `constants` mean what they do in a model's settings, and `options` are those of `lint`.
    With `artifact`, that file is compared with the model, in place of a new export.
    """
    from tslint.dynamic.scheduling.scheduler import NO_TORCH
    from tslint.pipeline.own_exporters import with_own_targets
    from tslint.pipeline.run import configuration_from_keywords, finish
    from tslint.static import lint_files

    if not find_spec("torch"):
        raise UsageError(NO_TORCH)
    from tslint.dynamic.files.formats import with_artifacts
    from tslint.dynamic.probes.declared import as_example
    from tslint.dynamic.scheduling import live
    from tslint.dynamic.scheduling.handing_over import drafts_folder
    from tslint.dynamic.subjects.preparing import Given

    live.require_module(model)
    configuration = configuration_from_keywords(**{**options, "dynamic": True})
    # A settings file's `artifact` belongs to the model that the file names.
    settings = replace(configuration.settings_in(Path.cwd()), models=())
    if options.get("artifact") is None:
        settings = replace(settings, artifact=None)
    files = live.source_files(model)
    settings, remarks = with_own_targets(settings, (), configuration)
    if settings.against:
        raise UsageError(
            "`against` must build the model anew; name it in `tslint.lint(models=...)`"
        )
    texts = (inputs,) if isinstance(inputs, str) else tuple(inputs)
    entry = ModelSettings(f"model:{type(model).__name__}", settings.root, texts, dims=_bounds(dims))
    specs.validate(entry)
    settings = with_artifacts(replace(settings, models=(entry,)))
    calls = tuple(map(as_example, examples))
    given = Given(calls, specs.parse_inputs(texts), entry.dims, method, constants or {})
    report = lint_files(files, settings)
    report = replace(report, remarks=(*report.remarks, *remarks))
    with drafts_folder() if settings.save else nullcontext() as drafts:
        settings = replace(settings, drafts=drafts)
        return finish(live.check_live(report, settings, model, given), settings)


def assert_exportable(model: Any, *examples: Any, **options: Any) -> None:
    """Like `check`, but raises `AssertionError` with the report where `tslint` would fail."""
    __tracebackhide__ = True
    from tslint.output.full import render_plain

    report = check(model, *examples, **options)
    if report.exit_code:
        verdict = "is not ready for export" if report.exit_code == 1 else "could not be checked"
        raise AssertionError(f"{type(model).__name__} {verdict}\n\n{render_plain(report)}")


def _bounds(dims: Mapping[str, str | Mapping[str, int]] | None) -> dict[str, DimBounds]:
    tables = checked({"dims": dims or {}}, RUN_CHECKS)["dims"]
    return {name: DimBounds(**bounds) for name, bounds in tables.items()}

"""Checks a model that the caller holds, in the caller's process, on copies."""

import inspect
import sys
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tslint import locate
from tslint.core.errors import UsageError
from tslint.core.files import INSTALL_FOLDERS, display_path
from tslint.core.finding import Span
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.dynamic.examining.examine import failed
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.runtime.device import following, gpu_count, serving
from tslint.dynamic.runtime.inputs import copied
from tslint.dynamic.runtime.seeds import generators_kept
from tslint.dynamic.scheduling.reconcile import reconcile
from tslint.dynamic.subjects.building import loading
from tslint.dynamic.subjects.building.cloning import clone
from tslint.dynamic.subjects.opening import named_file, with_file, with_file_inputs
from tslint.dynamic.subjects.preparing import Given, examined, prepare
from tslint.dynamic.subjects.starting import gpu_error


def source_files(model: torch.nn.Module) -> list[Path]:
    """The files of the model's own classes. Only a run can blame a library's lines."""
    classes = {cls for module in model.modules() for cls in type(module).__mro__}
    paths = {path for path in map(_file_of, classes) if path and locate.is_user_file(path)}
    return sorted(path for path in paths if set(path.parts).isdisjoint(INSTALL_FOLDERS))


def require_module(model: Any) -> None:
    if isinstance(model, torch.jit.ScriptModule):
        raise UsageError("the model is exported already; pass the nn.Module that it was made from")
    if not isinstance(model, torch.nn.Module):
        advice = "build it first" if callable(model) else "to lint files, call tslint.lint"
        raise UsageError(f"the model must be an nn.Module, not {model!r:.60}; {advice}")


def check_live(report: Report, settings: Settings, model: torch.nn.Module, given: Given) -> Report:
    if missing := gpu_error(settings, gpu_count):
        return replace(report, errors=(*report.errors, missing))
    path = _file_of(type(model))
    place = display_path(path) if path in source_files(model) and path else type(model).__module__
    name = f"{place}:{type(model).__name__}"
    build = partial(clone, model)
    settings = following(settings, model, next(iter(given.examples), None))
    with generators_kept(), redirect_stdout(sys.stderr):
        artifact = next((entry.artifact for entry in settings.models), None)
        file = named_file(artifact, Path.cwd()) if artifact else None
        try:
            with serving(settings), loading.step("copying it", "check it with `tslint --model`"):
                given = replace(given, examples=tuple(map(copied, given.examples)))
                given = with_file_inputs(given, file, model, settings.seed)
                prepared = prepare(name, build(), build, given, settings.seed)
            subject = with_file(replace(prepared.subject, origin=_caller()), model, settings, file)
            result = examined(replace(prepared, subject=subject), settings, report.findings)
        except Unchecked as error:
            result = failed(name, error, settings)
    return reconcile(report, [result], settings)


def _caller() -> Span | None:
    frame = next(locate.user_frames(sys._getframe()), None)
    return locate.span_at(frame.f_code.co_filename, frame.f_lineno) if frame else None


def _file_of(cls: type) -> Path | None:
    # By its methods too: pytest and `runpy` may keep a class's module out of `sys.modules`.
    names = [each.__code__.co_filename for each in vars(cls).values() if inspect.isfunction(each)]
    with suppress(TypeError, OSError):
        names.insert(0, inspect.getfile(cls))
    return next((Path(name).resolve() for name in names if Path(name).is_file()), None)

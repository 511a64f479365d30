"""Runs the user's export script, then checks what it exported. Runs in a child."""

import importlib.util
import os
import sys
import traceback
import warnings
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from tslint import locate
from tslint.core.report import Report
from tslint.core.source import read_source
from tslint.dynamic import raised, saved_models
from tslint.dynamic.artifact import Unchecked
from tslint.dynamic.building import loading
from tslint.dynamic.building.cloning import clone
from tslint.dynamic.building.importing import enter_project
from tslint.dynamic.building.specs import parse_inputs
from tslint.dynamic.building.subjects import Given, examined, failed, prepare
from tslint.dynamic.devices.device import is_simulated, serving
from tslint.dynamic.interception.axes import declared_dims
from tslint.dynamic.interception.export_call import ExportCall
from tslint.dynamic.interception.interceptor import Interceptor
from tslint.dynamic.interception.train_mode import train_mode_faults
from tslint.dynamic.jobs import ScriptJob
from tslint.dynamic.patching import patched
from tslint.dynamic.probing.reinitialising import checkpoints_noticed
from tslint.dynamic.probing.seeds import seed_all
from tslint.dynamic.results import Examination
from tslint.dynamic.sandbox import Channel, Pool, Task
from tslint.dynamic.starting import can_fork

_EXPORTERS = "torch.jit.trace, trace_module or script, torch.export.export or torch.onnx.export"
_SPARE_SECONDS = 10


def check_script(job: ScriptJob, channel: Channel) -> None:
    folder = Path.cwd()
    enter_project(folder, job.settings.python_path)
    interceptor = Interceptor(job.name, job.settings, channel)
    channel.begin("running the script")
    seed_all(job.settings.seed)
    with checkpoints_noticed() as checkpoints, interceptor.listening(), _warnings_in_place():
        error = _run(job.command)
    torch.set_grad_enabled(True)
    is_explained = False
    for export in interceptor.exports:
        known = (each.example for each in interceptor.exports if each.name == export.name)
        export.example = export.example or next(filter(None, known), None)
        channel.begin(f"checking {export.name}")
        channel.restart_clock(_SPARE_SECONDS)
        result = _isolated(job, export, may_reinitialise=not checkpoints)
        is_explained |= export.error is error and any(each.faults for each in result.outcomes)
        channel.send(result)
    os.chdir(folder)
    channel.begin("reloading what the script saved")
    channel.restart_clock()
    channel.send(
        saved_models.check_script(interceptor.saves, tuple(interceptor.optimised), job.settings)
    )
    if interceptor.saves and is_simulated(job.settings):
        warning = f"{job.name} saved its files on a simulated GPU: export again before you deploy"
        channel.send(Report(remarks=(warning,)))
    channel.send(_summary(job, interceptor, error, is_explained))


def _warnings_in_place() -> AbstractContextManager[None]:
    """Torch warns at the line that called it, which under a function mode is one of ours."""
    show = warnings.showwarning

    def show_in_place(
        message: Any, category: Any, filename: str, lineno: int, *more: Any, **keywords: Any
    ) -> None:
        frame = next(locate.user_frames(sys._getframe()), None)
        if frame and locate.is_own_file(filename):
            filename, lineno = frame.f_code.co_filename, frame.f_lineno
        show(message, category, filename, lineno, *more, **keywords)

    return patched(warnings, "showwarning", show_in_place)


def _run(command: tuple[str, ...]) -> BaseException | None:
    """As `python` would. Unlike with `runpy`, the script stays `__main__` when it has ended."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    try:
        if command[0] == "-m":
            main.__spec__ = spec = importlib.util.find_spec(command[1])
            if spec and spec.submodule_search_locations is not None:
                main.__spec__ = spec = importlib.util.find_spec(f"{command[1]}.__main__")
            if not spec or not spec.origin:
                raise ModuleNotFoundError(f"no module named {command[1]} can be run")
            path, main.__package__ = Path(spec.origin), spec.parent
            sys.argv = [str(path), *command[2:]]
        else:
            path, sys.argv = Path(command[0]).resolve(), list(command)
            sys.path.insert(0, str(path.parent))
        main.__file__ = str(path)
        exec(compile(read_source(path.resolve()).data, str(path), "exec"), vars(main))
    except SystemExit as stop:
        return stop if stop.code else None
    except BaseException as error:
        if os.environ.get("TSLINT_TRACEBACK"):
            traceback.print_exc()
        return error
    return None


def _isolated(job: ScriptJob, export: ExportCall, *, may_reinitialise: bool) -> Examination:
    """A live model cannot be sent to another process, but a fork has it."""
    if not can_fork():
        return _examine(job, export, may_reinitialise)

    def work(channel: Channel) -> None:
        channel.begin("being exported and run")
        channel.send(_examine(job, export, may_reinitialise))

    pool = Pool(job.settings.timeout, fork=True, single_threaded=True, bar=False)
    (outcome,) = pool.run([Task(export.name, work)])
    lost = failed(export.name, outcome.failure, replace(job.settings, targets=(export.target,)))
    return next((each for each in outcome.messages if isinstance(each, Examination)), lost)


def _examine(job: ScriptJob, export: ExportCall, may_reinitialise: bool) -> Examination:
    optimize = job.settings.optimize or export.optimised_at is not None
    settings = replace(job.settings, targets=(export.target,), optimize=optimize)
    if export.problem:
        return failed(export.name, export.problem, settings)
    export.flags.restore()
    build = partial(clone, export.model)
    given = Given(specs=parse_inputs(settings.inputs), method=export.method)
    if export.example:
        given = Given((export.example,), method=export.method)
    try:
        with serving(settings):
            prepared = prepare(export.name, build(), build, given, settings.seed)
    except Unchecked as error:
        return failed(export.name, error, settings)
    specs, bounds = declared_dims(export, prepared.subject.examples[0])
    subject = replace(
        prepared.subject,
        specs=specs or prepared.subject.specs,
        bounds=bounds,
        may_reinitialise=may_reinitialise and not loading.has_own_weights(export.model),
        keep_state=True,
        origin=export.call,
        options={**export.options, "optimized_at": export.optimised_at},
    )
    hook = partial(train_mode_faults, export.call)
    result = examined(replace(prepared, subject=subject), settings, job.suspects, hook)
    (outcome,) = result.outcomes
    if export.error and not outcome.faults and not outcome.unchecked:
        reason = (
            f"the script's own export raised {raised.summary(export.error)}, which tslint's "
            "did not; look at the other arguments of that call"
        )
        return replace(result, outcomes=(replace(outcome, unchecked=reason),))
    return result


def _summary(
    job: ScriptJob, interceptor: Interceptor, error: BaseException | None, is_explained: bool
) -> Report:
    if error:
        stop = f"--run {job.name}: the script stopped early: {loading.explain(error)}"
        if is_explained:
            return Report(remarks=(f"{stop}; whatever it exports after that was not checked",))
        advice = loading.cure_for(error) if not isinstance(error, SystemExit) else ""
        return Report(errors=(f"{stop}; {advice or 'make it run with these arguments'}",))
    if not interceptor.exports and not interceptor.saves:
        advice = "check its arguments, or name the model with --model"
        return Report(errors=(f"--run {job.name}: it gave no model to {_EXPORTERS}; {advice}",))
    return Report()

"""Runs the user's export script, then checks what it exported. Runs in a child."""

import importlib.util
import linecache
import os
import sys
import traceback
import warnings
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import torch

from tslint import locate
from tslint.core.patching import patched
from tslint.core.report import Report
from tslint.core.source import read_source
from tslint.dynamic.bench.reinitialising import checkpoints_noticed
from tslint.dynamic.examining.examine import failed
from tslint.dynamic.files.serving.checks import check_saves
from tslint.dynamic.records.results import Examination
from tslint.dynamic.runtime.device import is_simulated
from tslint.dynamic.runtime.seeds import seed_all
from tslint.dynamic.sandbox import Channel, Pool, Task
from tslint.dynamic.subjects.building import loading
from tslint.dynamic.subjects.building.importing import enter_project
from tslint.dynamic.subjects.interception.interceptor import Interceptor
from tslint.dynamic.subjects.interception.judging import examine_case
from tslint.dynamic.subjects.interception.leftovers import Case, cases_of, saves_of, strays_in
from tslint.dynamic.subjects.jobs import ScriptJob
from tslint.dynamic.subjects.starting import can_fork

_EXPORTERS = "torch.export.export, torch.onnx.export or TorchScript"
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
    os.chdir(folder)
    channel.begin("looking for the files that the script left")
    interceptor.files.settle()
    written, exports = interceptor.files.written, interceptor.exports
    for export in exports:
        known = (each.example for each in exports if each.name == export.name)
        export.example = export.example or next(filter(None, known), None)
    cases = [case for each in exports for case in cases_of(each, written, channel.folder)]
    is_explained = False
    for case in cases:
        channel.begin(f"checking {case.name}")
        channel.restart_clock(_SPARE_SECONDS)
        result = _isolated(job, case, saw_checkpoint=bool(checkpoints))
        is_explained |= case.export.error is error and any(o.faults for o in result.outcomes)
        channel.send(result)
    channel.begin("reloading what the script saved")
    channel.restart_clock()
    saves = dict(saves_of(written, cases, job.settings))
    channel.send(check_saves(saves, job.settings))
    if saves and is_simulated(job.settings):
        warning = f"{job.name} saved its files on a simulated GPU: export again before you deploy"
        channel.send(Report(remarks=(warning,)))
    channel.send(Report(remarks=tuple(strays_in(written))))
    channel.send(_summary(job, interceptor, error, is_explained))


def _warnings_in_place() -> AbstractContextManager[None]:
    """Moves torch's warnings to the user's line. Under a function mode they name ours."""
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
    """Runs the script as `python` would. Unlike with `runpy`, it stays `__main__` after."""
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
        exec(_code_of(path), vars(main))
    except SystemExit as stop:
        return stop if stop.code else None
    except BaseException as error:
        if os.environ.get("TSLINT_TRACEBACK"):
            traceback.print_exc()
        return error
    return None


def _code_of(path: Path) -> CodeType:
    source = read_source(path.resolve())
    if source.cells is None:
        return compile(source.data, str(path), "exec")
    # A notebook's cells run in order, in its folder, without IPython's magics.
    os.chdir(path.parent)
    vars(sys.modules["__main__"])["display"] = print
    lines = source.text.splitlines(keepends=True)
    linecache.cache[str(path)] = (len(source.text), None, lines, str(path))
    return compile(source.text, str(path), "exec")


def _isolated(job: ScriptJob, case: Case, *, saw_checkpoint: bool) -> Examination:
    """Examines the case in a fork, since a live model cannot be sent to another process."""
    examine = partial(examine_case, job, case, saw_checkpoint=saw_checkpoint)
    if not can_fork():
        return examine()

    def work(channel: Channel) -> None:
        channel.begin("being exported and run")
        channel.send(examine())

    pool = Pool(job.settings.timeout, fork=True, single_threaded=True, bar=False)
    (outcome,) = pool.run([Task(case.name, work)])
    lost = failed(case.name, outcome.failure, replace(job.settings, targets=(case.export.target,)))
    return next(iter(outcome.of(Examination)), lost)


def _summary(
    job: ScriptJob, interceptor: Interceptor, error: BaseException | None, is_explained: bool
) -> Report:
    if error:
        stop = f"--run {job.name}: the script stopped early: {loading.explain(error)}"
        if is_explained:
            return Report(remarks=(f"{stop}; whatever it exports after that was not checked",))
        advice = loading.cure_for(error) if not isinstance(error, SystemExit) else ""
        return Report(errors=(f"{stop}; {advice or 'make it run with these arguments'}",))
    if not interceptor.exports and not interceptor.files.written:
        advice = "check its arguments, or name the model with --model"
        return Report(errors=(f"--run {job.name}: it gave no model to {_EXPORTERS}; {advice}",))
    return Report()

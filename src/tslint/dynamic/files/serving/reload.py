"""Loads a saved model in a new interpreter. A fork would inherit this one's operators."""

import json
import mmap
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from tslint import internals
from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.archive.contents import Contents, Dependency
from tslint.audit.archive.reader import read_archive
from tslint.audit.findings import PROVIDERS, dependency_findings
from tslint.catalogue import deploy as rules
from tslint.core.files import display_path
from tslint.core.finding import Related
from tslint.core.targets import TARGETS
from tslint.core.torchscript_names import HOMES
from tslint.dynamic.files.serving.saved import Saved
from tslint.dynamic.records.raised import first_line
from tslint.dynamic.records.results import Checked, Fault
from tslint.dynamic.runtime import machine
from tslint.locate import Site, blame, error_frames

_PROGRAM = Path(__file__).with_name("fresh_program.py")


@dataclass
class LoadAttempt:
    step: str = "start"
    """The last step begun: start, load, read inputs, run or done."""
    error: str = ""
    missing: list[list[Any]] = field(default_factory=list)
    afresh: bool = True


def check_reload(saved: Saved, timeout: float, *, always: bool = False) -> Checked:
    """Loads the file afresh. Unless `always`, one that needs only core torch is passed."""
    try:
        contents = read_archive(saved.path, needs_only=True)
    except UnreadableArchiveError:
        contents, always = Contents(TARGETS[saved.target].capture), True
    if not (always or contents.dependencies or contents.lost_constants or saved.optimised_at):
        return Checked()
    if reason := saved.loader_failure():
        return Checked(unchecked=f"{saved.shown} was not reloaded, as {reason}")
    attempt = _load_here(saved) if contents.lost_constants else None
    attempt = attempt or _load_afresh(saved, contents.dependencies, timeout)
    if reason := machine.fault_in(attempt.error):
        return Checked(unchecked=f"{saved.shown} was not reloaded, as {reason}")
    if attempt.step == "load":
        return Checked(tuple(_load_faults(saved, contents, attempt)))
    if attempt.step == "start":
        return Checked(unchecked=f"{saved.shown} was not reloaded: {first_line(attempt.error)}")
    if attempt.step == "run" and _runs_here(saved):
        span = blame(error_frames(attempt.error), saved.place)
        message = f"{saved.shown} runs here, but fails in a new process"
        proof = f"with only torch imported, it raises: {first_line(attempt.error)}"
        return Checked((saved.fault(rules.RELOAD_FAILURE, message, proof, span=span),))
    if attempt.step != "done" or saved.example is None:
        return Checked(remarks=(f"{saved.shown} loads in a new process, but was not run there",))
    return Checked()


def _load_faults(saved: Saved, contents: Contents, attempt: LoadAttempt) -> list[Fault]:
    """Why an archive did not load."""
    how = " with only torch imported" if attempt.afresh else ""
    proof = f"loading {saved.shown}{how} raises: {first_line(attempt.error)}"
    missing = [
        item
        for item in contents.dependencies
        if [item.namespace, item.name, item.is_class] in attempt.missing
    ]
    faults = [
        Fault.confirming(
            replace(finding, help=_provider(item) or finding.help), proof, saved.described
        )
        for item, finding in dependency_findings(saved.shown, saved.place, missing)
    ]
    if contents.lost_constants or (saved.optimised_at and not faults):
        message = f"{saved.shown} is saved after `optimize_for_inference`, and does not load"
        fault = saved.fault(rules.SAVE_AFTER_OPTIMIZE, message, proof)
        if saved.optimised_at and saved.optimised_at != saved.place:
            fault = replace(fault, related=(Related(saved.optimised_at, "optimised here"),))
        faults.append(fault)
    message = f"{saved.shown} does not load in a new process"
    return faults or [saved.fault(rules.RELOAD_FAILURE, message, proof)]


def _load_here(saved: Saved) -> LoadAttempt | None:
    """The failure to load in this process, which then needs no new interpreter."""
    try:
        saved.load()
    except Exception as error:
        return LoadAttempt("load", str(error), afresh=False)
    return None


def _runs_here(saved: Saved) -> bool:
    with suppress(Exception):
        saved.run(saved.load())
        return True
    return False


def _load_afresh(saved: Saved, needs: list[Dependency], timeout: float) -> LoadAttempt:
    with tempfile.TemporaryDirectory(prefix="tslint-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        task = {
            "path": str(saved.path.absolute()),
            "format": saved.format,
            "loader": HOMES["load"],
            # An exported program loads where it was saved, and so must its inputs.
            "device": None if saved.format == "pt2" else saved.device,
            "method": saved.method,
            "needs": sorted({(item.namespace, item.name, item.is_class) for item in needs}),
        }
        (folder / "task.json").write_text(json.dumps(task))
        if saved.example:
            # Inputs that do not pickle leave a broken file, and the model is only loaded.
            with suppress(Exception):
                given = saved.example if saved.format == "pt2" else saved.placed()
                torch.save((given.args, dict(given.kwargs)), folder / "inputs.pt")
        try:
            process = subprocess.run(
                [sys.executable, "-B", str(_PROGRAM), name],
                env={**os.environ, "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            return LoadAttempt(error=f"a new interpreter took over {timeout:g} s; raise --timeout")
        outcome = folder / "outcome.json"
        attempt = (
            LoadAttempt(**json.loads(outcome.read_text())) if outcome.exists() else LoadAttempt()
        )
    if process.returncode:
        last_words = "".join(process.stderr.decode(errors="replace").strip().splitlines()[-1:])
        attempt.error = f"the process dies with status {process.returncode}. {last_words}"
    return attempt


def _provider(item: Dependency) -> str | None:
    """What registered the dependency in this process, as advice."""
    if item.namespace in PROVIDERS:
        return None
    file = (
        None if item.is_class else internals.python_file_defining(f"{item.namespace}::{item.name}")
    )
    if file and Site(file, 1).is_users:
        return (
            f"import {display_path(Path(file))} before loading the model; it defines the operator "
            "in Python, so C++ needs one of its own, or a model with core operators only"
        )
    for library in sorted(torch.ops.loaded_libraries):
        if _mentions(Path(library), item.namespace, item.name):
            shown = display_path(Path(library))
            return f"call `torch.ops.load_library({shown!r})` before loading, or link it in C++"
    return None


def _mentions(library: Path, *words: str) -> bool:
    with (
        suppress(OSError, ValueError),
        library.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return all(data.find(word.encode()) >= 0 for word in words)
    return False

"""Decides how children start, and imports once what forked children would each import."""

import contextlib
import importlib
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from tslint.core.collector import collector_paused
from tslint.core.settings import Settings
from tslint.core.targets import TARGETS
from tslint.dynamic.sandbox import Channel, Pool, Task

NO_GPU = (
    "--no-simulate: PyTorch finds no CUDA device here; run on a machine with a GPU, "
    "or drop the flag to use a simulated one"
)
_PROBE_SECONDS = 60
_GPU_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/nvhost-ctrl-gpu")
_LIBRARIES = ("torchvision", "timm", "transformers", "monai", "kornia", "torchaudio")
"""Libraries that are slow to import, and start no thread or process while they do."""


def make_pool(settings: Settings, sources: Iterable[str]) -> Pool:
    """A pool of children. `sources` has each model's text, to show what it imports."""
    was_imported = "torch" in sys.modules
    has_driver = _has_driver()
    # A caller's other libraries may have started the driver, which torch would not know of.
    fork = _has_fork() and not (has_driver and was_imported)
    if fork:
        with warnings.catch_warnings(), contextlib.redirect_stdout(sys.stderr), collector_paused():
            warnings.simplefilter("ignore")
            importlib.import_module("tslint.dynamic.subjects.named")
            if has_driver:
                _import_exporters(settings)
            else:
                _preload(settings, sources)
        fork = can_fork()
    pool = Pool(settings.timeout, fork, settings.jobs, single_threaded=fork and was_imported)
    may_use_gpu = settings.device != "cpu" and (has_driver or sys.platform == "win32")
    if may_use_gpu and not settings.jobs and _gpu_count(pool):
        return replace(pool, jobs=1)  # Models that fit the GPU one by one may not fit it together.
    return pool


def can_fork() -> bool:
    """Whether a fork of this process could use CUDA. Even to ask for a GPU spoils that for good."""
    import torch

    if not (_has_fork() and (_has_driver() or torch.backends.cuda.is_built())):  # type: ignore[no-untyped-call]
        return _has_fork()
    pool = Pool(_PROBE_SECONDS, fork=True, single_threaded=True, bar=False)
    return pool.run([Task("CUDA", _report_fork)])[0].messages == (False,)


def gpu_error(settings: Settings, count: Callable[[], int]) -> str | None:
    """Why the GPU of the settings cannot be had. `count` is called only where that is in doubt."""
    index = int(settings.device.partition(":")[2] or 0)
    if settings.device == "cpu" or (settings.simulate and not index):
        return None
    found = count()
    if not found:
        return None if settings.simulate else NO_GPU
    known = "cuda:0" if found == 1 else f"cuda:0 to cuda:{found - 1}"
    missing = f"--device {settings.device}: PyTorch finds only {known} here; name one that it has"
    return missing if index >= found else None


def gpu_error_in_child(settings: Settings, pool: Pool) -> str | None:
    return gpu_error(settings, lambda: _gpu_count(pool))


def _gpu_count(pool: Pool) -> int:
    (result,) = replace(pool, timeout=_PROBE_SECONDS, bar=False).run([Task("CUDA", _report_gpus)])
    return next((count for count in result.messages if isinstance(count, int)), 0)


def _report_gpus(channel: Channel) -> None:
    from tslint.dynamic.runtime.device import gpu_count

    channel.send(gpu_count())


def _report_fork(channel: Channel) -> None:
    from tslint.dynamic.runtime.device import has_gpu
    from tslint.internals import is_in_spoilt_fork

    channel.send(is_in_spoilt_fork() and has_gpu())


def _has_fork() -> bool:
    return sys.platform == "linux" and hasattr(os, "fork")  # On macOS it is unsafe.


def _has_driver() -> bool:
    return any(Path(file).exists() for file in _GPU_FILES)


def _import_exporters(settings: Settings) -> None:
    """Imports the exporters and no more: an export asks for the GPU, as many libraries do."""
    if any(TARGETS[name].format != "torchscript" for name in settings.targets):
        from tslint.internals.exporters import import_dynamo

        with contextlib.suppress(Exception):  # The child that needs them will report it.
            import_dynamo()


def _preload(settings: Settings, sources: Iterable[str]) -> None:
    from tslint.dynamic.targets.base import exporter_for

    for target in settings.targets:
        with contextlib.suppress(Exception):  # A missing or broken one says so when it is used.
            exporter_for(target, settings.capture_of(target)).preload()
    pattern = re.compile(rf"^\s*(?:from|import) ({'|'.join(_LIBRARIES)})\b", re.MULTILINE)
    uses = Counter(name for source in sources for name in set(pattern.findall(source)))
    for name in _LIBRARIES:
        if uses[name] > 1 and not _is_shadowed(name, settings):
            with contextlib.suppress(Exception):  # The child that needs it will report it.
                importlib.import_module(name)


def _is_shadowed(name: str, settings: Settings) -> bool:
    folders = (settings.root, *settings.python_path, *(model.root for model in settings.models))
    return any((folder / name).exists() or (folder / f"{name}.py").exists() for folder in folders)

"""Decides how children start, and imports once what forked children would each import."""

import contextlib
import importlib
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from tslint.core.settings import Settings
from tslint.dynamic.sandbox import Pool

_GPU_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_LIBRARIES = ("torchvision", "timm", "transformers", "monai", "kornia", "torchaudio")
"""Slow to import, and known to start no thread or process while they do."""


def make_pool(settings: Settings, sources: Iterable[str]) -> Pool:
    """`sources` has, for each model, the text that shows which libraries it imports."""
    was_imported = "torch" in sys.modules
    has_gpu = any(Path(file).exists() for file in _GPU_FILES)
    # CUDA cannot start in a child once its parent has touched it, and on macOS fork is unsafe.
    may_touch_cuda = has_gpu and (was_imported or settings.device != "cpu")
    fork = sys.platform == "linux" and hasattr(os, "fork") and not may_touch_cuda
    if fork:
        with _quietly():
            _preload(settings, () if has_gpu else sources)
    return Pool(settings.timeout, fork, settings.jobs, single_threaded=fork and was_imported)


def _preload(settings: Settings, sources: Iterable[str]) -> None:
    from tslint.dynamic.targets.base import exporter_for

    importlib.import_module("tslint.dynamic.building.named")
    for target in settings.targets:
        with contextlib.suppress(Exception):  # A missing or broken one says so when it is used.
            exporter_for(target).preload(settings)
    pattern = re.compile(rf"^\s*(?:from|import) ({'|'.join(_LIBRARIES)})\b", re.MULTILINE)
    uses = Counter(name for source in sources for name in set(pattern.findall(source)))
    for name in _LIBRARIES:
        if uses[name] > 1 and not _is_shadowed(name, settings):
            with contextlib.suppress(Exception):  # The child that needs it will report it.
                importlib.import_module(name)


def _is_shadowed(name: str, settings: Settings) -> bool:
    folders = (settings.root, *settings.python_path, *(model.root for model in settings.models))
    return any((folder / name).exists() or (folder / f"{name}.py").exists() for folder in folders)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(), contextlib.redirect_stdout(sys.stderr):
        warnings.simplefilter("ignore")
        yield

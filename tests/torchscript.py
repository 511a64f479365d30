"""TorchScript for the tests' own use, on releases with and without its public functions.

The names are never put back into `torch.jit`, where they would hide tslint's own need of them.
"""

import re
from importlib import import_module
from importlib.metadata import version

from packaging.version import Version

IS_REMOVED = Version(version("torch")).release >= (2, 16)
_HOMES = {
    **dict.fromkeys(("trace", "trace_module"), "_trace"),
    **dict.fromkeys(("script", "script_method"), "_script"),
    **dict.fromkeys(("save", "load"), "_serialization"),
    **dict.fromkeys(("freeze", "optimize_for_inference"), "_freeze"),
    **dict.fromkeys(("fork", "wait"), "_async"),
    "set_fusion_strategy": "_fuser",
}


def __getattr__(name):
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"torch.jit.{_HOMES[name]}"), name)


def runnable(source):
    """A program that uses TorchScript, spelt so that the installed torch runs it."""
    for name, home in _HOMES.items() if IS_REMOVED else ():
        source = re.sub(rf"\btorch\.jit\.{name}\b", f"torch.jit.{home}.{name}", source)
        source = re.sub(rf"from torch\.jit( import {name}\n)", rf"from torch.jit.{home}\1", source)
    return source

"""Whose code a file holds: the user's, tslint's, or that of torch and its kin."""

import os
import re
import sysconfig
from functools import cache
from pathlib import Path

import tslint

_OWN = Path(tslint.__file__).parent.as_posix() + "/"
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).as_posix() + "/"
_INSTALLED = re.compile(r"/(?:site|dist)-packages/([^/]+)")
_MACHINERY = frozenset({"numpy", "onnx", "onnxscript", "onnx_ir", "sympy"})
_TORCH = re.compile(
    r"(^|/)torch/(nn|jit|fx|export|utils|autograd|ao|_\w+)/"
    r"|(^|/)torch/(_\w+|functional|overrides)\.py$"
)


@cache
def is_user_file(path: str | Path) -> bool:
    """Whether a fault can be blamed on this file: a library's can, torch's or ours cannot."""
    return may_be_users(path) and Path(path).is_file()


def may_be_users(path: str | Path) -> bool:
    """Whether a file may be the user's, by name: a saved model names another machine's."""
    name = _portable(path)
    if name.startswith("<") or is_own_file(name) or is_torch_file(name):
        return False
    if package := _INSTALLED.search(name):
        return package[1] not in _MACHINERY
    return not name.startswith(_STANDARD_LIBRARY)


def is_own_file(path: str) -> bool:
    name = _portable(path)
    return name.startswith(_OWN) or f"-packages/{tslint.__name__}/" in name


@cache
def is_torch_file(path: str) -> bool:
    """A file that is here is torch's by its package. Another machine's can only go by its name."""
    name = _portable(path)
    if packages := _INSTALLED.findall(name):
        return bool(packages[-1] == "torch")
    if "/torch/" not in f"/{name}":
        return False
    if not os.path.isfile(name):  # noqa: PTH113 (it takes any name without raising)
        return _TORCH.search(name) is not None
    folders = (folder for folder in Path(name).parents if folder.name == "torch")
    return any((folder / "torch_version.py").is_file() for folder in folders)


def is_installed(path: str | Path) -> bool:
    return _INSTALLED.search(_portable(path)) is not None


@cache
def resolved(path: str | Path) -> Path:
    return Path(path).resolve()


def _portable(path: str | Path) -> str:
    return str(path).replace("\\", "/")

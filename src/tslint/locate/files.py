"""Whose code a file holds: the user's, tslint's, or that of torch and its kin."""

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
    r"-packages/torch/|(^|/)torch/(nn|jit|fx|export|utils|autograd|ao|_\w+)/"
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


def is_torch_file(path: str) -> bool:
    return _TORCH.search(_portable(path)) is not None


def is_installed(path: str | Path) -> bool:
    return _INSTALLED.search(_portable(path)) is not None


@cache
def resolved(path: str | Path) -> Path:
    return Path(path).resolve()


def _portable(path: str | Path) -> str:
    return str(path).replace("\\", "/")

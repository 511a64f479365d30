"""The insides of AOTInductor and ExecuTorch."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch

from tslint.internals.known_cases import known_case


def has_cpp_compiler() -> bool:
    find = import_module("torch._inductor.cpp_builder").get_cpp_compiler
    try:
        find()
    except Exception:
        return False
    return True


def preload_inductor() -> None:
    import_module("torch._inductor.compile_fx")
    import_module("torch._inductor.cpu_vec_isa").pick_vec_isa()


def compile_package(program: Any, **options: Any) -> None:
    import_module("torch._inductor").aoti_compile_and_package(program, **options)


def package_loader_class() -> Any:
    """The loader that C++ uses."""
    return torch._C._aoti.AOTIModelPackageLoader


@known_case("load an AOTInductor package")
def inductor_failure() -> bool:
    """Checks only the names: to compile a known case would take many seconds."""
    return callable(package_loader_class())


def pte_loader() -> Callable[[str], Any]:
    # `executorch.runtime` wraps this module, but imports the whole converter first.
    newer, older = (f"executorch.extension.pybindings.{name}" for name in ("_C", "_portable_lib"))
    native = import_module(newer if find_spec(newer) else older)
    set_threads, load = native._unsafe_reset_threadpool, native._load_program

    def loaded(path: str) -> Any:
        import_module("executorch.kernels.quantized")
        set_threads(torch.get_num_threads())
        return load(path)

    return loaded


def parse_pte(data: bytes) -> Any:
    return import_module("executorch.exir._serialize._program").deserialize_pte_binary(data)

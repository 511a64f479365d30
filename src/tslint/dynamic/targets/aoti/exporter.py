"""The `aoti` target: compiles the program with AOTInductor, and runs the package."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tslint.core.patching import quiet
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import noise
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.targets.aoti.runtime import PackageArtifact
from tslint.dynamic.targets.lowered.exporter import Lowered, LoweringExporter
from tslint.dynamic.targets.program import capture
from tslint.internals import runtimes

_QUICKLY = {"aot_inductor.compile_wrapper_opt_level": "O0"}
"""Compiler options that leave the wrapper unoptimised: it only calls the kernels."""
_NO_TOOLCHAIN = re.compile(
    r"fatal error: .*(No such file|not found)|unrecognized command.line option|cannot find -l.*"
    r"|No space left on device|Killed signal terminated|Cannot find a working triton"
    r"|CUDA_HOME environment variable is not set"
)


class AotiExporter(LoweringExporter):
    runtime = PackageArtifact
    title = "AOTInductor"
    file_name = "model.pt2"
    missing_operators = re.compile(r"missing lowering\s+target: (.*)")
    runs_on_gpu = True
    freezes_sizes = True

    def unavailable(self) -> str | None:
        if reason := runtimes.inductor_failure():
            return reason
        if not runtimes.has_cpp_compiler():
            return "AOTInductor finds no C++ compiler; install g++ or clang++, or name one in `CXX`"
        return None

    def preload(self) -> None:
        """Imports Inductor, and so fixes its cache folder, which would else go with each child."""
        with quiet():
            capture.export_tiny_model().run_decompositions()
            runtimes.preload_inductor()

    def plan(self, bench: Bench, exported: Lowered) -> None:
        if bench.simulated:
            exported.remarks.append("compiled for the CPU, as the GPU is simulated")
        draws = noise.drawn(bench, exported.example)
        if (draws.numbers or draws.unknown) and not bench.on_real_gpu:
            exported.options = {"fallback_random": True}
            exported.remarks.append(
                "compiled with `fallback_random`, so that it draws the numbers that eager mode does"
            )

    def convert(self, program: Any, path: Path, options: Mapping[str, Any]) -> None:
        try:
            runtimes.compile_package(
                program, package_path=str(path), inductor_configs={**_QUICKLY, **options}
            )
        except Exception as error:
            if missing := _NO_TOOLCHAIN.search(str(error)):
                cure = "install a C++20 compiler with OpenMP and Python's headers, or what it names"
                raise Unchecked(
                    f"AOTInductor cannot compile here ({missing[0]}); {cure}"
                ) from error
            raise

    def reason(self, error: BaseException) -> str:
        text = super().reason(error)
        compiler = re.search(r"\berror: .*", text)
        return f"C++ {compiler[0]}" if compiler else text


EXPORTER = AotiExporter

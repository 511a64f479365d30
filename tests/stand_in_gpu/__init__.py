"""A stand-in for a machine with two GPUs, on a CPU-only build of torch.

Torch takes its devices for CUDA, and unlike tslint's simulation they have the ways that hurt:

- mixing devices raises;
- asking for a GPU spoils later forks;
- an index out of range ends CUDA for the process;
- convolutions round to TF32 unless told not to;
- an operator whose result has more than STAND_IN_GPU_ELEMENTS runs out of memory.

Each start and each death of CUDA is a line in STAND_IN_GPU_LOG. With CUDA_VISIBLE_DEVICES empty
there is no GPU. The arithmetic is the CPU's: there is no cuDNN, fused attention, CUDA generator,
stream or Triton, and the errors' texts are imitated.
"""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE / "device.cpp"
BUILDS = HERE.parents[1] / "build" / "stand_in_gpu"


class Unavailable(Exception):
    """The stand-in cannot be built here. The message says why."""


def environment():
    """The variables of a process that has the stand-in. It is built if need be."""
    path = os.pathsep.join(filter(None, [str(HERE / "site"), os.environ.get("PYTHONPATH")]))
    inherited = {name: text for name, text in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    return inherited | {"PYTHONPATH": path, "STAND_IN_GPU_LIBRARY": str(_library())}


def _torch_folder():
    if sys.platform != "linux" or not shutil.which("g++"):
        raise Unavailable("the stand-in GPU needs Linux and g++")
    folder = Path(importlib.util.find_spec("torch").origin).parent
    if any(folder.glob("lib/libtorch_cuda*")) or any(folder.glob("lib/libtorch_hip*")):
        raise Unavailable("the stand-in GPU needs a CPU-only build of torch")
    return folder


def _library():
    torch = _torch_folder()
    made_from = SOURCE.read_bytes() + bytes(torch) + (torch / "version.py").read_bytes()
    library = BUILDS / f"{hashlib.sha256(made_from).hexdigest()[:16]}.so"
    BUILDS.mkdir(parents=True, exist_ok=True)
    import fcntl  # Windows lacks it.

    with (BUILDS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel test processes wait for the first one's build.
        if not library.exists():
            _compile(torch, BUILDS / "unfinished").rename(library)
    return library


def _compile(torch, output):
    flags = ["-std=c++20", "-O0", "-shared", "-fPIC", "-isystem", torch / "include"]
    linking = [f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-lc10", "-ltorch_cpu"]
    subprocess.run(["g++", *flags, SOURCE, *linking, "-o", output], check=True)
    return output

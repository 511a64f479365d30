"""Times the static pass beside its peers, on the installed timm and transformers.

The peers get an environment of their own, because TorchFix pins an old LibCST.
Exits 1 where a budget is missed.
"""

import argparse
import compileall
import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from dataclasses import dataclass
from pathlib import Path

PEERS = ("torchfix==0.7.0", "ruff")
TSLINT = (sys.executable, "-m", "tslint", "--exit-zero")
SMALL_FILE = Path(__file__).parent.parent / "tests" / "cases" / "shape_len_batch_flatten.py"
CHANGED_FILES = ("resnet.py", "convnext.py", "swin_transformer.py")


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float


def measure(command, folder, runs=1, before=lambda: None):
    costs = []
    for _ in range(runs):
        before()
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, cwd=folder, **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1):
            sys.exit(f"{' '.join(map(str, command))} exited {process.returncode}")
        wall = time.perf_counter() - start
        costs.append((usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024))
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def show(name, cost):
    print(
        f"{name:50}{cost.cpu:8.2f} s CPU{cost.wall:8.2f} s wall{cost.megabytes:7.0f} MB", flush=True
    )
    return cost


def copy_library(name, work):
    """A project that holds the library's Python files, and their number of lines."""
    installed = Path(importlib.util.find_spec(name).origin).parent
    project, lines = work / name, 0
    for file in installed.rglob("*.py"):
        copy = project / name / file.relative_to(installed)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        lines += copy.read_bytes().count(b"\n")
    (project / "tslint.toml").touch()
    return project, lines


def peers_in(folder):
    if not (folder / "bin" / "torchfix").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *PEERS], check=True)
    bin_folder = folder.resolve() / "bin"
    return {
        "TorchFix": (bin_folder / "torchfix", "--select", "ALL", "--jobs", "1"),
        "ruff": (bin_folder / "ruff", "check", "--no-cache", "--isolated"),
    }


def edits_in_timm(project):
    """The cost of linting one model file after an edit, as a hook does, for several files."""
    for name in CHANGED_FILES:
        file = project / "timm" / "models" / name

        def edit(file=file):
            file.write_text(f"# {time.time_ns()}\n{file.read_text()}")

        yield show(f"tslint, after an edit to {name}", measure([*TSLINT, file], project, 5, edit))


def compare(work, peers, with_transformers):
    """Each budget: its name, the measured ratio or amount, and the limit."""
    (work / "small").mkdir()
    shutil.copy(SMALL_FILE, work / "small" / "net.py")
    ours = (*TSLINT, "--no-cache", "--jobs", "1")
    small = show("tslint, one small file", measure([*ours, "net.py"], work / "small", 9))
    peer_small = measure([*peers["TorchFix"], "net.py"], work / "small", 9)
    show("TorchFix, one small file", peer_small)
    yield "small file / TorchFix's", small.cpu / peer_small.cpu, 1

    timm, lines = copy_library("timm", work)
    cold = show(f"tslint, timm ({lines:,} lines), cold", measure([*ours, "timm"], timm, 3))
    measure([*TSLINT, "timm"], timm)
    warm = show("tslint, timm, nothing changed", measure([*TSLINT, "timm"], timm, 9))
    yield "unchanged timm / TorchFix's small file", warm.cpu / peer_small.cpu, 1
    slowest = max(cost.cpu for cost in edits_in_timm(timm))
    yield "slowest edited file / TorchFix's small file", slowest / peer_small.cpu, 1.5
    for name, command in peers.items():
        cost = show(f"{name}, timm", measure([*command, "timm"], timm))
        if name == "TorchFix":
            yield "cold timm / TorchFix's", cold.cpu / cost.cpu, 1 / 25

    if with_transformers:
        project, many = copy_library("transformers", work)
        large = measure([*ours, "transformers"], project)
        show(f"tslint, transformers ({many:,} lines), cold", large)
        yield "time per line, transformers / timm", large.cpu / many / (cold.cpu / lines), 1.5
        yield "memory on transformers, MB", large.megabytes, 1500
        both = [*TSLINT, "--no-cache", "--jobs", "2", "transformers"]
        show("tslint, transformers, --jobs 2", measure(both, project))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="made if missing")
    parser.add_argument("--quick", action="store_true", help="leave out transformers")
    options = parser.parse_args()
    # An installed wheel has its bytecode; an editable install may not.
    compileall.compile_dir(Path(importlib.util.find_spec("tslint").origin).parent, quiet=1)
    with tempfile.TemporaryDirectory() as work:
        budgets = list(compare(Path(work), peers_in(options.peers), not options.quick))
    for name, value, limit in budgets:
        print(f"{'ok    ' if value <= limit else 'MISSED'} {name}: {value:.3f} (limit {limit:g})")
    return any(value > limit for _, value, limit in budgets)


if __name__ == "__main__":
    sys.exit(main())

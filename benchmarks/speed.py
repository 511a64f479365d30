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
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

PEERS = ("torchfix==0.7.0", "ruff")
TSLINT = (sys.executable, "-m", "tslint", "--exit-zero")
SMALL_FILE = Path(__file__).parent.parent / "tests" / "cases" / "shape_len_batch_flatten.py"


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


def side_by_side(quick, slow, folder, slow_folder=None):
    """Repeats the quick command while the slow one runs, as a shared machine's speed drifts."""
    with ThreadPoolExecutor(1) as pool:
        running, costs = pool.submit(measure, slow, slow_folder or folder), []
        while not running.done():
            costs.append(astuple(measure(quick, folder)))
    return Cost(*map(statistics.mean, zip(*costs, strict=True))), running.result()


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


def edits_in_timm(project, yardstick):
    """The CPU time to lint each model file after an edit, as a hook does, over the yardstick's."""
    costs = {}
    for file in sorted((project / "timm" / "models").glob("[a-z]*.py")):

        def edit(file=file):
            file.write_text(f"# {time.time_ns()}\n{file.read_text()}")

        if "nn.Module)" in file.read_text():
            costs[file.name] = measure([*TSLINT, file], project, 3, edit).cpu / yardstick().cpu
            # Else the next file would pay for this one's edit too.
            measure([*TSLINT, "timm"], project)
    return dict(sorted(costs.items(), key=lambda item: item[1]))


def compare(work, peers, with_transformers):
    """Each budget: its name, the measured ratio or amount, and the limit."""
    (work / "small").mkdir()
    shutil.copy(SMALL_FILE, work / "small" / "net.py")
    ours = (*TSLINT, "--no-cache", "--jobs", "1")
    small = show("tslint, one small file", measure([*ours, "net.py"], work / "small", 9))
    peer_on_small_file = partial(measure, [*peers["TorchFix"], "net.py"], work / "small")
    peer_small = show("TorchFix, one small file", peer_on_small_file(9))
    yield "small file / TorchFix's", small.cpu / peer_small.cpu, 1

    timm, lines = copy_library("timm", work)
    cold, peer_cold = side_by_side([*ours, "timm"], [*peers["TorchFix"], "timm"], timm)
    show(f"tslint, timm ({lines:,} lines), cold", cold)
    yield "cold timm / TorchFix's", cold.cpu / show("TorchFix, timm", peer_cold).cpu, 1 / 25
    show("ruff, timm", measure([*peers["ruff"], "timm"], timm, 3))
    measure([*TSLINT, "timm"], timm)
    warm = show("tslint, timm, nothing changed", measure([*TSLINT, "timm"], timm, 9))
    yield "unchanged timm / TorchFix's small file", warm.cpu / peer_small.cpu, 1
    edits = edits_in_timm(timm, partial(peer_on_small_file, 3))
    slow = {name: round(ratio, 2) for name, ratio in edits.items() if ratio > 1.5}
    print(f"{len(slow)} of {len(edits)} edited model files are over the limit: {slow}")
    yield "median edited file / TorchFix's small file", statistics.median(edits.values()), 1.5
    yield "slowest edited file / TorchFix's small file", max(edits.values()), 1.5

    if with_transformers:
        project, many = copy_library("transformers", work)
        cold, large = side_by_side([*ours, "timm"], [*ours, "transformers"], timm, project)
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

"""Times the static pass beside its peers, on the installed timm, torchvision and transformers.

The peers get an environment of their own, because TorchFix pins an old LibCST.
Exits 1 where a budget is missed.
"""

import argparse
import ast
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

from benchmarks.editor import Editor
from corpus.files import CASES

PEERS = ("torchfix==0.7.0", "ruff")
TSLINT = (sys.executable, "-m", "tslint", "--exit-zero")
COLD = (*TSLINT, "--no-cache", "--jobs", "1")
SMALL_FILE = CASES / "shape_len_batch_flatten.py"
FAULTY_CLASS = """

class Net{number}(torch.nn.Module):
    def forward(self, x: torch.Tensor):
        # Keeps the batch of model {number}.
        return x.view(int(x.shape[0]), {number}, -1)
"""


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
    """A project that holds the Python files of a library or its folder, and their lines."""
    library, _, folder = name.partition("/")
    installed = Path(importlib.util.find_spec(library).origin).parent / folder
    project, lines = Path(tempfile.mkdtemp(dir=work)), 0
    for file in installed.rglob("*.py"):
        copy = project / name / file.relative_to(installed)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        lines += copy.read_bytes().count(b"\n")
    (project / "tslint.toml").write_text('target = "trace"\n')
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


def on_small_file(command, work, runs):
    folder = work / "small"
    folder.mkdir(exist_ok=True)
    shutil.copy(SMALL_FILE, folder / "net.py")
    return measure([*command, "net.py"], folder, runs)


def small(work, peers):
    ours = show("tslint, one small file", on_small_file(COLD, work, 9))
    peer = show("TorchFix, one small file", on_small_file(peers["TorchFix"], work, 9))
    yield "small file / TorchFix's", ours.cpu / peer.cpu, 1
    timm, _ = copy_library("timm", work)
    measure([*TSLINT, "timm"], timm)
    warm = show("tslint, timm, nothing changed", measure([*TSLINT, "timm"], timm, 9))
    yield "unchanged timm / TorchFix's small file", warm.cpu / peer.cpu, 1


def hook(work, peers):
    """With no target set, the whole project is searched for its exporters."""
    timm, _ = copy_library("timm", work)
    (timm / "tslint.toml").write_text("")
    costs = {}
    for name, flags in (("default target", ()), ("--target onnx", ("--target", "onnx"))):
        command = [*TSLINT, *flags, "timm/models/resnet.py"]
        show(f"one file of timm, {name}, cold", measure([*command, "--no-cache"], timm, 9))
        measure(command, timm)
        costs[name] = show(f"one file of timm, {name}, cached", measure(command, timm, 9)).cpu
    yield (
        "seconds to find the default target",
        costs["default target"] - costs["--target onnx"],
        0.1,
    )


def cold(path, times, work, peers):
    project, _ = copy_library(path, work)
    ours, peer = side_by_side([*COLD, path], [*peers["TorchFix"], path], project)
    show(f"tslint, {path}, cold", ours)
    show(f"TorchFix, {path}: {peer.cpu / ours.cpu:.1f} times as long", peer)
    show(f"ruff, {path}", measure([*peers["ruff"], path], project, 3))
    yield f"cold {path} / TorchFix's", ours.cpu / peer.cpu, 1 / times


def diff(work, peers):
    timm, _ = copy_library("timm", work)
    lint, fixes = side_by_side([*COLD, "timm"], [*COLD, "--diff", "timm"], timm)
    show("tslint, timm, cold", lint)
    yield "--diff on timm / a cold lint", show("tslint --diff, timm", fixes).cpu / lint.cpu, 4
    costs, folder = {}, Path(tempfile.mkdtemp(dir=work))
    for count in (1, 200, 800):
        classes = (FAULTY_CLASS.format(number=number + 1) for number in range(count))
        (folder / "nets.py").write_text("".join(["import torch\n", *classes]))
        cost = measure([*COLD, "--diff", "nets.py"], folder, 3)
        costs[count] = show(f"tslint --diff, {count} faulty classes in one file", cost).cpu
    few, many = ((costs[count] - costs[1]) / count for count in (200, 800))
    yield "--diff for each of 800 classes / each of 200", many / few, 1.25


def memory(work, peers):
    project, many = copy_library("transformers", work)
    # Away from their package, these files import nothing of one another.
    models = sorted(project.glob("transformers/models/*/modeling_*.py"))[:300]
    peaks = []
    for files in (models[::10], models):
        folder = Path(tempfile.mkdtemp(dir=work))
        for file in files:
            shutil.copy(file, folder)
        peaks.append(show(f"tslint, {len(files)} unrelated files", measure(COLD, folder)).megabytes)
    yield "memory on ten times as many unrelated files", peaks[1] / peaks[0], 1.5
    timm, lines = copy_library("timm", work)
    usual, large = side_by_side([*COLD, "timm"], [*COLD, "transformers"], timm, project)
    show(f"tslint, timm ({lines:,} lines), cold", usual)
    show(f"tslint, transformers ({many:,} lines), cold", large)
    yield "time per line, transformers / timm", large.cpu / many / (usual.cpu / lines), 1.5
    yield "memory on transformers, MB", large.megabytes, 600


def with_a_fault(text):
    """The text with a frozen size in its last `forward`; None if it has none."""
    forwards = [
        node
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef) and node.name == "forward" and node.args.args[1:]
    ]
    if not forwards:
        return None
    forward = max(forwards, key=lambda node: node.lineno)
    name, last, lines = forward.args.args[1].arg, forward.body[-1], text.split("\n")
    fault = f"{name} = {name}.narrow(0, 0, int({name}.shape[0]))"
    lines.insert(last.lineno - 1, " " * last.col_offset + fault)
    return "\n".join(lines)


def edits(work, peers):
    """The server first shows what the file has alone, and then what its importers add."""
    timm, _ = copy_library("timm", work)
    first, settled, yardsticks = {}, {}, []
    with Editor([*TSLINT, "--lsp"], timm) as editor:
        for file in sorted((timm / "timm" / "models").glob("[a-z]*.py")):
            if edited := with_a_fault(file.read_text()):
                first[file.name], settled[file.name] = editor.cost_of_edit(file, edited)
                if len(first) % 8 == 1:
                    yardsticks.append(on_small_file(peers["TorchFix"], work, 1).cpu)
    yardstick = statistics.median(yardsticks)
    print(f"TorchFix, one small file: {yardstick:.2f} s CPU")
    for what, costs in (("new findings", first), ("importers' too", settled)):
        median, slowest = statistics.median(costs.values()), max(costs, key=costs.get)
        print(
            f"{what}, after an edit to each of {len(costs)} files: {median:.2f} s CPU "
            f"at the median, and {costs[slowest]:.2f} s in {slowest}"
        )
        yield f"{what}, median / TorchFix's small file", median / yardstick, 1 / 3
        yield f"{what}, slowest / TorchFix's small file", costs[slowest] / yardstick, 1.5


PARTS = {
    "small": small,
    "hook": hook,
    "torchvision": partial(cold, "torchvision/models", 32),
    "timm": partial(cold, "timm", 35),
    "diff": diff,
    "memory": memory,
    "edits": edits,
}
"""Each yields its budgets: a name, the measured ratio or amount, and the limit."""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="made if missing")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="run these parts")
    options = parser.parse_args()
    # An installed wheel has its bytecode; an editable install may not.
    compileall.compile_dir(Path(importlib.util.find_spec("tslint").origin).parent, quiet=1)
    peers = peers_in(options.peers)
    with tempfile.TemporaryDirectory() as work:
        budgets = [each for part in options.only for each in PARTS[part](Path(work), peers)]
    for name, value, limit in budgets:
        verdict = "ok" if value <= limit else "MISSED"
        print(f"{verdict:6} {name}: {value:.3f} (limit {limit:.3g})")
    return any(value > limit for _, value, limit in budgets)


if __name__ == "__main__":
    sys.exit(main())

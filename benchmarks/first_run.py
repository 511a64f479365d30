"""Score a first run of tslint on modules from public repositories, against plain PyTorch.

It runs those modules' code. README.md says where to get them, and defines the figures.
"""

import argparse
import contextlib
import io
import itertools
import multiprocessing
import resource
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch

from benchmarks import public_modules
from benchmarks.command import DYNAMIC, configure_cases, run
from corpus import export_truth, oracle

PARTS = 3
PASSED = [], "ready"
SECONDS, MEMORY = 30, 12 * 2**30
WARM_UP = public_modules.CASE.format(
    code="import torch", name="torch.nn.ReLU", arguments="[], {}", example="[torch.rand(2, 2)]"
)


@dataclass
class Module:
    origin: str
    path: Path
    fault: str | None
    warned: bool


def variations(example):
    """Other values, other batches, and other sizes of the last, the middle or the second axes."""
    shapes = [list(tensor.shape) for tensor in example]
    yield [torch.randn(shape) * 3 for shape in shapes]
    changes = [(slice(1), lambda _: 1), (slice(1), lambda _: 7), (slice(2, None), lambda n: n // 2)]
    changes += [(slice(2, None), lambda n: n + 1)]
    changes += [(axes, lambda n: 2 * n) for axes in (slice(2, None), slice(1, -1), slice(1, 2))]
    for axes, change in changes:
        resized = [shape.copy() for shape in shapes]
        for shape in resized:
            shape[axes] = map(change, shape[axes])
        yield [torch.rand(shape) for shape in resized]


def with_valid_inputs(path):
    """The case, with its example and the variations for which eager mode gives finite results."""
    case = export_truth.load(path)
    (example,) = oracle.seeded(case.first)

    def valid(args):
        try:
            outputs = export_truth.values(export_truth.eager_outputs(case, [args]))
        except Exception:
            return False
        return bool(outputs) and all(output.isfinite().all() for output in outputs)

    if not valid(example):
        raise ValueError("the example is not valid")
    inputs = [example, *filter(valid, map(tuple, variations(example)))]
    case.inputs = lambda: inputs
    return case


def observed(path, target):
    """(How the export is wrong or None, whether PyTorch warned)."""
    case = with_valid_inputs(path)
    if target == "trace":
        fault, pinned, warned = oracle.observe(case.build, case.inputs())
        return fault or ("pinned" if pinned else None), bool(warned)
    verdict, reason = export_truth.judge(case, target)
    return reason if verdict == "faulty" else None, False


def unchanged(before, after):
    old, new = with_valid_inputs(before), export_truth.load(after)
    outputs = (export_truth.eager_outputs(case, old.inputs()) for case in (old, new))
    return oracle.same(*map(export_truth.values, outputs))


def quietly(function, *args):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return function(*args)


def in_child(function, *args):
    """Its result, or None if it raises, crashes or takes too long."""
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, context) as pool, contextlib.suppress(Exception):
        return pool.submit(quietly, function, *args).result()
    return None


def warm_up(work, target):
    """The first export imports much, and so is made before the children are forked."""
    export_truth.prepare_process()
    (work / "warm.py").write_text(WARM_UP)
    observed(work / "warm.py", target)
    (work / "warm.py").unlink()


def draw(options, work):
    """Every faulty module among those that are drawn, and the first sound ones."""
    modules, drawn, numbers = [], 0, itertools.count()
    for repository, name, source in public_modules.cases(options.folder, options.part, PARTS):
        path = work / f"model_{next(numbers):03}.py"
        path.write_text(source)
        truth = in_child(observed, path, options.target)
        drawn += truth is not None
        if truth and (truth[0] or sum(not each.fault for each in modules) < options.sound):
            modules.append(Module(f"{repository}:{name}", path, *truth))
        else:
            path.unlink()
        if drawn == options.draw:
            break
    print(f"{sum(bool(each.fault) for each in modules)} of {drawn} modules are faulty", flush=True)
    return modules


def lint(options, work, modules, *flags):
    """For each module: the findings that fail its run, and its verdict."""
    configure_cases(work, [module.path.name for module in modules], "first")
    path = modules[0].path.name if len(modules) == 1 else "."
    report = run(work, "--target", options.target, *flags, path)
    failing = [
        f for f in report["findings"] if f["severity"] != "note" and f["status"] != "refuted"
    ]
    verdicts = {model["name"].partition(":")[0]: model["verdict"] for model in report["models"]}
    return {
        name: (
            [f for f in failing if name == f["path"] or f"{name}:build" in f["models"]],
            verdicts.get(name),
        )
        for name in (module.path.name for module in modules)
    }


def count(title, modules, holds):
    missed = [module for module in modules if not holds(module)]
    print(f"{title}: {len(modules) - len(missed)}/{len(modules)}", flush=True)
    return missed


def measure(options, work):
    modules = draw(options, work)
    faulty = [module for module in modules if module.fault]
    sound = [module for module in modules if not module.fault]
    if options.target == "trace":
        count("faulty, with a TracerWarning", faulty, lambda m: m.warned)
        count("sound, with no TracerWarning", sound, lambda m: not m.warned)
    static = lint(options, work, modules)
    dynamic = lint(options, work, modules, *DYNAMIC)
    for module in modules:
        # Beside a model that is unchecked, findings in unused classes stay open.
        found, verdict = dynamic[module.path.name]
        if found and verdict == "ready":
            dynamic |= lint(options, work, [module], *DYNAMIC)

    def passes(module):
        return dynamic[module.path.name] == PASSED

    for title, group, holds in (
        ("faulty, found from source", faulty, lambda m: static[m.path.name][0]),
        ("sound, quiet from source", sound, lambda m: not static[m.path.name][0]),
        ("faulty, confirmed by a run", faulty, lambda m: dynamic[m.path.name][1] == "faulty"),
        ("faulty, stopped by a run", faulty, lambda m: not passes(m)),
        ("sound, passed by a run", sound, passes),
    ):
        for module in count(title, group, holds):
            found, verdict = dynamic[module.path.name]
            places = " ".join(f"{f['code']}:{f['line']}" for f in found)
            print(f"    {module.path.name} {module.origin}: {module.fault}; {verdict} {places}")
    cures(options, work, faulty)


def cures(options, work, faulty):
    fixed = work / "fixed"
    fixed.mkdir()
    for module in faulty:
        shutil.copy(module.path, fixed)
    flags = ("--fix", "--unsafe-fixes", *DYNAMIC)
    after = lint(options, fixed, faulty, *flags)
    harmless = {m.path: in_child(unchanged, m.path, fixed / m.path.name) for m in faulty}
    truths = {m.path: in_child(observed, fixed / m.path.name, options.target) for m in faulty}

    def cured(module):
        return harmless[module.path] and truths[module.path] and not truths[module.path][0]

    for title, holds in (
        ("faulty, cured", cured),
        ("faulty, cured or still stopped", lambda m: cured(m) or after[m.path.name] != PASSED),
        ("faulty, unharmed by fixes", lambda m: harmless[m.path]),
    ):
        for module in count(title, faulty, holds):
            print(f"    {module.path.name} {module.origin}: {module.fault}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder generated/")
    parser.add_argument("--target", default="trace", choices=("trace", "export", "onnx"))
    parser.add_argument("--part", type=int, default=0, choices=range(PARTS))
    parser.add_argument("--draw", type=int, default=500, help="modules, one from each repository")
    parser.add_argument("--sound", type=int, default=100, help="the most sound ones to lint")
    parser.add_argument("--keep", type=Path, help="a new folder for the modules")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.keep or Path(scratch, "work")).absolute()
        work.mkdir()
        warm_up(work, options.target)
        measure(options, work)


if __name__ == "__main__":
    main()

"""Run `tslint --fix` on a copy of timm, torchvision, MONAI and kornia, and judge the zoo's models.

Usage: python -m benchmarks.library_fixes [--unsafe-fixes] [--dynamic] [--only MODEL ...]

Needs the environment of zoo/requirements.txt. Exits 1 if a model's eager outputs or `state_dict`
keys change, or if a second run changes a file. The oracle says which traces are cured.
With --dynamic, each faulty model is named in turn, and tslint may change the files that it runs.
"""

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from benchmarks.command import DYNAMIC, configure, run
from benchmarks.score import ZOO_EXAMPLES

ZOO = Path(__file__).parent / "zoo"
LIBRARIES = {"tv": "torchvision", "timm": "timm", "monai": "monai", "kornia": "kornia"}


def chosen_models(options):
    rows = json.loads((ZOO / "truth.json").read_text())
    return [
        row
        for row in rows
        if row["factory"].partition("_")[0] in LIBRARIES
        and (not options.only or row["factory"] in options.only)
        and (not options.dynamic or row["frozen"] or row["pinned"])
    ]


def libraries_of(rows):
    return sorted({LIBRARIES[row["factory"].partition("_")[0]] for row in rows})


def copy_libraries(folder, names):
    for name in names:
        installed = Path(importlib.util.find_spec(name).origin).parent
        shutil.copytree(installed, folder / name, ignore=shutil.ignore_patterns("*.pyc"))
        # Compiled extensions find their own libraries beside the package.
        if (shared := installed.with_name(f"{name}.libs")).exists():
            (folder / shared.name).symlink_to(shared)


def fix(folder, *arguments):
    report = run(folder, "--fix", *arguments, "--target", "trace")
    if report["errors"]:
        sys.exit("\n".join(report["errors"]))
    return [each for each in report["fixes"] if each["applied"]], report


def fix_from_source(folder, flags, rows):
    """Whether a second run changed nothing."""
    arguments = (*flags, "--isolated", *libraries_of(rows))
    applied, report = fix(folder, *arguments)
    files = len({each["path"] for each in applied})
    again = len(fix(folder, *arguments)[0])
    print(f"{len(applied)} fixes in {files} files, {len(report['findings'])} findings left")
    print(f"{again} fixes in a second run", flush=True)
    return not again


def fix_with_runs(folder, flags, rows, files):
    examples = "".join(ZOO_EXAMPLES.format(**row) for row in rows)
    (folder / "zoo.py").write_text((ZOO / "models.py").read_text() + examples)
    ready = 0
    for name in (row["factory"] for row in rows):
        configure(folder, [(f"zoo.py:{name}", f"zoo.py:{name}_examples")])
        # Files that are named are still linted; the rest of a library would be, after each fix.
        others = (part for library in LIBRARIES.values() for part in ("--exclude", library))
        applied, report = fix(folder, *flags, *DYNAMIC, "--probes", "0", *others, *files[name])
        [verdict] = [each["verdict"] for each in report["models"]]
        ready += verdict == "ready"
        print(f"{name:28} {len(applied)} fixes proven, {verdict}", flush=True)
        for each in report["findings"]:
            if each["status"] == "confirmed" and each["severity"] != "note":
                print(f"  left {each['path']}:{each['line']} {each['code']}: {each['message']}")
    print(f"ready by tslint's verdict {ready}/{len(rows)}", flush=True)


def files_run(call):
    """Those of the libraries, each by its path from the folder that holds its package."""
    seen = set()
    sys.setprofile(lambda frame, *_: seen.add(frame.f_code.co_filename))
    try:
        call()
    finally:
        sys.setprofile(None)
    homes = [Path(sys.modules[n].__file__).parent for n in LIBRARIES.values() if n in sys.modules]
    return sorted(
        str(path.relative_to(home.parent))
        for path in map(Path, seen)
        for home in homes
        if path.is_relative_to(home)
    )


def observe(file, rows):
    """In a process of its own, which imports either the installed libraries or the copies."""
    import torch

    from corpus import oracle

    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    models, seen, files = oracle.load(ZOO / "models.py"), {}, {}
    for row in rows:
        name = row["factory"]
        torch.manual_seed(0)
        batches = [
            tuple(
                torch.randint(t["high"], t["shape"]) if "high" in t else torch.randn(t["shape"])
                for t in batch
            )
            for batch in row["inputs"]
        ]
        build = getattr(models, name)
        model = oracle.built(build)
        outputs = [oracle.seeded(lambda m=model, b=b: m(*oracle.copied(b))) for b in batches]
        files[name] = files_run(lambda m=model, b=batches[0]: m(*oracle.copied(b)))
        try:
            frozen, pinned, _ = oracle.observe(build, batches)
        except Exception:  # The oracle's other device cannot run every operator.
            frozen, pinned = "could not be judged", True
        seen[name] = list(model.state_dict()), outputs, bool(frozen), pinned
    origins = [sys.modules[name].__file__ for name in libraries_of(rows)]
    torch.save((origins, seen, files), file)


def observed(file, folder=None):
    import torch

    environment = os.environ | ({"PYTHONPATH": str(folder)} if folder else {})
    again = [sys.executable, "-m", __spec__.name, *sys.argv[1:]]
    subprocess.run([*again, "--observe", file], env=environment, check=True)
    origins, seen, files = torch.load(file, weights_only=False)
    if folder and not all(Path(origin).is_relative_to(folder) for origin in origins):
        sys.exit("the copies were not the ones imported")
    return seen, files


def judge(before, after):
    import torch

    same = cured = faulty = 0
    for name, (keys, outputs, *faults) in before.items():
        new_keys, new_outputs, *new_faults = after[name]
        try:
            torch.testing.assert_close(new_outputs, outputs, rtol=0, atol=0, check_device=False)
            is_same = keys == new_keys
        except AssertionError:
            is_same = False
        same += is_same
        faulty += any(faults)
        cured += any(faults) and not any(new_faults)
        old, new = (
            "+".join(word for word, has in zip(("frozen", "pinned"), each, strict=True) if has)
            for each in (faults, new_faults)
        )
        print(f"{name:28} {'same' if is_same else 'CHANGED'}  {old or 'ready'} -> {new or 'ready'}")
    print(f"same outputs {same}/{len(before)}, cured {cured}/{faulty}")
    return same == len(before)


def main():
    sys.dont_write_bytecode = True
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--unsafe-fixes", action="store_true")
    parser.add_argument("--dynamic", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="MODEL")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the fixed copies")
    parser.add_argument("--observe", help=argparse.SUPPRESS)
    options = parser.parse_args()
    rows = chosen_models(options)
    if not rows:
        parser.error("no such model of these libraries in zoo/truth.json")
    if options.observe:
        return observe(options.observe, rows)
    flags = ["--unsafe-fixes"] * options.unsafe_fixes
    with tempfile.TemporaryDirectory() as work:
        folder = (options.keep or Path(work, "copies")).resolve()
        copy_libraries(folder, libraries_of(rows))
        before, files = observed(Path(work, "before"))
        if options.dynamic:
            fix_with_runs(folder, flags, rows, files)
        is_settled = options.dynamic or fix_from_source(folder, flags, rows)
        return not (judge(before, observed(Path(work, "after"), folder)[0]) and is_settled)


if __name__ == "__main__":
    sys.exit(main())

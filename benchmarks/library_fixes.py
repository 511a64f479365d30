#!/usr/bin/env python3
"""Run `tslint --fix` on a copy of timm, torchvision, MONAI and kornia, and judge the zoo's models.

Usage: library_fixes.py [--unsafe-fixes] [--keep FOLDER]

Needs the environment of zoo/requirements.txt. Exits 1 if a model's eager outputs or `state_dict`
keys change, or if a second run changes a file. The oracle says which traces are cured.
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

ZOO = Path(__file__).parent / "zoo"
LIBRARIES = {"tv": "torchvision", "timm": "timm", "monai": "monai", "kornia": "kornia"}


def copy_libraries(folder):
    for name in LIBRARIES.values():
        installed = Path(importlib.util.find_spec(name).origin).parent
        shutil.copytree(installed, folder / name, ignore=shutil.ignore_patterns("*.pyc"))
        # Compiled extensions find their own libraries beside the package.
        if (shared := installed.with_name(f"{name}.libs")).exists():
            (folder / shared.name).symlink_to(shared)


def fix(folder, flags):
    command = [sys.executable, "-m", "tslint"]
    command += ["--fix", *flags, "--isolated", "--output-format", "json", *LIBRARIES.values()]
    report = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    if report["errors"]:
        sys.exit("\n".join(report["errors"]))
    return [each for each in report["fixes"] if each["applied"]], report["findings"]


def observe(file):
    """In a process of its own, which imports either the installed libraries or the copies."""
    import oracle
    import torch

    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    models, seen = oracle.load(ZOO / "models.py"), {}
    for row in json.loads((ZOO / "truth.json").read_text()):
        name = row["factory"]
        if name.partition("_")[0] not in LIBRARIES:
            continue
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
        try:
            frozen, pinned, _ = oracle.observe(build, batches)
        except Exception:  # The oracle's other device cannot run every operator.
            frozen, pinned = "could not be judged", True
        seen[name] = list(model.state_dict()), outputs, bool(frozen), pinned
    origins = [sys.modules[name].__file__ for name in LIBRARIES.values()]
    torch.save((origins, seen), file)


def observed(file, folder=None):
    import torch

    environment = os.environ | ({"PYTHONPATH": str(folder)} if folder else {})
    subprocess.run([sys.executable, __file__, "--observe", file], env=environment, check=True)
    origins, seen = torch.load(file, weights_only=False)
    if folder and not all(Path(origin).is_relative_to(folder) for origin in origins):
        sys.exit("the copies were not the ones imported")
    return seen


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
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the fixed copies")
    parser.add_argument("--observe", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.observe:
        return observe(options.observe)
    flags = ["--unsafe-fixes"] * options.unsafe_fixes
    with tempfile.TemporaryDirectory() as work:
        folder = (options.keep or Path(work, "copies")).resolve()
        copy_libraries(folder)
        applied, left = fix(folder, flags)
        files = len({each["path"] for each in applied})
        again = len(fix(folder, flags)[0])
        print(f"{len(applied)} fixes in {files} files, {len(left)} findings left")
        print(f"{again} fixes in a second run", flush=True)
        before = observed(Path(work, "before"))
        return not judge(before, observed(Path(work, "after"), folder)) or bool(again)


if __name__ == "__main__":
    sys.exit(main())

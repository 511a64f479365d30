"""Score the `tslint` command on labelled models. README.md describes the modes.

Usage: python -m benchmarks.score MODE FOLDER [--tslint COMMAND] [--need NAME=PERCENT ...]

Prints each miss, then one line of figures. Exits 1 where a figure is below what --need asks.
Labels and file names are removed before tslint sees a case.
"""

import argparse
import ast
import dataclasses
import importlib.util
import json
import shlex
import shutil
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

from benchmarks.command import DYNAMIC, configure, configure_cases, lay_out, run
from corpus import files

LIBRARIES = ("torchvision", "timm", "monai", "kornia")
CLEAN_FILES = {
    f"torchvision/models/{name}.py"
    for name in ("resnet", "mobilenetv3", "shufflenetv2", "vision_transformer", "video/resnet")
}
ZOO_EXAMPLES = """
def {factory}_examples():
    return [
        tuple(
            torch.randint(t["high"], t["shape"]) if "high" in t else torch.randn(t["shape"])
            for t in batch
        )
        for batch in {inputs}
    ]
"""


@dataclasses.dataclass
class Case:
    origin: Path
    name: str
    source: str
    labels: set  # Of fault keys: see `key`.

    def key(self, line, kind):
        """A fault is a statement, and whether it is about the device."""
        nodes = ast.walk(ast.parse(self.source))
        around = [n for n in nodes if isinstance(n, ast.stmt) and n.lineno <= line <= n.end_lineno]
        return max((n.lineno for n in around), default=line), kind == "device"


def laid_out(folder, work):
    if not any(folder.glob("*.py")):
        sys.exit(f"no cases in {folder}")
    cases = []
    for name, path in lay_out(files.find(folder), work).items():
        case = Case(path, name, files.without_labels(path), set())
        case.labels = {case.key(line, kind) for line, kind in files.labels(path)}
        cases.append(case)
    return cases


def reported(report, case, statuses):
    return {
        case.key(f["line"], f["kind"])
        for f in report["findings"]
        if Path(f["path"]).name == case.name and f["status"] in statuses and f["severity"] != "note"
    }


def by_line(cases, report, statuses, say):
    hits = strays = quiet = 0
    for case in cases:
        found = reported(report, case, statuses)
        hits += len(found & case.labels)
        strays += len(found - case.labels)
        quiet += not case.labels and not found
        for word, keys in (("missed", case.labels - found), ("stray ", found - case.labels)):
            for line, device in sorted(keys):
                say(f"{word} {case.origin.name}:{line}{' (device)' if device else ''}")
    return {
        "recall": (hits, sum(len(case.labels) for case in cases)),
        "precision": (hits, hits + strays),
        "quiet": (quiet, sum(not case.labels for case in cases)),
    }


def caught(cases, report, say):
    faulty = [case for case in cases if case.labels]
    missed = [case for case in faulty if not reported(report, case, {"confirmed"})]
    for case in missed:
        say(f"nothing confirmed in {case.origin.name}")
    clean = [case for case in cases if not case.labels]
    accused = [case for case in clean if reported(report, case, {"confirmed"})]
    for case in accused:
        say(f"a fault confirmed in {case.origin.name}")
    return {
        "caught": (len(faulty) - len(missed), len(faulty)),
        "quiet": (len(clean) - len(accused), len(clean)),
    }


def static(tslint, folder, work, say):
    cases = laid_out(folder, work)
    return by_line(cases, tslint("."), {"suspected"}, say)


def dynamic(tslint, folder, work, say):
    cases = laid_out(folder, work)
    configure_cases(work, [case.name for case in cases])
    report = tslint(*DYNAMIC, "--probes", "0", ".")
    return caught(cases, report, say) | by_line(cases, report, {"confirmed"}, say)


def blind(tslint, folder, work, say):
    cases = laid_out(folder, work)
    for case in cases:
        (work / case.name).write_text(case.source + "\n\ndef first():\n    return inputs()[:1]\n")
    configure_cases(work, [case.name for case in cases], "first")
    return caught(cases, tslint(*DYNAMIC, "."), say)


def discover(tslint, folder, work, say):
    cases = laid_out(folder, work)
    for case in cases:
        lines = case.source.splitlines()
        for node in ast.parse(case.source).body:
            if isinstance(node, ast.FunctionDef) and node.name in ("build", "inputs"):
                lines[node.lineno - 1 : node.end_lineno] = [""] * (
                    node.end_lineno - node.lineno + 1
                )
        (work / case.name).write_text("\n".join(lines) + "\n")
    return caught(cases, tslint(*DYNAMIC, "."), say)


def fix(tslint, folder, work, say, flags=("--fix",)):
    import torch

    from corpus import oracle

    def eager(module):
        model = oracle.built(module.build)
        batches = oracle.seeded(module.inputs)
        outputs = [tensors(oracle.seeded(lambda b=b: model(*b))) for b in batches]
        return list(model.state_dict()), (outputs, gradients(module))

    def gradients(module):
        model = oracle.seeded(module.build)
        batch = oracle.seeded(module.inputs)[-1]
        try:
            with torch.enable_grad():
                outputs = tensors(oracle.seeded(lambda: model(*batch)))
                sum(output.float().square().sum() for output in outputs).backward()
        except Exception:
            return []  # Some cases cannot train, before the fix as after it.
        return [p.grad for p in model.parameters() if p.grad is not None]

    def tensors(output):
        if dataclasses.is_dataclass(output):
            output = vars(output)
        return [leaf for leaf in oracle.tree_leaves(output) if torch.is_tensor(leaf)]

    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    cases = laid_out(folder, work)
    tslint(*flags, ".")
    cured = harmed = 0
    for case in cases:
        if (work / case.name).read_text() == case.source:
            continue
        keys, outputs = eager(oracle.load(case.origin))
        try:
            fixed = oracle.load(work / case.name)
            new_keys, new_outputs = eager(fixed)
            fault, pinned, _ = oracle.observe(fixed.build, oracle.seeded(fixed.inputs))
            still_faulty = bool(fault or pinned)
            harmless = keys == new_keys and oracle.same(outputs, new_outputs)
            harmless &= bool(case.labels) or not still_faulty
        except Exception:
            harmless = False
        if not harmless:
            harmed += 1
            say(f"HARMED {case.origin.name}")
        elif case.labels and still_faulty:
            say(f"changed, still faulty: {case.origin.name}")
        elif case.labels:
            cured += 1
    faulty = sum(bool(case.labels) for case in cases)
    return {"cured": (cured, faulty), "unharmed": (len(cases) - harmed, len(cases))}


def unsafe_fix(tslint, folder, work, say):
    return fix(tslint, folder, work, say, ("--fix", "--unsafe-fixes"))


def zoo(tslint, folder, work, say):
    truth = json.loads((folder / "truth.json").read_text())
    examples = "".join(ZOO_EXAMPLES.format(**row) for row in truth)
    (work / "zoo.py").write_text((folder / "models.py").read_text() + examples)
    configure(work, [(f"zoo.py:{r['factory']}", f"zoo.py:{r['factory']}_examples") for r in truth])
    report = tslint(*DYNAMIC, "--probes", "0", ".")
    checked = {m["name"] for m in report["models"] if m["verdict"] != "unchecked"}
    right = blamed = faults = 0
    for row in truth:
        name = f"zoo.py:{row['factory']}"
        found = [
            f for f in report["findings"] if f["status"] == "confirmed" and name in f["models"]
        ]
        found = [f for f in found if f["severity"] != "note"]
        agrees = name in checked
        for device, wanted in ((False, row["frozen"]), (True, row["pinned"])):
            mine = [f for f in found if (f["kind"] == "device") == device]
            agrees &= wanted is None or wanted == bool(mine)
            causes = [c for c in row["causes"] if (c["kind"] == "device") == device]
            if wanted and causes:
                hit = any(
                    f["path"].endswith(c["file"]) and abs(f["line"] - c["line"]) <= 2
                    for f in mine
                    for c in causes
                )
                faults += 1
                blamed += hit
                if not hit:
                    say(f"no {'device' if device else 'frozen'} cause named in {row['factory']}")
        right += agrees
        if not agrees:
            say(f"wrong verdict on {row['factory']}")
    return {"verdicts": (right, len(truth)), "blamed": (blamed, faults)}


def library(tslint, folder, work, say):
    truth = json.loads((folder / "truth.json").read_text())
    flagged = set()
    for name in LIBRARIES:
        installed = Path(importlib.util.find_spec(name).origin).parent
        shutil.copytree(installed, work / name, ignore=shutil.ignore_patterns("*.so", "*.pyc"))
        report = tslint("--target", "trace", name)
        found = [f for f in report["findings"] if f["severity"] != "note"]
        flagged |= {(f["path"], f["line"]) for f in found}
        say(f"{name}: {len(found)} findings")
    truth = [row for row in truth if row["factory"] != "monai_sliding_window"]  # Not in a forward.
    causes = {(c["file"], c["line"]) for row in truth for c in row["causes"]}
    causes = {(file, line) for file, line in causes if file.startswith(LIBRARIES)}
    missed = {(f, n) for f, n in causes if not any((f, n + d) in flagged for d in range(-2, 3))}
    noisy = {(file, line) for file, line in flagged if file in CLEAN_FILES}
    for word, places in (("missed", missed), ("stray ", noisy)):
        for file, line in sorted(places):
            say(f"{word} {file}:{line}")
    return {
        "causes": (len(causes) - len(missed), len(causes)),
        "quiet": (len(CLEAN_FILES - {file for file, _ in noisy}), len(CLEAN_FILES)),
    }


MODES = {
    f.__name__.replace("_", "-"): f
    for f in (static, dynamic, blind, discover, fix, unsafe_fix, zoo, library)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tslint", default="tslint", help="on PATH, or an absolute path")
    parser.add_argument("--need", nargs="*", default=[], metavar="NAME=PERCENT")
    parser.add_argument("--quiet", action="store_true", help="print the figures only")
    options = parser.parse_args()
    say = (lambda _: None) if options.quiet else print
    with tempfile.TemporaryDirectory() as work:
        tslint = partial(run, work, tslint=shlex.split(options.tslint))
        figures = MODES[options.mode](tslint, options.folder, Path(work), say)
    percent = {name: 100 * part / whole if whole else 0 for name, (part, whole) in figures.items()}
    print(", ".join(f"{name} {a}/{b} ({percent[name]:.0f}%)" for name, (a, b) in figures.items()))
    needs = (need.split("=") for need in options.need)
    return any(percent[name] < float(floor) for name, floor in needs)


if __name__ == "__main__":
    sys.exit(main())

"""Score `--save` on public modules that a plain ONNX export gets wrong.

It runs those modules' code. README.md says where to get them, and defines the figures.
"""

import argparse
import json
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import first_run, public_modules
from benchmarks.command import configure_cases, run
from corpus import export_truth

ALONE, WITH_EXAMPLES = "found from source, with no settings", "found from source"


def draw(options, work):
    """Draws until enough modules are faulty, or none is left. A later run goes on from there."""
    record = work / "drawn.json"
    drawn = json.loads(record.read_text()) if record.exists() else {}
    cases = public_modules.cases(options.folder, options.part, first_run.PARTS, is_largest=True)
    for repository, name, source in (each for each in cases if each[0] not in drawn):
        if sum(bool(each["fault"]) for each in drawn.values()) >= options.faulty:
            break
        path = work / f"model_{len(drawn):03}.py"
        path.write_text(source)
        truth = first_run.in_child(first_run.observed, path, "onnx")
        fault = truth and truth[0]
        drawn[repository] = {"class": name, "file": path.name, "ran": bool(truth), "fault": fault}
        if not fault:
            path.unlink()
        record.write_text(json.dumps(drawn, indent=1))
    faulty = [work / each["file"] for each in drawn.values() if each["fault"]]
    print(f"{len(faulty)} of {sum(each['ran'] for each in drawn.values())} modules are faulty")
    return faulty[: options.faulty]


def judged(path, file):
    """What plain ONNX Runtime makes of the file, against the unchanged module."""
    case = first_run.with_valid_inputs(path)
    return export_truth.judge(case, "onnx", lambda *_: export_truth.in_onnx_runtime(file))


def is_flagged(folder, path):
    static = run(folder, "--target", "onnx", path.name)
    return any(each["severity"] != "note" for each in static["findings"])


def linted(options, path):
    """How the source shows a fault, the report of `--save`, and its seconds."""
    folder = path.with_suffix("")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    shutil.copy(path, folder)
    found = [ALONE] * is_flagged(folder, path)
    configure_cases(folder, [path.name], "first")
    found += [WITH_EXAMPLES] * is_flagged(folder, path)
    start = time.monotonic()
    flags = ("--target", "onnx", "--dynamic", "--save", "dist", "--timeout", options.timeout)
    report = run(folder, *flags, path.name)
    (folder / "report.json").write_text(json.dumps(report, indent=1))
    return found, report, time.monotonic() - start


def measure(options, paths):
    counts = Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(partial(linted, options), paths)
        for path, (found, report, seconds) in zip(paths, results, strict=True):
            (model,) = report["models"]
            outcome = f"not shipped: {model['verdict']}"
            if model["artifact"]:
                truth = first_run.in_child(judged, path, path.with_suffix("") / model["artifact"])
                outcome = "not judged"
                if truth:
                    outcome = "right file" if truth[0] == "ready" else f"wrong file: {truth[1]}"
            counts.update([outcome.partition(":")[0], *found])
            print(f"{path.name} {seconds:4.0f} s {'source' * bool(found):6} {outcome}", flush=True)
    for title in ("right file", "wrong file", "not judged", WITH_EXAMPLES, ALONE):
        print(f"{title}: {counts[title]}/{len(paths)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder generated/")
    parser.add_argument(
        "work", type=Path, help="a folder for the modules, which a later run reuses"
    )
    parser.add_argument("--part", type=int, default=0, choices=range(first_run.PARTS))
    parser.add_argument("--faulty", type=int, default=40, help="the faulty modules to draw")
    parser.add_argument("--only", nargs="*", help="ship only these files; with none, only draw")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--timeout", default="300", help="tslint's --timeout")
    options = parser.parse_args()
    work = options.work.absolute()
    work.mkdir(exist_ok=True)
    first_run.warm_up(work, "onnx")
    paths = draw(options, work)
    measure(options, [each for each in paths if options.only is None or each.name in options.only])


if __name__ == "__main__":
    main()

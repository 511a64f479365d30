"""Plants faults in sound models and files, and counts those that tslint passes.

python -m benchmarks.mutation --seed 1
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from benchmarks.command import run
from benchmarks.mutation.cases import TARGETS, make

SOUND_PASSED = 0.98


def outcomes(folder, cases, jobs):
    """For each case, `passed` if it alone would exit 0, and else its verdict and the reason."""
    for target in TARGETS:
        if not (own := {f"{case.name}.py": case for case in cases if case.target == target}):
            continue
        (folder / "tslint.toml").write_text("\n".join(case.entry for case in own.values()))
        report = run(folder, "--dynamic", "--target", target, f"--jobs={jobs}", *own)
        for error in report["errors"]:
            print(error, file=sys.stderr)
        for model in report["models"]:
            case = own[model["name"].partition(":")[0]]
            open_findings = [
                f"{each['code']} {each['message']}"
                for each in report["findings"]
                if Path(each["path"]).stem == case.name and each["severity"] != "note"
            ]
            verdict = model["verdict"]
            if verdict == "ready":
                verdict = "suspected" if open_findings else "passed"
            yield case, verdict, model["reason"] or next(iter(open_findings), "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--sound", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, help="a folder to leave the cases in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(exist_ok=True)
        numbers = [*range(options.faults), *range(options.sound)]
        are_sound = [False] * options.faults + [True] * options.sound
        with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
            made = pool.map(partial(make, folder, options.seed), numbers, are_sound)
            cases = list(filter(None, made))
        found = list(outcomes(folder, cases, options.jobs))
    for case, verdict, reason in found:
        if verdict != ("passed" if case.kind == "sound" else "faulty"):
            print(f"{case.name} {case.kind} {case.target}: {verdict} {reason}")
    faults = Counter(verdict for case, verdict, _ in found if case.kind != "sound")
    sound = Counter(verdict for case, verdict, _ in found if case.kind == "sound")
    print(f"planted faults: {faults.total()}, passed {faults['passed']}; {dict(faults)}")
    print(f"sound controls: {sound.total()}, passed {sound['passed']}; {dict(sound)}")
    is_whole = len(found) == len(cases)
    return int(not is_whole or faults["passed"] or sound["passed"] < SOUND_PASSED * sound.total())


if __name__ == "__main__":
    sys.exit(main())

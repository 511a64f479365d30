"""Run the `gpu` tests and the cases on a GPU, and list where the simulation differs.

It uses this Python's torch and the source beside it, and needs no network. Wheels in build/wheels
are installed for this run alone. Exits 1 on a failed test or a difference, and 2 if it cannot run.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.command import configure_cases
from corpus import files
from tests import stand_in_gpu

ROOT = Path(__file__).resolve().parent.parent
SECONDS = 450
LOOK = """
import sys, libcst, networkx, pathspec, pytest, rich, tomli, torch
print(f"Python {sys.version.split()[0]}, torch {torch.__version__}")
sys.exit(0 if torch.cuda.is_available() else "torch finds no CUDA device here; try --stand-in")
"""


def python(arguments, folder, env, deadline):
    """Its exit code and what it printed. At the deadline it is asked to end, and cleans up."""
    command = [sys.executable, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=env, **pipes) as process:
        try:
            out, err = process.communicate(timeout=max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            process.terminate()
            out, err = process.communicate()[0], "it ran out of time; raise --seconds"
    return process.returncode, out, err


def environment(work, base):
    if wheels := sorted((ROOT / "build/wheels").glob("*.whl")):
        install = ["-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-compile"]
        subprocess.run([sys.executable, *install, "--target", work / "site", *wheels])
    paths = (ROOT / "src", work / "site", base.get("PYTHONPATH"))
    return base | {"PYTHONPATH": os.pathsep.join(str(path) for path in paths if path)}


def gpu_tests():
    """By file, as the other tests need packages that such a machine may lack."""
    tests = sorted((ROOT / "tests").rglob("test_*.py"))
    marked = [str(file) for file in tests if "@pytest.mark.gpu" in file.read_text()]
    return ["-m", "pytest", "-m", "gpu", "--quiet", "--tb=short", "-p", "no:cacheprovider", *marked]


def project(folder, cases):
    folder.mkdir()
    for case in cases:
        (folder / case.name).write_bytes(case.read_bytes())
    configure_cases(folder, [case.name for case in cases])
    return folder


def results(report):
    """For each case and target: the verdict with the confirmed errors, and the model's entry."""
    found = {}
    for model in report["models"]:
        errors = {
            f"{finding['code']} at line {finding['line']}"
            for finding in report["findings"]
            for proof in finding["evidence"]
            if (proof["model"], proof["target"]) == (model["name"], model["target"])
            and (finding["status"], finding["severity"]) == ("confirmed", "error")
        }
        found[model["name"], model["target"]] = (
            ", ".join([model["verdict"], *sorted(errors)]),
            model,
        )
    return found


def differences(real, simulated):
    """Prints them, and returns their number."""
    real, simulated = results(real), results(simulated)
    keys, differ, fell_back = sorted(real.keys() | simulated.keys()), 0, 0
    for key in keys:
        (got, model), (wanted, _) = (side.get(key, ("not run", {})) for side in (real, simulated))
        name = "{} ({})".format(*key)
        if got != wanted:
            differ += 1
            reason = f" ({model['reason']})" if model.get("reason") else ""
            print(f"differs   {name}\n  real:      {got}{reason}\n  simulated: {wanted}")
        if model.get("simulated"):
            fell_back += 1
            why = [remark for remark in model["remarks"] if "on the real one" in remark]
            print(f"fell back {name}: {'; '.join(why)}")
    print(f"{len(keys)} results: {differ} differ, {fell_back} fell back to the simulation")
    return differ


def measure(options, work):
    try:
        base = stand_in_gpu.environment() if options.stand_in else dict(os.environ)
    except stand_in_gpu.Unavailable as reason:
        print(f"cannot run: {reason}", file=sys.stderr)
        return 2
    deadline, env = time.monotonic() + options.seconds, environment(work, base)
    code, out, err = python(["-c", LOOK], work, env, deadline)
    print(out + "on the stand-in, which is no real GPU\n" * options.stand_in, end="")
    if code:
        advice = "; install it, or see `make gpu-wheels`" if "No module named" in err else ""
        print(f"cannot run: {err.strip().splitlines()[-1]}{advice}", file=sys.stderr)
        return 2
    flags = ["--dynamic", "--device=cuda", f"--target={options.target}", f"--jobs={options.jobs}"]
    command = ["-m", "tslint", *flags, "--output-format=json", "."]
    runs = {
        "real": (command, project(work / "real", options.cases), env),
        "simulated": (
            command,
            project(work / "simulated", options.cases),
            env | {"CUDA_VISIBLE_DEVICES": ""},
        ),
    }
    with ThreadPoolExecutor(1 if options.jobs == 1 else None) as threads:
        tests = options.tests and threads.submit(python, gpu_tests(), ROOT, env, deadline)
        started = {name: threads.submit(python, *run, deadline) for name, run in runs.items()}
    failed, reports = False, []
    if tests:
        code, out, err = tests.result()
        print(out + err)
        failed = code != 0
    for name, run in started.items():
        _, out, err = run.result()
        if not out:
            print(f"the {name} run gave no report: {err.strip()[-2000:]}", file=sys.stderr)
            return 2
        reports.append(json.loads(out))
        for error in reports[-1]["errors"]:
            failed = True
            print(f"error in the {name} run: {error}")
    return int(differences(*reports) > 0 or failed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path, default=files.find(files.CASES))
    parser.add_argument("--target", default="trace", help="as for tslint")
    parser.add_argument("--jobs", type=int, default=min(8, max(1, (os.cpu_count() or 1) // 2)))
    parser.add_argument("--no-tests", dest="tests", action="store_false", help="only the cases")
    parser.add_argument("--stand-in", action="store_true", help="use the tests' stand-in GPU")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="the limit for all of it")
    with tempfile.TemporaryDirectory() as work:
        return measure(parser.parse_args(), Path(work))


if __name__ == "__main__":
    sys.exit(main())

"""Puts each call of calls.txt through exporters and runtimes, and writes tslint's tables.

Results go to a journal as they come, so a stopped run goes on where it was, and a new call is
measured alone. Run it with another Python and --failing to add that Python's release of torch.
"""

import argparse
import gc
import json
import logging
import multiprocessing
import os
import re
import signal
import sys
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from importlib.metadata import version
from pathlib import Path

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", OMP_NUM_THREADS="1")

import torch
from calls import OF_TENSORS, Batch, Call, places, read_calls
from routes import ROUTES, Route, Run, repeated

from tslint.core.targets import TARGETS

ROOT = Path(__file__).parents[2]
TABLES = ROOT / "src/tslint/catalogue/operators/measured"
JOURNALS = ROOT / "build/operators"
RELEASE = ".".join(torch.__version__.split(".")[:2])
OK = "ok"
_LONGEST_ATTEMPT = 900
_NO_KERNEL = re.compile(r"NOT_IMPLEMENTED|Type Error")
"""These are about one node, so the part of a batch fails as the call alone would."""

Result = tuple[str, str]
"""The outcome, and what was raised."""


@cache
def runs_in_eager_mode(call: Call) -> bool:
    try:
        batch = Batch([call])
        batch(*batch.inputs())
    except (RuntimeError, TypeError):
        return False
    return True


def _eager_results(batch: Batch, seed: int) -> tuple[torch.Tensor, ...]:
    torch.manual_seed(seed)
    return repeated(lambda: batch(*batch.inputs()))


def attempt(name: str, calls: list[Call]) -> dict[Call, Result]:
    """The results that one export settles. For a single call, that is always its own."""
    route, batch, eager = ROUTES[name], Batch(calls), Batch(calls)
    wanted, again = _eager_results(eager, 0), _eager_results(Batch(calls), 1)
    batch.counts = eager.counts
    try:
        run = route.convert(batch, batch.inputs())
    except Exception as error:
        return {calls[0]: ("refused", _cause(error))} if len(calls) == 1 else {}
    results, first = {}, 0
    for call, count in zip(calls, batch.counts, strict=True):
        outputs, first = range(first, first + count), first + count
        outcome, cause = _judged(call, run, outputs, wanted, again)
        if outcome == OK or len(calls) == 1 or (route.isolates and _NO_KERNEL.search(cause)):
            results[call] = outcome, cause
    return results


def _attempt_in_time(name: str, calls: list[Call]) -> dict[Call, Result]:
    signal.alarm(_LONGEST_ATTEMPT)
    return attempt(name, calls)


def _judged(call: Call, run: Run, outputs: range, wanted: tuple, again: tuple) -> Result:
    try:
        got = [torch.as_tensor(each).double() for each in run(outputs)]
    except Exception as error:
        return "fails", _cause(error)
    tolerance = 5e-2 if "16" in call.dtype or call.operator == "autocast" else 1e-3
    for index, theirs in zip(outputs, got, strict=True):
        ours = wanted[index].double()
        is_random = not torch.allclose(ours, again[index].double(), equal_nan=True)
        if ours.shape != theirs.shape:
            return "wrong", f"shape {tuple(theirs.shape)} for {tuple(ours.shape)}"
        if not is_random and not torch.allclose(theirs, ours, tolerance, tolerance, equal_nan=True):
            return "wrong", f"off by {(theirs - ours).abs().max():.2g}"
    return OK, ""


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text if len(text) < 480 else f'{text[:240]} {text[-240:]}'}"


def measured(name: str, batches: list[list[Call]]) -> Iterator[tuple[Call, Result]]:
    """A batch that fails is split. A forked worker takes the crashes, and is replaced after one."""
    pending = batches[::-1]
    while pending:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _silence) as worker:
            is_alive = True
            while pending and is_alive:
                calls = pending.pop()
                try:
                    results = worker.submit(_attempt_in_time, name, calls).result()
                except BrokenExecutor:
                    is_alive = False
                    results = {calls[0]: ("fails", "a crash")} if len(calls) == 1 else {}
                yield from results.items()
                left = [call for call in calls if call not in results]
                pending += _chunks(left, 1 if results else max(len(left) // 4, 1))[::-1]


def _silence() -> None:
    """The exporters print whole graphs, some from C++."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nowhere, stream.fileno())


def _chunks(calls: list[Call], size: int) -> list[list[Call]]:
    return [calls[start : start + size] for start in range(0, len(calls), size)]


def measure(name: str, calls: list[Call], suspects: set[str]) -> dict[str, Result]:
    """Suspects go alone, as each would spoil a batch."""
    route = ROUTES[name]
    journal = JOURNALS / f"{name}-{'-'.join(_versions(route).values())}.jsonl"
    lines = journal.read_text(encoding="utf-8").splitlines() if journal.exists() else []
    results = {key: (outcome, cause) for key, outcome, cause in map(json.loads, lines)}
    todo = [call for call in calls if call.key not in results and runs_in_eager_mode(call)]
    if todo:
        # The workers start with this warmth. A broken route must not be taken for failing calls.
        [(outcome, cause)] = attempt(name, [Call("neg", "", "-x", "float32")]).values()
        if outcome != OK:
            sys.exit(f"{name} does not work here, so nothing was measured: {cause}")
        gc.freeze()
    batches = _chunks([call for call in todo if call.key not in suspects], route.batch)
    batches += _chunks([call for call in todo if call.key in suspects], 1)
    with journal.open("a", encoding="utf-8") as file:
        for call, result in measured(name, batches):
            results[call.key] = result
            print(json.dumps([call.key, *result]), file=file, flush=True)
    return {call.key: results[call.key] for call in calls if call.key in results}


def _versions(route: Route) -> dict[str, str]:
    packages = {package: version(package) for package in route.packages}
    return {"torch": torch.__version__.partition("+")[0], **packages}


def outcomes_in(table: dict) -> dict[str, dict[str, str]]:
    """Each call's outcome by release."""
    return {
        Call(operator, "", row["call"], dtype).key: row["outcomes"]
        for operator, entry in table["operators"].items()
        for row in entry["rows"]
        # An argument called `dtype` takes the place of the tensors' among the facts.
        for dtype in ["float32" if "dtype" in entry["parameters"] else row["facts"]["dtype"]]
    }


def write_table(path: Path, versions: dict, calls: list[Call], outcomes: dict[str, dict]) -> None:
    """Only operators that fail somewhere are kept, with all their rows, one to a line."""
    rows = defaultdict(list)
    for call in calls:
        if found := outcomes.get(call.key):
            row = {"call": call.code, "facts": call.facts(), "outcomes": found}
            rows[call.operator, call.parameters].append(row)
    entries = []
    for (operator, parameters), own in sorted(rows.items()):
        if any(outcome != OK for row in own for outcome in row["outcomes"].values()):
            deciding = {
                key: value
                for key, value in places(parameters).items()
                if key not in (*OF_TENSORS, "large")
            }
            listed = ",\n  ".join(map(json.dumps, own))
            head = f'{json.dumps(operator)}: {{"parameters": {json.dumps(deciding)}'
            entries.append(f'{head}, "rows": [\n  {listed}]}}')
    body = ",\n".join(entries)
    text = f'{{"releases": {json.dumps(versions)},\n"operators": {{\n{body}\n}}}}\n'
    path.write_text(text, encoding="utf-8")


def read_table(name: str) -> dict:
    path = TABLES / f"{name}.json"
    if not path.exists():
        return {"releases": {}, "operators": {}}
    return json.loads(path.read_text(encoding="utf-8"))


def calls_that(name: str, *outcomes: str) -> set[str]:
    found = outcomes_in(read_table(name))
    return {key for key in found if not set(outcomes).isdisjoint(found[key].values())}


def calls_for(name: str) -> list[Call]:
    route = ROUTES[name]
    calls = [call for call in dict.fromkeys(read_calls()) if call.dtype not in route.skips]
    if name in TARGETS and (capture := TARGETS[name].capture) != name:
        never_captured = calls_that(capture, "refused", "fails")
        calls = [call for call in calls if call.key not in never_captured]
    if route.is_slow:
        silent = set().union(*(calls_that(other, "wrong") for other in ROUTES))
        calls = [call for call in calls if call.key in silent]
    return calls


def update(name: str, *, only_failing: bool) -> str:
    route, table, calls = ROUTES[name], read_table(name), calls_for(name)
    outcomes, failing = outcomes_in(table), calls_that(name, "refused", "fails", "wrong")
    chosen = [call for call in calls if call.key in failing or not only_failing]
    suspects = calls_that(name, "refused") if route.isolates else failing
    if not table["releases"] and not route.is_slow:
        suspects = calls_that("onnx", "refused")
    results = measure(name, chosen, suspects)
    for key, (outcome, _) in results.items():
        outcomes.setdefault(key, {})[RELEASE] = outcome
    operators = len({call.operator for call in chosen if call.key in results})
    table["releases"][RELEASE] = {**_versions(route), "operators": operators, "calls": len(results)}
    write_table(TABLES / f"{name}.json", table["releases"], calls, outcomes)
    return f"{name}: {operators} operators, {dict(Counter(o for o, _ in results.values()))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes", nargs="*", help=f"of {', '.join(ROUTES)}; all if none is named")
    parser.add_argument("--failing", action="store_true", help="only the calls known to fail")
    arguments = parser.parse_args()
    if unknown := set(arguments.routes) - set(ROUTES):
        parser.error(f"there is no route {min(unknown)}; choose from {', '.join(ROUTES)}")
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    JOURNALS.mkdir(parents=True, exist_ok=True)
    for name in arguments.routes or ROUTES:
        print(update(name, only_failing=arguments.failing), flush=True)
        used = time.process_time() + os.times().children_user + os.times().children_system
        print(f"{used:.0f} s of CPU so far", file=sys.stderr, flush=True)
    gc.unfreeze()  # Or Triton reports its objects as leaked.


if __name__ == "__main__":
    main()

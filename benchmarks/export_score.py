"""Hold tslint's verdicts for script, export and ONNX to those of corpus/export_truth.py.

Usage: python -m benchmarks.export_score CASE_OR_FOLDER... --truth truth.json [--target ...]

Prints each miss, then these figures for each target:

  agreement  cases with the same verdict, given the case's inputs and `--probes 0`
  lines      faulty cases with a confirmed finding in their file, other than at the entry point
  precision  static findings that lie in a faulty case
  recall     faulty cases with a static finding

Labels and file names are removed before tslint sees a case.
"""

import argparse
import ast
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.command import DYNAMIC, configure_cases, lay_out, run
from corpus import files


def findings(report, name, status):
    return [
        finding
        for finding in report["findings"]
        if (finding["path"], finding["status"]) == (name, status) and finding["severity"] != "note"
    ]


def says_nothing(work, finding):
    """Whether the finding sits on a `def forward`, where tslint puts what it cannot place."""
    tree = ast.parse((work / finding["path"]).read_text())
    return any(
        isinstance(node, ast.FunctionDef)
        and (node.name, node.lineno) == ("forward", finding["line"])
        for node in ast.walk(tree)
    )


def dynamic(work, names, truth, target, options):
    flags = DYNAMIC if target == "script" else ["--dynamic"]  # The others are made on the CPU.
    report = run(work, *flags, "--probes", "0", "--target", target, "--jobs", options.jobs, ".")
    models = {model["name"]: model for model in report["models"]}
    agreed, placed = [], []
    for name, case in names.items():
        want, got = truth[case][target], models[f"{name}:build"]
        confirmed = findings(report, name, "confirmed")
        agreed.append(want["verdict"] == got["verdict"])
        if not agreed[-1]:
            why = got["reason"] or "; ".join(finding["message"] for finding in confirmed)
            print(f"{target} {case}: {got['verdict']} ({why}), but {want['reason']}")
        if want["verdict"] == "faulty":
            placed.append(any(not says_nothing(work, finding) for finding in confirmed))
            if agreed[-1] and not placed[-1]:
                print(f"{target} {case}: no line")
        for finding in confirmed if options.verbose else ():
            print(f"  {case}:{finding['line']} {finding['code']} {finding['message']}")
    return {"agreement": agreed, "lines": placed}


def static(work, names, truth, target, options):
    report = run(work, "--isolated", "--target", target, "--jobs", options.jobs, ".")
    right, found = [], []
    for name, case in names.items():
        faulty = truth[case][target]["verdict"] == "faulty"
        suspected = findings(report, name, "suspected")
        right += [faulty] * len(suspected)
        found += [bool(suspected)] if faulty else []
        for finding in () if faulty else suspected:
            print(f"{target} {case}:{finding['line']}: stray {finding['code']}")
    return {"precision": right, "recall": found}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--truth", required=True, type=Path)
    parser.add_argument("--target", default="script,export,onnx")
    parser.add_argument("--only", choices=["static", "dynamic"])
    parser.add_argument("--jobs", default="1")
    parser.add_argument("--verbose", action="store_true", help="list the confirmed findings")
    options = parser.parse_args()
    truth = json.loads(options.truth.read_text())
    paths = files.find(*options.cases)
    if missing := [path.name for path in paths if path.name not in truth]:
        sys.exit(f"{options.truth} has no verdict for {missing[0]}: run corpus.export_truth on it")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        names = {name: path.name for name, path in lay_out(paths, work).items()}
        configure_cases(work, names)
        for target in options.target.split(","):
            figures = {}
            for score in (dynamic, static):
                if options.only in (None, score.__name__):
                    figures |= score(work, names, truth, target, options)
            shares = (
                f"{name} {sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.0%})"
                for name, hits in figures.items()
                if hits
            )
            print(f"{target}: {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main()

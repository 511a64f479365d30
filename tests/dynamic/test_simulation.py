"""The simulated GPU against the stand-in, and both against what plain torch does there."""

import json
import os
import re
import subprocess
import sys

import device_idioms
import pytest
import torch
from device_idioms import Idiom

from benchmarks import gpu
from corpus import files

pytestmark = pytest.mark.skipif(torch.__version__ < "2.13", reason="the tables are of torch 2.13")
IDIOMS = device_idioms.idioms()
DOCUMENTED = device_idioms.documented()


def rows(folder, kind, bodies, env):
    command = [sys.executable, device_idioms.__file__, kind, *bodies]
    done = subprocess.run(command, cwd=folder.path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads((folder.path / "rows.json").read_text())


def without_gpu():
    return os.environ | {"CUDA_VISIBLE_DEVICES": ""}


def findings(outcome):
    found = ",".join(sorted({fault["finding"] for fault in outcome["faults"]}))
    return found or ("-" if outcome["verdict"] == "ready" else outcome["verdict"])


def agrees(idiom, outcome):
    """Whether tslint says what the row does, and where eager mode raises if it does."""
    _, _, line = idiom.outcome.partition("@")
    raising = {n for fault in outcome["faults"] if fault["raises"] for n in fault["lines"]}
    return findings(outcome) == idiom.finding and (int(line) in raising if line else not raising)


def static_findings(folder, bodies, *flags):
    found = {body: set() for body in bodies}
    for finding in folder.json("--select", "TSL4", *flags)["findings"]:
        idiom = Idiom(bodies[int(re.search(r"\d+", finding["path"])[0])])
        found[idiom.body].add(f"{finding['code']}@{idiom.statement(finding['line'])}")
    return found


def test_the_table_is_wide_and_reports_exactly_what_is_harmed():
    assert len(IDIOMS) > 300
    assert all((idiom.outcome == "free") == (idiom.finding == "-") for idiom in IDIOMS)


def test_the_simulation_finds_what_the_table_says(folder):
    bodies = [idiom.body for idiom in IDIOMS]
    device_idioms.write(folder.path, bodies)
    results = zip(IDIOMS, rows(folder, "trace", bodies, without_gpu()), strict=True)
    assert {i.body: row["tslint"] for i, row in results if not agrees(i, row["tslint"])} == {}


def test_the_stand_in_does_what_the_table_says(folder, stand_in_env):
    played = [idiom for idiom in IDIOMS if not idiom.stand_in_differs]
    bodies = [idiom.body for idiom in played]
    device_idioms.write(folder.path, bodies)
    results = list(zip(played, rows(folder, "trace", bodies, stand_in_env), strict=True))
    assert {i.body: row["torch"] for i, row in results if row["torch"] != i.outcome} == {}
    assert {i.body: row["tslint"] for i, row in results if not agrees(i, row["tslint"])} == {}


def test_a_python_index_is_found_in_the_source_and_fixed(folder, stand_in_env):
    bodies = [idiom.body for idiom in IDIOMS]
    device_idioms.write(folder.path, bodies)
    found = static_findings(folder, bodies)
    spoken = {body for body in bodies if any("TSL406" in each for each in found[body])}
    harmed = {idiom.body for idiom in IDIOMS if "TSL406" in idiom.finding}
    assert spoken <= harmed
    assert harmed - spoken == {"return x[True]", "return x[[[0, 1], [2, 3]]]"}

    for path in folder.path.glob("idiom_*.py"):
        path.unlink()
    device_idioms.write(folder.path, bodies := sorted(spoken))
    folder.run("--select", "TSL406", "--fix")
    cured = [n for n, each in enumerate(static_findings(folder, bodies).values()) if not each]
    results = rows(folder, "trace", bodies, stand_in_env)
    assert len(cured) >= 10
    assert [n for n, row in enumerate(results) if row["torch"] == "free"] == cured


@pytest.mark.parametrize("has_gpu", [True, False], ids=["stand-in", "simulated"])
@pytest.mark.parametrize("onnx", ["legacy", pytest.param("dynamo", marks=pytest.mark.corpus)])
def test_exports_fare_as_the_manual_says(folder, request, has_gpu, onnx):
    pytest.importorskip("onnxruntime")
    env = request.getfixturevalue("stand_in_env") if has_gpu else without_gpu()
    bodies = [f"return {spelling}" for spelling in DOCUMENTED]
    device_idioms.write(folder.path, bodies)
    results = rows(folder, onnx, bodies, env)
    for (spelling, cells), row in zip(DOCUMENTED.items(), results, strict=True):
        columns = {"cpu": "On the CPU, beside a GPU" if has_gpu else "With no GPU"}
        columns |= {"cuda": "On a GPU"} if has_gpu else {}
        for device, column in columns.items():
            did = row["torch"][device]
            assert {did["export"], did["onnx"]} == {cells[column]}, spelling
            if has_gpu and cells[column] == "works":
                assert did["pass"] == "works", spelling
        if has_gpu:
            made = [did for did in row["torch"].values() if did["export"] == "works"]
            moved = "works" if all(did["to"] == "works" for did in made) else "fails"
            assert moved == cells["Moved with `.to()`"], spelling
        for device, column in (("cpu", "With no GPU"), ("cuda", "On a GPU")):
            wanted = r"TSL40[12]@1" if cells[column] == "fails" else "-"
            said = [findings(outcome) for outcome in row["tslint"][device]]
            assert all(re.fullmatch(wanted, each) for each in said), (spelling, device, said)


@pytest.mark.parametrize("target", [["export"], ["onnx"], ["onnx", "--onnx-legacy"], ["aoti"]])
@pytest.mark.parametrize(("device", "column"), [("cpu", "With no GPU"), ("cuda", "On a GPU")])
def test_the_source_shows_which_exports_fail(folder, target, device, column):
    bodies = [f"return {spelling}" for spelling in DOCUMENTED]
    device_idioms.write(folder.path, bodies)
    found = static_findings(folder, bodies, "--device", device, "--target", *target)
    failing = [f"return {each}" for each, cells in DOCUMENTED.items() if cells[column] == "fails"]
    shown = [body for body in failing if "self.plain" not in body]  # Only a run finds that one.
    assert [body for body in bodies if found[body]] == shown


@pytest.mark.corpus
@pytest.mark.parametrize("cases", [files.CASES, files.MORE_CASES], ids=lambda cases: cases.name)
def test_both_give_the_labelled_cases_the_same_verdicts_and_errors(tmp_path, stand_in_env, cases):
    project = gpu.project(tmp_path / "cases", files.find(cases))
    flags = ["--dynamic", "--device=cuda", "--target=trace", "--jobs=1", "--output-format=json"]
    real, simulated = (
        json.loads(
            subprocess.run(
                [sys.executable, "-m", "tslint", *flags, "."],
                cwd=project,
                env=env,
                capture_output=True,
            ).stdout
        )
        for env in (stand_in_env, without_gpu())
    )
    assert (real["errors"], simulated["errors"]) == ([], [])
    assert len(real["models"]) == len(files.find(cases))
    assert not all(model["simulated"] for model in real["models"])
    assert gpu.differences(real, simulated) == 0

"""A torch whose private API has changed makes a target `unchecked`, and turns no verdict."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import renamed
import torch

from tslint import internals
from tslint.dynamic.targets.program.capture import guards_failure
from tslint.dynamic.targets.refused.detour import _real_values_failure
from tslint.dynamic.tracing.tracer import tracer_failure
from tslint.internals import fast_paths, runtimes, torchscript

ALL = "trace,script,export,onnx"
SAMPLE = (
    *("guards.py:_log_guard", "tracing.py:_get_value_trace", "tensors.py:_version"),
    *("real_values.py:_safe_copy", "exporters.py:_capture_strategies"),
)


def test_every_known_case_passes_on_this_torch():
    cases = [internals.shared_failure, tracer_failure, fast_paths.failure, _real_values_failure]
    cases += [torchscript.archive_failure, torchscript.compiler_failure, runtimes.inductor_failure]
    failures = [each() for each in cases]
    failures += map(guards_failure, ("export", "strict export", "onnx"))
    assert not any(failures), failures


@pytest.mark.parametrize(
    "names",
    [
        pytest.param(SAMPLE, id="sample"),
        pytest.param(tuple(renamed.names()), id="all", marks=pytest.mark.runtimes),
    ],
)
def test_no_name_that_is_renamed_turns_a_verdict(names, tmp_path):
    command = [sys.executable, renamed.__file__, tmp_path, "none:none", *names]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    usual = found.pop("none:none")
    assert [set(each.values()) for each in usual.values()] == [{"ready"}, {"faulty"}, {"faulty"}]
    turned = [
        (name, model, target)
        for name, verdicts in found.items()
        for model in (() if verdicts == "nothing runs" else usual)
        for target, verdict in verdicts[model].items()
        if verdict not in (usual[model][target], "unchecked")
    ]
    assert not turned
    assert found["guards.py:_log_guard"]["Faulty"]["export"] == "unchecked"


def changed(folder, change, *flags):
    """The verdicts and reasons, by target, from a process in which torch was changed first."""
    folder.write("models.py", renamed.MODELS)
    program = f"import torch, tslint.cli\n{change}\nraise SystemExit(tslint.cli.main())"
    command = [sys.executable, "-c", program, "--dynamic", "--output-format=json", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert done.returncode and not report["errors"]
    assert not any(each["status"] == "refuted" for each in report["findings"])
    return {each["target"]: (each["verdict"], each["reason"]) for each in report["models"]}


def model(name):
    return "--model", f"models.py:{name}", "--input", "float32[batch,length]", "--probes", "8"


def test_a_hook_that_torch_no_longer_calls_is_noticed(folder):
    deafened = """
import inspect
from torch.fx.experimental import symbolic_shapes as shapes
shapes.ShapeEnv._note_guard = shapes.ShapeEnv._log_guard
for name, method in list(vars(shapes.ShapeEnv).items()):
    inner = inspect.unwrap(method) if inspect.isfunction(method) else None
    if inner and "_log_guard" in inner.__code__.co_names:
        names = tuple(n.replace("_log_guard", "_note_guard") for n in inner.__code__.co_names)
        inner.__code__ = inner.__code__.replace(co_names=names)
"""
    found = changed(folder, deafened, "--target", "trace,export,onnx", *model("Faulty"))
    assert [verdict for verdict, _ in found.values()] == ["faulty", "unchecked", "unchecked"]
    assert "cannot hear an export's guards" in found["export"][1]


def test_a_torch_with_no_torchscript_at_all_leaves_the_other_targets_running(folder):
    gone = "del torch.jit._trace.trace, torch.jit._serialization.load"
    found = changed(folder, gone, "--target", ALL, *model("Sound"))
    assert [verdict for verdict, _ in found.values()] == ["unchecked"] * 2 + ["ready"] * 2
    assert "upgrade tslint" in found["trace"][1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("gone", "flags"),
    [
        ("_serialization.load", ("net.pt", "--input", "float32[batch,length]")),
        ("_serialization.load", (*model("Sound"), "--artifact", "net.pt")),
        ("_freeze.optimize_for_inference", (*model("Sound"), "--optimize")),
    ],
)
def test_a_sound_archive_is_not_blamed_for_what_torch_lacks(folder, gone, flags):
    torchscript.trace(torch.nn.ReLU(), torch.ones(2, 3)).save(Path("net.pt"))
    found = changed(folder, f"del torch.jit.{gone}", *flags)
    assert found["trace"][0] == "unchecked"

"""The checks that load and run a saved model."""

import re
from dataclasses import replace

import pytest
import torch
import torchscript
from archives import as_if_traced_on_cuda, export, marked, rewritten, write_model

from tslint.audit.findings import audit
from tslint.core.report import DimRange
from tslint.core.settings import DimBounds, Settings
from tslint.dynamic.files.alone.archive import run_archive
from tslint.dynamic.files.serving import reload
from tslint.dynamic.files.serving.optimize import check_optimization
from tslint.dynamic.files.serving.other_device import run_elsewhere
from tslint.dynamic.files.serving.saved import Saved
from tslint.dynamic.files.serving.warmup import SWITCHES, Timings, check_warmup, describe_stall
from tslint.dynamic.records.example import Example
from tslint.locate import whole_file
from tslint.merge import merged

pytestmark = pytest.mark.filterwarnings("ignore")

CONV = "self.conv = nn.Conv2d(4, 4, 3)"
IMAGE = (1, 4, 8, 8)
PINNED = "ones = torch.ones(4)  # TSL402\nreturn x + ones"
needs_no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


def saved_at(path, shape=(3, 4)):
    return Saved(path, path.name, "trace", whole_file(path), Example((torch.randn(shape),)))


def run(path, *inputs, **settings):
    report = run_archive(path, Settings(path.parent, inputs=inputs, **settings))
    return report.models[0], report.findings


def test_core_operators_need_no_new_interpreter(tmp_path, monkeypatch):
    monkeypatch.setattr(reload, "subprocess", None)
    checked = reload.check_reload(saved_at(export(write_model(tmp_path, "return self.fc(x)"))), 60)
    assert (checked.faults, checked.unchecked) == ((), None)


def test_a_kernel_that_only_this_process_has_fails_in_a_new_one(tmp_path):
    # The operator is core torch's, so the archive loads anywhere. Only a run shows the fault.
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_standard_gamma_grad", lambda x, y: x + y, "SparseCPU")
        body = "s = x.to_sparse()\nreturn torch._standard_gamma_grad(s, s).to_dense()  # TSL904"
        source = write_model(tmp_path, body)
        checked = reload.check_reload(saved_at(export(source, "script")), 120, always=True)
    assert {(f.span.line, f.code) for f in checked.faults} == marked(source)
    assert not checked.faults[0].is_note


def test_a_reload_that_times_out_is_no_pass(tmp_path):
    saved = saved_at(export(write_model(tmp_path, "return x")))
    checked = reload.check_reload(saved, 0.01, always=True)
    assert "--timeout" in checked.unchecked


def test_a_class_and_its_operator_are_one_finding(tmp_path):
    def as_tensorrt(name, data):
        engine = b"  engine : __torch__.torch.classes.tensorrt.Engine\n  training"
        if name.endswith(".py"):
            data = data.replace(b"  training", engine)
            return data.replace(b"torch.relu(", b"ops.tensorrt.execute_engine(")
        return data

    path = rewritten(export(write_model(tmp_path, "return x.relu()")), as_tensorrt)
    (finding,) = audit(path).findings
    assert "`tensorrt::execute_engine` and the class `tensorrt.Engine`" in finding.message
    assert "import torch_tensorrt" in finding.help


@pytest.mark.parametrize("name", ["in", "global", "None", "lambda", "from", "try"])
def test_the_audit_knows_which_names_do_not_load(name, tmp_path):
    layers = f"self.parts = nn.ModuleDict({{{name!r}: nn.ReLU()}})"
    path = export(write_model(tmp_path, f"return self.parts[{name!r}](x)", layers))
    try:
        torchscript.load(path)
        expected = []
    except RuntimeError:
        expected = ["TSL904"]
    assert [finding.code for finding in audit(path).findings] == expected


def test_rounding_is_a_note_with_both_errors(tmp_path):
    layers = f"{CONV}\nself.norm = nn.BatchNorm2d(4)\nself.norm.running_var.fill_(0.3)"
    saved = saved_at(
        export(write_model(tmp_path, "return self.norm(self.conv(x))", layers), "trace", IMAGE),
        IMAGE,
    )
    before = torch.get_rng_state()
    note, advice = check_optimization(saved, save_within=60).faults
    assert [(f.code, f.is_note) for f in (note, advice)] == [("TSL910", True), ("TSL903", True)]
    assert "relative" in note.proof
    assert "own error against float64 is" in note.proof
    assert torch.equal(torch.get_rng_state(), before)


def test_the_own_error_is_known_where_constants_hold_the_trace_to_float32(tmp_path):
    body = "return F.conv2d(self.norm(self.conv(x)), torch.ones(1, 4, 1, 1, dtype=x.dtype))"
    layers = f"{CONV}\nself.norm = nn.BatchNorm2d(4)\nself.norm.running_var.fill_(0.3)"
    saved = saved_at(export(write_model(tmp_path, body, layers), "trace", IMAGE), IMAGE)
    note = check_optimization(saved).faults[0]
    assert "own error against float64 is" in note.proof


def test_random_numbers_are_not_drift(tmp_path):
    source = write_model(tmp_path, "return self.conv(x + torch.rand_like(x))", CONV)
    saved = saved_at(export(source, "trace", IMAGE), IMAGE)
    checked = check_optimization(saved)
    assert not checked.unchecked
    assert all(fault.is_note for fault in checked.faults)


@pytest.mark.parametrize(
    ("body", "error", "code"),
    [
        ("return x.tanh()", 1e-6, "TSL910"),
        ("return x.tanh()", 1e-2, "TSL907"),
        ("return x.tanh()", float("inf"), "TSL907"),
        ("return ((x + 1e5) - 1e5).tanh()", 2e-3, "TSL910"),  # It is as far from float64 itself.
        ("return ((x + 1e5) - 1e5).tanh()", 0.2, "TSL907"),
        ("return x.half().tanh()", 2e-3, "TSL910"),
        ("return x.half().tanh()", 0.3, "TSL907"),
        ("return x.argmax(1)", torch.eye(1, 300, dtype=torch.int64)[0], "TSL910"),
        ("return x.argmax(1)", 1, "TSL907"),
    ],
)
def test_what_counts_as_rounding(body, error, code, tmp_path, monkeypatch):
    def optimised(model, _):
        return lambda x: model(x) + error

    monkeypatch.setattr("tslint.internals.torchscript.optimize_for_inference", optimised)
    saved = saved_at(export(write_model(tmp_path, body)), (300, 4))
    assert [each.code for each in check_optimization(saved).faults] == [code]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return x * 1e6, x.tanh()", r"by 1.0e\+00 in output 1 .* float64 is \d.\de-0[78]$"),
        ("return x * 1e6, x.argmax(1)", "300 of the 300 values in output 1 change$"),
    ],
)
def test_the_evidence_is_about_the_output_that_moved(body, said, tmp_path, monkeypatch):
    def optimised(model, _):
        return lambda x: (model(x)[0], model(x)[1] + 1)

    monkeypatch.setattr("tslint.internals.torchscript.optimize_for_inference", optimised)
    (fault,) = check_optimization(saved_at(export(write_model(tmp_path, body)), (300, 4))).faults
    assert fault.code == "TSL907" and re.search(said, fault.proof)


@pytest.mark.parametrize(("error", "code"), [(1e-7, "TSL910"), (1e-3, "TSL907")])
def test_a_step_may_jump_at_a_near_tie(error, code, tmp_path, monkeypatch):
    def optimised(model, _):
        return lambda x: model(x * (1 + error))

    monkeypatch.setattr("tslint.internals.torchscript.optimize_for_inference", optimised)
    path = export(write_model(tmp_path, "return (x * 100).round() / 100"))
    assert [each.code for each in check_optimization(saved_at(path, (10**5, 4))).faults] == [code]


@pytest.mark.parametrize("what", ["--model net.py:net --target trace", "net.pt"])
@pytest.mark.parametrize(("flags", "is_found"), [([], True), (["--fixed-shapes"], False)])
def test_the_optimised_model_is_tried_at_other_sizes(folder, what, flags, is_found):
    # MKLDNN rounds this pool's last window in another way, but only at an even size.
    source = "from torch import nn\nnet = nn.Sequential(nn.Conv2d(3, 8, 3), {})\n"
    folder.write("net.py", source := source.format("nn.AvgPool2d(3, 2, 1, ceil_mode=True)"))
    exec(source, names := {})
    torchscript.trace(names["net"], torch.ones(1, 3, 17, 17)).save(folder.path / "net.pt")
    given = ["--input", "float32[1,3,h=17,17]", "--dim", "h=16..32"]
    report = folder.json("--dynamic", "--optimize", *what.split(), *given, *flags)
    assert ("TSL907" in [each["code"] for each in report["findings"]]) == is_found


def test_the_note_names_the_switch_that_helped():
    default = Timings([0.055, 0.081, *[0.001] * 5])
    off, unfused = Timings([0.009, 0.008, *[0.001] * 5]), Timings([0.041, *[0.001] * 6])
    message, figures, advice = describe_stall(default, [(SWITCHES[0], off), (SWITCHES[1], unfused)])
    assert "2 warm-up calls" in message
    assert "55, 81 ms" in figures
    assert "41, 1.0 ms" in figures
    assert "in Python" not in advice  # torch 2.16 has removed that switch.
    assert SWITCHES[0].python in describe_stall(default, [(SWITCHES[0], unfused)])[2]
    assert SWITCHES[1].cpp in advice
    assert "no switch" in describe_stall(default, [(SWITCHES[0], default)])[1]


def test_timing_leaves_the_switches_as_they_were(tmp_path):
    strategy = torchscript.set_fusion_strategy([("DYNAMIC", 7)])
    body = "for _ in range(300):\n    x = (x * 2 + 1).tanh()\nreturn x"
    saved = saved_at(export(write_model(tmp_path, body)))
    checked = check_warmup(saved)
    assert torchscript.set_fusion_strategy(strategy) == [("DYNAMIC", 7)]
    assert torch._C._get_graph_executor_optimize()
    assert checked.faults or checked.remarks
    assert all(fault.is_note for fault in checked.faults)


def test_an_archive_that_only_ran_is_not_ready(tmp_path):
    model, findings = run(export(write_model(tmp_path, "return self.fc(x)")), "float32[n=4,4]")
    assert (model.verdict, model.only_ran, findings) == ("unchecked", True, ())
    assert model.inputs == tuple((f"float32[{n},4]",) for n in (4, 8, 2, 5))
    assert "no eager model" in model.reason
    assert model.valid_for.dims == (DimRange("n", 2, None, 1, 8),)


def test_other_sizes_keep_to_their_bounds_and_reach_both_ends(tmp_path):
    path = export(write_model(tmp_path, "return self.fc(x)"))
    model, _ = run(path, "float32[side=64,4]", dims={"side": DimBounds(32, 320, 32)})
    assert set(model.inputs) == {(f"float32[{n},4]",) for n in (32, 64, 96, 128, 320)}


@pytest.mark.parametrize(
    ("inputs", "settings", "words"),
    [
        ((), {}, "--input"),
        (("float32[3,5]",), {}, "cannot be multiplied"),
        (("float32[n,4]",), {"probes": 0}, "second size"),
    ],
)
def test_an_archive_that_did_not_run_is_unchecked(inputs, settings, words, tmp_path):
    model, _ = run(export(write_model(tmp_path, "return self.fc(x)")), *inputs, **settings)
    assert model.is_left_out
    assert words in model.reason


@needs_no_gpu
@pytest.mark.parametrize(("device", "severity"), [("cpu", "error"), ("cuda", "note")])
def test_a_crash_of_the_cpus_optimiser_is_no_fault_on_cuda(device, severity, tmp_path):
    source = write_model(tmp_path, "return F.gelu(self.conv(x), approximate='tanh')", CONV)
    path = export(source, "trace", IMAGE)
    model, (finding,) = run(path, "float32[1,4,8,8]", optimize=True, device=device)
    assert (finding.code, finding.severity) == ("TSL906", severity)
    assert any("want of a GPU" in remark for remark in model.remarks) == (device == "cuda")


@pytest.mark.parametrize(
    ("dims", "severities"),
    [({}, ["note"]), ({"n": DimBounds(step=2)}, []), ({"n": DimBounds(max=9)}, ["error"])],
)
def test_refusing_only_odd_sizes_is_a_note_unless_they_are_declared(dims, severities, tmp_path):
    path = export(write_model(tmp_path, "return x.reshape(-1, 8)"), shape=(4, 4))
    model, findings = run(path, "float32[n=4,4]", dims=dims)
    assert [(f.code, f.severity) for f in findings] == [("TSL905", each) for each in severities]
    assert (model.verdict == "faulty") == (severities == ["error"]) and not model.is_left_out


@pytest.mark.parametrize("target", ["trace", "script", "export"])
def test_a_run_on_the_other_device_confirms_the_audit(target, tmp_path):
    source = write_model(tmp_path, PINNED)
    path = export(source, target)
    model, confirmed = run(path, "float32[3,4]")
    (finding,) = merged(audit(path).findings, confirmed)
    assert {(finding.span.line, finding.code)} == marked(source)
    assert (model.verdict, finding.status, finding.severity) == ("faulty", "confirmed", "error")


@needs_no_gpu
def test_a_pin_to_cuda_is_confirmed_on_the_cpu(tmp_path):
    source = write_model(tmp_path, PINNED)
    model, (finding,) = run(as_if_traced_on_cuda(export(source)), "float32[3,4]")
    assert (model.verdict, finding.kind) == ("faulty", "device")
    assert [finding.span.line] == [line for line, _ in marked(source)]
    assert finding.evidence[0].message.startswith("on the CPU it raises")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("target", ["trace", "export"])
@pytest.mark.parametrize(("body", "is_pinned"), [(PINNED, True), ("return self.fc(x)", False)])
def test_a_real_gpu_agrees(target, body, is_pinned, tmp_path):
    saved = replace(saved_at(export(write_model(tmp_path, body), target)), target=target)
    assert bool(run_elsewhere(saved, "cuda")) == is_pinned


@pytest.mark.parametrize("target", ["trace", "export"])
@pytest.mark.parametrize(
    ("body", "flag"), [("return x.reshape(8)", "--fixed-shapes"), (PINNED, "--fixed-device")]
)
def test_an_archive_whose_faults_are_ruled_out_is_still_not_ready(folder, target, body, flag):
    path = export(write_model(folder.path, body), target, (2, 4))
    rows = "n=2" if flag == "--fixed-shapes" else "2"
    arguments = ("--dynamic", path.name, "--input", f"float32[{rows},4]")
    assert folder.json(*arguments)["models"][0]["verdict"] == "faulty"
    assert folder.json(*arguments, flag)["models"][0]["verdict"] == "unchecked"
    assert folder.run(*arguments, flag).code == 0


def test_refused_inputs_are_shown_by_name_with_the_cure(tmp_path):
    path = export(write_model(tmp_path, "return x.reshape(8)"), shape=(2, 4))
    model, _ = run(path, "x=float32[n,3]")
    assert "given x=float32[" in model.reason and "that it was exported with" in model.reason


def test_a_range_that_starts_at_zero_is_tried_there(tmp_path):
    path = export(write_model(tmp_path, "return x.amax(0)"), shape=(2, 4))
    assert run(path, "float32[n=2,4]", dims={"n": DimBounds(1, 8)})[1] == ()
    (finding,) = run(path, "float32[n=2,4]", dims={"n": DimBounds(0, 8)})[1]
    assert finding.evidence[0].failed_with == ("float32[0,4]",)


def test_an_end_that_was_not_tried_is_left_out_of_the_range(tmp_path):
    path = export(write_model(tmp_path, "return self.fc(x)"))
    model, _ = run(path, "float32[n=8,4]", dims={"n": DimBounds(1, 9000)})
    assert model.valid_for.dims[0].max == 16
    assert any("not tried at its end of 9000" in each for each in model.remarks)

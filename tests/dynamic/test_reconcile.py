"""What a run makes of the static findings."""

import pickle
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest

from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.dynamic.examining.examine import examine
from tslint.dynamic.records.results import Examination, Fault, Outcome
from tslint.dynamic.records.subject import TensorSpec
from tslint.dynamic.scheduling.reconcile import reconcile
from tslint.locate import span_at
from tslint.static import lint_files

IMAGE = (1, 3, 8, 8)
NEEDLESS_BRANCH = """
    if x.size(3) % 3:
        x = F.pad(x, (0, -x.size(3) % 3))
    return x
"""


def test_a_confirmed_finding_keeps_what_the_source_showed_and_gains_evidence(lab):
    lab.write("return x.view(\n    len(x),\n    -1,\n)")
    (suspected,) = lint_files([lab.path], Settings(lab.folder, cache=False, jobs=1)).findings
    report = lab.report(lab.subject(IMAGE, name="one"), lab.subject((2, 3, 4, 4), name="two"))
    (confirmed,) = report.findings
    assert [(e.model, e.traced_with) for e in confirmed.evidence] == [
        ("one", ("float32[1,3,8,8]",)),
        ("two", ("float32[2,3,4,4]",)),
    ]
    gained = {"status": "confirmed", "severity": "error", "models": ("one", "two")}
    assert confirmed == replace(suspected, evidence=confirmed.evidence, **gained)
    assert [model.verdict for model in report.models] == ["faulty", "faulty"]


def test_a_fault_that_only_the_run_found_is_one_finding_with_its_callers(lab):
    more = """
        def area(x):
            return int(x.shape[2]) * int(x.shape[3])
        HIDDEN = {"area": area}
    """
    lab.write("return x / globals()['HIDDEN']['area'](x)", more=more)
    (finding,) = lab.report(lab.subject(IMAGE)).findings
    assert (finding.code, finding.status) == ("TSL101", "confirmed")
    assert lab.line(finding.span).startswith("return int(")
    assert ["HIDDEN" in lab.line(item.span) for item in finding.related] == [True]


def test_a_size_and_a_pin_in_one_statement_are_two_findings(lab):
    lab.write("return x * torch.tensor([x.size(3), x.size(3)]).sum(0, keepdim=True)")
    findings = lab.report(lab.subject(IMAGE), device="cuda").findings
    assert sorted((f.kind, f.status) for f in findings) == [
        ("device", "confirmed"),
        ("shape", "confirmed"),
    ]


@pytest.mark.parametrize(
    ("second", "status"), [((1, 3, 8, 9), "refuted"), ((1, 3, 8, 10), "suspected")]
)
def test_a_branch_is_refuted_only_by_an_input_that_flips_it(lab, second, status):
    lab.write(NEEDLESS_BRANCH)
    report = lab.report(lab.subject(IMAGE, second), probes=0)
    assert [finding.status for finding in report.findings] == [status]
    assert report.models[0].verdict == "ready"


def test_one_model_does_not_refute_what_another_leaves_open(lab):
    lab.write(NEEDLESS_BRANCH)
    subjects = lab.subject(IMAGE, (1, 3, 8, 9)), lab.subject(IMAGE, (1, 3, 8, 10), name="other")
    assert [f.status for f in lab.report(*subjects, probes=0).findings] == ["suspected"]


def test_an_output_that_does_not_respond_refutes_nothing(lab):
    lab.write("return (x / float(x.size(2))) * 0")
    assert [f.status for f in lab.report(lab.subject(IMAGE)).findings] == ["suspected"]


def test_a_constant_scale_factor_is_refuted_on_todays_torch(lab):
    lab.write("return F.interpolate(x, scale_factor=2.0)")
    (finding,) = lab.report(lab.subject(IMAGE), torch_version=(1, 0)).findings
    assert (finding.code, finding.status) == ("TSL106", "refuted")


def test_a_line_that_did_not_run_stays_suspected(lab):
    lab.write("if x.dim() == 3:\n    return x.cuda() / len(x)\nreturn x")
    findings = lab.report(lab.subject(IMAGE), device="cuda").findings
    assert [finding.status for finding in findings] == ["suspected", "suspected"]


@pytest.mark.parametrize(("device", "status"), [("cuda", "refuted"), ("cpu", "suspected")])
def test_a_pin_that_is_not_in_the_graph_is_refuted_from_the_gpu(lab, device, status):
    lab.write("return x.relu() + torch.ones(1, device=x.device).item()")
    findings = lab.report(lab.subject(IMAGE), device=device).findings
    assert [finding.status for finding in findings if finding.kind == "device"] == [status]


def test_only_sizes_that_are_declared_fixed_are_ruled_out(lab):
    forward = """
        y = x / len(x)
        return y * 2 if x.size(2) > 10**7 else y
    """
    lab.write(forward)
    subject = lab.subject(IMAGE, specs=(TensorSpec((None, None, "height", "width")),))
    batch, height = sorted(lab.report(subject).findings, key=lambda finding: finding.span)
    assert (batch.severity, batch.fails_run) == ("note", False)
    assert "declared fixed" in batch.ruled_out
    assert (height.status, height.ruled_out) == ("suspected", None)


@pytest.mark.parametrize(("named", "severity"), [(True, "note"), (False, "warning")])
def test_findings_in_classes_that_no_named_model_contains_are_notes(lab, named, severity):
    more = """
        class Unused(nn.Module):
            def forward(self, x):
                return x.view(len(x), -1)
    """
    lab.write("return x", more=more)
    (finding,) = lab.report(lab.subject(IMAGE, named=named), probes=0).findings
    assert finding.severity == severity


def test_an_examination_can_be_read_and_reconciled_without_torch(lab):
    lab.write("return x / len(x)")
    saved = pickle.dumps(examine(lab.subject(IMAGE), Settings(lab.folder)))
    script = """if True:
        import pathlib, pickle, sys
        sys.modules["torch"] = None
        from tslint.core.report import Report
        from tslint.core.settings import Settings
        from tslint.dynamic.scheduling.reconcile import reconcile
        examination = pickle.load(sys.stdin.buffer)
        print(reconcile(Report(), [examination], Settings(pathlib.Path())).findings[0].code)
    """
    done = subprocess.run([sys.executable, "-c", script], input=saved, capture_output=True)
    assert done.stdout.strip() == b"TSL101", done.stderr


def test_a_later_note_does_not_soften_an_error_on_the_same_line(lab):
    lab.write("return x")
    span = span_at(lab.path, 10)
    error = Fault("TSL907", span, "drifts", "by 0.1", severity="error")
    note = Fault("TSL907", span, "rounds", "by 1e-7", severity="note")
    runs = [Examination(f.message, (Outcome("trace", faults=(f,)),)) for f in (error, note)]
    report = reconcile(Report(), runs, Settings(lab.folder))
    assert [(f.severity, f.models) for f in report.findings] == [
        ("error", ("drifts",)),
        ("note", ("rounds",)),
    ]
    assert report.exit_code == 1


def test_a_model_made_of_torchs_layers_is_blamed_where_it_is_defined(lab):
    lab.write("return x", more="def build():\n    return nn.GRU(4, 4)\n")
    subject = lab.subject((3, 2, 4), name="net.py:build", build=partial(lab.module.build))
    (finding,) = lab.report(subject, probes=0).findings
    assert (finding.code, lab.line(finding.span)) == ("TSL404", "def build():")

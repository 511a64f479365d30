from dataclasses import replace

import pytest
import torch

from tslint.catalogue import RULES
from tslint.core.finding import Finding, ModuleClass
from tslint.core.settings import DimBounds
from tslint.dynamic.records.subject import TensorSpec
from tslint.locate import span_at

LENGTH = {"specs": (TensorSpec((None, None, "length")),)}
FIRST_LINE = 10

CASES = {
    "len": "return x.reshape(len(x), -1)  # TSL101",
    "numpy": "return x + torch.from_numpy(np.ones(x.shape[2], np.float32))  # TSL102",
    "numel": "return x / x.shape[1:].numel()  # TSL107",
    "branch": "return x * 2 if x.shape[2] > 10 else x  # TSL201",
    "loop": "return torch.stack([row * 2 for row in x])  # TSL202",
    "split": "return torch.cat([part.flip(2) for part in x.split(4, 2)], 2)  # TSL204",
    "operator": "return x + torch.linspace(0, 1, x.shape[2])  # TSL802",
    "guard of an operator": "return x[:, :, :10] * 2  # TSL803",
    "two faults": """
        y = x / float(x.shape[2])  # TSL101
        return y.reshape(len(x), -1)  # TSL101
    """,
    "value": "return x * int(x.argmax())  # TSL301",
    "numpy of values": "return torch.from_numpy(np.tanh(x.numpy()))  # TSL302",
    "branch on a value": """
        if x.sum() > 0:  # TSL303
            return x
        return -x
    """,
    "loop over found values": "return sum(row for row in (x > 0).nonzero())  # TSL303",
    "check of values": """
        assert not x.isnan().any()  # TSL806
        return x * 2
    """,
    "data": """
        y = x + 1
        return y.data * 2  # TSL304
    """,
    "lost write": """
        y = x + 1
        y.data = y.round()  # TSL304
        return y
    """,
    "randomness": "return x * random.random()  # TSL503",
    "refused when saved": """
        size = round(x.shape[2] * 0.6)  # TSL807
        return F.interpolate(x, size)
    """,
    "output type": """
        class Result(NamedTuple):
            y: torch.Tensor

        class Model(nn.Module):
            def forward(self, x):
                return Result(x + 1)  # TSL807
    """,
    "item": "return x / x.abs().max().item()",
    "cond": "return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))",
    "buffer": """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("calls", torch.zeros(()))

            def forward(self, x):
                self.calls = self.calls + 1
                return x * self.calls
    """,
}


@pytest.mark.parametrize("source", CASES.values(), ids=CASES)
def test_the_rule_fits_the_mechanism_and_the_line(lab, source, capfd):
    checked = lab.check(source, "export")
    checked.as_marked()
    assert capfd.readouterr() == ("", "")


def test_the_message_gives_the_condition_in_the_users_terms(lab):
    assert "`x.shape[0] == 2`" in lab.check(CASES["len"], "export").finding.message
    named = lab.check(CASES["branch"], "export", subject=LENGTH)
    assert "`length <= 10`" in named.finding.message


def test_a_guard_suggests_the_input_that_breaks_it(lab):
    source = "return x * 2 if x.shape[2] == 777 else x  # TSL201"
    checked = lab.check(source, "export", shapes=[(2, 4, 8)], subject=LENGTH, probes=None)
    assert checked.as_marked().finding.evidence[0].failed_with == ("float32[2,4,777]",)


def test_a_guard_beyond_the_declared_bounds_is_no_fault(lab):
    subject = {**LENGTH, "bounds": {"length": DimBounds(max=500)}}
    source = "return x * 2 if x.shape[2] == 777 else x"
    lab.check(source, "export", shapes=[(2, 4, 8)], subject=subject, probes=None).as_marked()


def test_a_batch_of_one_is_enlarged(lab):
    checked = lab.check("return x * 2", "export", shapes=[(1, 4, 8), (3, 4, 8)]).as_marked()
    assert ("float32[1,4,8]",) in checked.model.inputs
    assert "exported with float32[2,4,8]" in checked.model.remarks[0]


def test_a_guard_on_a_difference_of_one_is_a_note_with_its_condition(lab):
    source = """
        class Model(nn.Module):
            def forward(self, signal, kernel):
                return F.conv1d(signal, kernel).relu()  # TSL804
    """
    specs = (TensorSpec((None, None, "n")), TensorSpec((None, None, "k")))
    subject = {"examples": [[torch.randn(2, 3, 12), torch.randn(2, 3, 5)]], "specs": specs}
    checked = lab.check(source, "export", subject=subject, probes=None).as_marked()
    assert any("!= 1" in each for each in checked.model.valid_for.conditions)


SHRINKING = """
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Conv2d(3, 2, 2, stride=2), nn.Conv2d(2, 2, 2, stride=2)

        def forward(self, x):
            x = self.first(x)
            return self.second(x)  # TSL804
"""


@pytest.mark.parametrize("side", [4, 16])
def test_a_size_of_one_deep_inside_is_a_note_with_the_range(lab, side):
    shapes = [(2, 3, side, side), (2, 3, 12, 20), (2, 3, 5, 4)]
    checked = lab.check(SHRINKING, "export", shapes=shapes).as_marked()
    assert "x.shape[2] >= 8 and x.shape[3] >= 8" in checked.finding.message
    assert checked.finding.severity == "note"
    assert ("float32[2,3,12,20]",) in checked.model.inputs
    assert ("float32[2,3,5,4]",) not in checked.model.inputs


def test_a_guard_on_parity_is_not_taken_for_a_size_of_one(lab):
    source = "return x * 2 if x.shape[2] % 2 == 1 else x  # TSL201"
    lab.check(source, "export", shapes=[(2, 4, 8), (2, 4, 9)]).as_marked()


def test_a_branch_on_a_size_of_one_is_silently_wrong(lab):
    source = "return x * 2 if x.shape[2] > 1 else x  # TSL201"
    lab.check(source, "export", shapes=[(2, 4, 8), (2, 4, 1)]).as_marked()


def test_a_torch_without_export_leaves_the_other_targets_running(lab, monkeypatch):
    monkeypatch.delattr(torch.export, "Dim")
    models = lab.check("return x * 2", "export", "onnx", "script").report.models
    assert [model.verdict for model in models] == ["unchecked", "unchecked", "ready"]
    assert all("torch.export" in model.reason for model in models[:2])


def suspect(code, target, line=FIRST_LINE):
    def findings(path):
        finding = Finding.of(RULES[code], span_at(path, line), "suspect", (target,))
        return [replace(finding, owners=(ModuleClass(path, "Model", 8),))]

    return findings


def test_a_suspect_that_only_reads_a_fixed_dimension_is_ruled_out(lab):
    source = "return x / int(x.shape[1])"
    assert lab.check(
        source,
        "export",
        shapes=[(2, 4, 8), (2, 4, 9)],
        subject=LENGTH,
        suspects=suspect("TSL101", "export"),
    ).finding.ruled_out


def test_a_suspect_whose_size_never_varied_stays_suspected(lab):
    finding = lab.check(
        "return x / int(x.shape[1])", "export", suspects=suspect("TSL101", "export")
    ).finding
    assert (finding.status, finding.ruled_out) == ("suspected", None)


def test_an_export_by_tracing_does_not_refute_a_value_that_it_froze(lab):
    source = "return x / 2 if x.max() > 1000 else x"
    finding = lab.check(
        source, "onnx", onnx_legacy=True, suspects=suspect("TSL303", "onnx")
    ).finding
    assert finding.status != "refuted"


def test_a_refused_global_does_not_confirm_another_fault_of_its_statement(lab):
    source = """
        LIMIT = 1
        class Model(nn.Module):
            def forward(self, x):
                return (x > LIMIT).tolist()
    """
    findings = lab.check(source, "script", suspects=suspect("TSL301", "script", 11)).report.findings
    assert [(f.code, f.status) for f in findings] == [
        ("TSL301", "suspected"),
        ("TSL707", "confirmed"),
    ]


def test_a_branch_that_flips_with_no_harm_is_refuted_under_onnx(lab):
    source = "return x + 0 if x.shape[2] > 10 else x * 1"
    once, often = (
        lab.check(source, "onnx", suspects=suspect("TSL201", "onnx"), probes=n) for n in (0, 12)
    )
    assert (once.finding.status, often.finding.status) == ("suspected", "refuted")


@pytest.mark.parametrize(("code", "target"), [("TSL703", "script"), ("TSL806", "export")])
def test_a_refusal_that_a_flag_turns_off_is_refuted(lab, code, target):
    source = """
        if not torch.jit.is_scripting() and self.training:
            assert np.isfinite(x.sum().item())
        return x * 2
    """
    assert lab.check(source, target, suspects=suspect(code, target, 11)).finding.status == "refuted"


@pytest.mark.parametrize(("device", "mark"), [("cuda", ""), ("cpu", "  # TSL401")])
@pytest.mark.parametrize("made", ["torch.ones(x.shape).cuda()", "torch.cuda.FloatTensor([1.0])"])
def test_cuda_in_the_model_harms_only_an_export_on_the_cpu(lab, made, device, mark):
    lab.check(f"return x + {made}{mark}", "export", device=device).as_marked()


@pytest.mark.parametrize(
    "body",
    [
        "return x * 2 if x.is_cuda else x * 3",
        "assert x.device.type == 'cuda'\nreturn x + torch.ones(8, device=x.device)",
    ],
)
@pytest.mark.parametrize("is_legacy", [False, True])
def test_an_export_takes_the_side_of_a_test_that_the_gpu_does(lab, body, is_legacy):
    target = "onnx" if is_legacy else "export"
    lab.check(body, target, shapes=[(2, 8)], device="cuda", onnx_legacy=is_legacy).as_marked()

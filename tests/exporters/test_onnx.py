import sys

import pytest
import torch

from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import TensorSpec

LEN = "return x.reshape(len(x), -1)  # TSL101"


def test_len_is_one_finding_for_every_target_that_it_harms(lab):
    checked = lab.check(LEN, "trace", "script", "export", "onnx")
    assert [model.verdict for model in checked.report.models] == [
        "faulty",
        "ready",
        "faulty",
        "faulty",
    ]
    finding = checked.finding
    assert (finding.code, finding.targets) == ("TSL101", ("trace", "export", "onnx"))
    assert "(3, 48)" in finding.evidence[-1].message
    assert "(2, 72)" in finding.evidence[-1].message


CASES = {
    "a guard that only logs is not blamed": """
        if x.shape[2] > 10:
            print("long")
        return x / float(x.shape[2])  # TSL101
    """,
    "refused by the converter": """
        y = x + 1
        return torch.ops.aten.histogram(y, 4)[0]  # TSL801
    """,
    "refused by the runtime": """
        y = x.double()
        return F.conv1d(y, y.new_ones(2, 4, 3))  # TSL801
    """,
    "fixed while decomposing": """
        y = x[None] + 1
        return F.adaptive_avg_pool2d(y, (2, 2))  # TSL802
    """,
    "state": """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("calls", torch.zeros(()))

            def forward(self, x):
                self.calls += 1  # TSL501
                return x * self.calls
    """,
    "a guard that ONNX drops": "return x[:, :, :10] * 2"
    # torch 2.9 leaves out a slice that cuts nothing from the example.
    + ("  # TSL805" if torch.__version__ < "2.10" else ""),
    "a value that strict export follows": "return x * int(x.argmax())",
    "nested outputs": 'return {"a": x + 1, "b": (x.argmax(1), None)}',
}


@pytest.mark.parametrize("source", CASES.values(), ids=CASES)
def test_the_line_and_the_rule(lab, source, capfd):
    for finding in lab.check(source, "onnx").as_marked().report.findings:
        assert "\n" not in finding.message + finding.evidence[0].message
    assert capfd.readouterr().err == ""


def test_an_operator_that_the_runtime_computes_differently(lab):
    source = """
        y = x + 1
        y = F.avg_pool2d(y, 2, divisor_override=1)  # TSL805
        return y * 2
    """
    lab.check(source, "onnx").as_marked()


def test_another_order_of_ties_is_only_a_note(lab):
    examples = (Example((torch.rand(2, 8),)), Example((torch.zeros(2, 8),)))
    checked = lab.check("return x.topk(4, dim=1)[1]", "onnx", subject={"examples": examples})
    assert (checked.verdict, checked.finding.severity) == ("ready", "note")


def test_a_mask_that_hides_everything_is_not_tried(lab):
    source = """
        class Model(nn.Module):
            def forward(self, x, mask):
                return F.scaled_dot_product_attention(x, x, x, attn_mask=mask[:, None, None] > 0)
    """
    example = Example((torch.randn(2, 1, 4, 8), torch.tensor([[1, 1, 0, 0], [1, 1, 1, 0]])))
    subject = {"examples": (example,), "specs": (TensorSpec((None,) * 4), TensorSpec((None,) * 2))}
    checked = lab.check(source, "onnx", subject=subject, probes=None)
    assert (checked.verdict, checked.report.findings) == ("ready", ())


@pytest.mark.parametrize(
    ("target", "legacy"), [("export", False), ("onnx", False), ("onnx", True), ("script", False)]
)
def test_keyword_and_unused_inputs(lab, target, legacy):
    source = """
        class Model(nn.Module):
            def forward(self, x, unused, bias):
                return x + bias
    """
    examples = tuple(
        Example((torch.randn(n, 3),), {"bias": torch.randn(n, 1), "unused": torch.ones(2)})
        for n in (2, 5)
    )
    lab.check(source, target, subject={"examples": examples}, onnx_legacy=legacy).as_marked()


def test_the_legacy_exporter_freezes_what_a_trace_does(lab):
    source = "return x / x.abs().max().item()  # TSL301"
    lab.check(source, "onnx", onnx_legacy=True).as_marked()


def test_the_opset_reaches_the_exporter(lab):
    source = "return x.tril()"
    assert lab.check(source, "onnx", onnx_legacy=True, onnx_opset=14).verdict == "ready"
    old = lab.check(source + "  # TSL801", "onnx", onnx_legacy=True, onnx_opset=11).as_marked()
    assert old.finding.help == "set `onnx-opset` to 14 or more"


def test_an_opset_that_the_exporter_silently_ignores_is_a_fault(lab):
    finding = lab.check("return F.pad(x, (1, 1)).mean(1)", "onnx", onnx_opset=9).finding
    assert "opset 9" in finding.message


def test_an_unknown_opset_is_unchecked(lab):
    model = lab.check("return x * 2", "onnx", onnx_opset=999).model
    assert model.verdict == "unchecked"
    assert "onnx-opset" in model.reason


@pytest.mark.parametrize("package", ["onnx", "onnxruntime", "onnxscript"])
def test_a_missing_package_says_how_to_install_it(lab, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    onnx, script = lab.check("return x * 2", "onnx", "script").report.models
    assert (onnx.verdict, script.verdict) == ("unchecked", "ready")
    assert f"`{package}`" in onnx.reason
    assert "pip install onnx onnxruntime onnxscript" in onnx.reason


RECURRENT = """
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = nn.GRU(8, 3, batch_first=True)

        def forward(self, x):
            {}
            out, _ = self.rnn(x){}
            return out{}
"""


@pytest.mark.skipif(torch.__version__ < "2.10", reason="its ONNX exporter fixes the length as well")
def test_an_earlier_export_does_not_decide_how_a_recurrent_layer_is_translated(lab):
    shapes = [(2, 4, 8), (3, 5, 8)]
    source = RECURRENT.format("", "  # TSL802", " / math.sqrt(x.shape[1])  # TSL101")
    findings = lab.check(source, "export", "onnx", shapes=shapes).as_marked().report.findings
    assert [finding.targets for finding in findings] == [("export",), ("onnx",)]


def test_a_guard_outlasts_the_capture_of_a_later_loop(lab):
    source = RECURRENT.format("x = x / len(x)  # TSL101", "", "")
    lab.check(source, "onnx", shapes=[(2, 4, 8), (3, 5, 8)]).as_marked()


@pytest.mark.parametrize(
    ("target", "query"),
    [
        ("script", "torch.jit.is_scripting()"),
        ("export", "torch.compiler.is_compiling()"),
        ("onnx", "torch.onnx.is_in_onnx_export()"),
    ],
)
def test_a_way_that_only_the_exporter_takes_is_blamed_if_it_differs(lab, target, query):
    source = f"""
        if {query}:
            x = x.contiguous()
        if {query}:  # TSL306
            return x * F.relu6(x + 3) / 6
        return F.silu(x)
    """
    lab.check(source, target).as_marked()


@pytest.mark.parametrize("legacy", [False, True])
def test_an_operator_with_no_translation_is_named(lab, capfd, legacy):
    source = "return x.cummax(1)[0]  # TSL801"
    finding = lab.check(source, "onnx", onnx_legacy=legacy).as_marked().finding
    assert finding.message.endswith("has no translation for the operator `cummax`")
    assert not finding.related
    assert capfd.readouterr() == ("", "")


def test_the_legacy_exporter_is_tried_beyond_a_threshold(lab):
    source = "return x[:, :, ::2] if x.shape[2] > 100 else x  # TSL201"
    lab.check(source, "onnx", onnx_legacy=True, probes=20).as_marked()


def test_the_legacy_exporter_cannot_take_cond(lab):
    source = "return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))  # TSL801"
    finding = lab.check(source, "onnx", onnx_legacy=True).as_marked().finding
    assert "`cond()` cannot be traced" in finding.message


@pytest.mark.parametrize(
    "source",
    [
        "return x[..., -256:] * 1 if x.shape[2] >= 256 else x * 1  # TSL201",
        "n = len(x)  # TSL101\nreturn x[::2] * 1 if n > 5000 else x * 1",
    ],
)
def test_harm_well_past_a_dropped_guard_is_found(lab, source):
    lab.check(source, "onnx", probes=None).as_marked()


def test_what_a_norm_makes_of_a_constant_input_is_noise(lab):
    source = """
    class Model(nn.Sequential):
        def __init__(self):
            super().__init__(nn.Conv2d(3, 4, 3, padding=1), nn.InstanceNorm2d(4))
    """
    assert lab.check(source, "onnx", shapes=[(1, 3, 32, 32)], probes=None).verdict == "ready"


BESIDE_A_BRANCH = {
    "before it": "x = x * int(x.argmax())\nBRANCH",
    "after it": "BRANCH\nx = x * float(x.max())",
    "in a larger sum": "x = x * (sum(range(3)) + int(x.argmax()))\nBRANCH",
    "as a count": "n = int(x.argmax())  # TSL301\nfor _ in range(n):\n    x = x + 1\nBRANCH",
    "as an index of a list": "x = x * [1, 2][int(x.argmax()) % 2]  # TSL301\nBRANCH",
}


@pytest.mark.parametrize("body", BESIDE_A_BRANCH.values(), ids=BESIDE_A_BRANCH)
def test_a_read_is_blamed_only_if_it_is_refused_once_the_branch_is_gone(lab, body):
    branch = "if x.sum() > 0:  # TSL303\n    x = x + 1"
    lab.check(body.replace("BRANCH", branch) + "\nreturn x", "onnx").as_marked()
    lab.check(body.replace("BRANCH", "") + "\nreturn x", "onnx").as_marked()

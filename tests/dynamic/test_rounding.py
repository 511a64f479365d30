"""Rounding and near-ties are no faults, and they excuse nothing else."""

import pytest
import torch

from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import compare
from tslint.dynamic.targets.onnx.runtime import OnnxArtifact


def onnx(lab, source, *tensors, **options):
    subject = {"examples": [Example((tensor,)) for tensor in tensors]} if tensors else None
    return lab.check(source, "onnx", subject=subject, **{"onnx_legacy": True, **options})


def errors(checked):
    return [(f.span.line, f.code) for f in checked.report.findings if f.severity != "note"]


def apart(expression, exported):
    return f"y = {exported} if torch.onnx.is_in_onnx_export() else {expression}"


CANCELS = apart("(x + 3000) * (x + 3000) - 9e6 - 6000 * x", "x * x")


@pytest.mark.parametrize(
    "rest",
    [
        "return y",
        "y[:, 1:] *= 2\nreturn y.float().clamp(-5, 5)",
        "return y if x.dtype == torch.float32 else None",
    ],
)
def test_terms_that_cancel_are_no_fault(lab, rest):
    checked = onnx(
        lab, f"{CANCELS}\n{rest}".replace("3000", "30").replace("9e6 - 6000", "900 - 60")
    )
    assert (checked.verdict, checked.report.findings, checked.model.remarks) == ("ready", (), ())


def test_an_output_that_is_all_rounding_is_not_ready(lab):
    model = onnx(lab, f"{CANCELS}\nreturn y").model
    assert model.verdict == "unchecked"
    assert "rounding alone" in model.reason


@pytest.mark.parametrize(
    "source",
    [
        apart("F.gelu(x)", "F.gelu(x) + 0.002") + "  # TSL306\nreturn y",
        apart("x", "x + 0.01") + "  # TSL306\nreturn y, (x + 3000) * (x + 3000) - 9e6",
        apart("x * 1", "x + 0.01") + "  # TSL306\ny[0, 0, 0] += 1e6\ny[0, 0, 0] -= 1e6\nreturn y",
    ],
    ids=["small", "beside a noisy output", "beside a noisy element"],
)
def test_a_small_true_error_is_not_excused(lab, source):
    onnx(lab, source).as_marked()


def test_a_write_that_torch_does_not_see_is_no_rounding(lab):
    lab.write("y = x + 1\ny.numpy()[:] *= 2\nreturn y")
    assert lab.outcome((2, 8), settings={"probes": 0}).faults


def test_an_operator_without_a_float64_kernel_still_has_an_answer(lab):
    source = """
        y = torch.quantize_per_tensor(x.round(), 1.0, 10, torch.quint8).dequantize()
        z = x / 3 if torch.jit.is_tracing() else x * (1 / 3)
        return y + (z * 5000).sin()
    """
    lab.write(source)
    outcome = lab.outcome((4, 64), (3, 50), settings={"probes": 0})
    assert (outcome.faults, outcome.unchecked) == ((), None)


SCORES = "noise = " + apart("(x / 3 + 5) - 5", "x / 3")[4:] + "\nscores = 1 + (noise - x / 3)\n"
"""Ones in the file, and ones but for rounding in eager mode."""
CHOICES = {
    "topk": "places = scores.topk(3)[1]",
    "argsort": "places = scores.argsort(-1, descending=True)",
    "argmax": "places = scores.argmax(-1, keepdim=True)",
    "min": "places = scores.min(-1, keepdim=True).indices",
    "threshold": "places = (scores >= 1).long()",
    "peaks": "places = (scores == F.max_pool1d(scores, 3, 1, 1)).long()",
    "cast": "places = scores.long()",
    "floor": "places = scores.floor().long()",
}


@pytest.mark.parametrize("choice", CHOICES.values(), ids=CHOICES)
def test_near_ties_are_a_note_wherever_their_result_goes(lab, choice):
    checked = onnx(lab, f"{SCORES}{choice}\nreturn x.gather(-1, places) + places.float()")
    assert (checked.verdict, checked.finding.severity) == ("ready", "note")
    assert lab.line(checked.finding.span) == choice


def test_near_ties_may_change_how_many_are_kept(lab):
    assert onnx(lab, f"{SCORES}return x[scores >= 1]").verdict == "ready"


@pytest.mark.parametrize(
    "fault",
    [
        "return places.float() + int(x.shape[2])  # TSL101",
        "return F.logsigmoid(x.gather(-1, places) * 200)  # TSL805",
    ],
)
def test_near_ties_excuse_no_fault_beside_them(lab, fault):
    checked = onnx(lab, f"{SCORES}{CHOICES['topk']}\n{fault}")
    assert set(errors(checked)) == checked.marks


def test_a_choice_on_scores_that_really_differ_is_a_fault(lab):
    source = apart("x * 0.01", "x * -0.01") + "  # TSL306\nreturn (1 + y).argmax(-1)"
    onnx(lab, source).as_marked()


@pytest.mark.parametrize(
    ("rest", "verdict"),
    [("return x[scores >= 1]", "unchecked"), ("return scores >= 1, x / len(x)", "faulty")],
)
def test_a_runtime_that_hides_its_decisions_is_neither_passed_nor_blamed(
    lab, monkeypatch, rest, verdict
):
    monkeypatch.setattr(OnnxArtifact, "decisions", lambda *_: None)
    assert onnx(lab, SCORES + rest).verdict == verdict


NORM = """
    floor = x.new_full((), -60000.0) - 60000
    power = x{}.pow(2).mean(-1, keepdim=True){}
    return (x / power.sqrt()).half() + floor.exp()
"""


def test_the_line_that_overflows_in_eager_mode_is_named_and_the_cure_works(lab):
    small, large = torch.randn(2, 8).half(), (400 * torch.randn(3, 8)).half()
    finding = onnx(lab, NORM.format("", "  # TSL306"), small, large).as_marked().finding
    assert "overflows float16" in finding.message
    assert "`x.float()`" in finding.help
    onnx(lab, NORM.format(".float()", ""), small, large).as_marked()


def test_the_error_of_one_element_answers_for_a_few():
    wanted, own = torch.ones(100), torch.zeros(100).index_fill(0, torch.tensor(7), 0.5)
    assert not compare.difference([wanted], [wanted + own.flip(0)], errors=[own])
    assert compare.difference([wanted], [wanted + 0.01], errors=[own])

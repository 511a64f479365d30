"""A model that draws random numbers is compared by value, with the same ones on both sides."""

import pytest
import torch

from tslint.dynamic.targets.onnx.runtime import OnnxArtifact

DRAWS = """
    torch.randn(3)  # Which the exporters drop.
    y = x + 0.5 * torch.randn_like(x) - torch.randn(x.shape) * torch.rand(4, 1)
    y = F.dropout(y, 0.3, training=True) + torch.normal(x, x.abs()) + torch.randint(2, 9, x.shape)
    y = y * (torch.rand_like(x) < 0.8)
    picks = torch.multinomial(x[0].softmax(-1), 1)
"""


@pytest.mark.parametrize(
    ("target", "legacy"),
    [("trace", False), ("script", False), ("export", False), ("onnx", False), ("onnx", True)],
)
def test_every_kind_of_draw_is_shared(lab, target, legacy):
    checked = lab.check(f"{DRAWS}    return y, picks", target, onnx_legacy=legacy)
    found = [lab.line(each.span) for each in checked.report.findings if each.kind != "device"]
    assert ["dropout" in line for line in found] == [True] * (target == "onnx")  # Its runtime's.
    assert not (checked.model.remarks or checked.model.reason)
    assert len(checked.model.inputs) == 2


@pytest.mark.parametrize("legacy", [False, True])
def test_noise_hides_no_fault(lab, legacy):
    source = "y = x + 5 * torch.randn_like(x)\nreturn y / len(x) ** 0.1  # TSL101"
    lab.check(source, "onnx", onnx_legacy=legacy).as_marked()


def test_an_operator_behind_noise_is_named(lab):
    source = "y = x + torch.rand_like(x)\nreturn F.logsigmoid(y * 200)  # TSL805"
    lab.check(source, "onnx", onnx_legacy=True).as_marked()


def test_noise_that_decides_a_size_or_a_choice_is_shared(lab):
    source = "kept = x[torch.rand_like(x) < 0.5]\nreturn kept + torch.randn_like(kept)"
    lab.check(source, "onnx", onnx_legacy=True).as_marked()
    lab.check("return F.gumbel_softmax(x).argmax(-1)", "onnx").as_marked()


def test_bernoulli_is_judged_by_what_the_runtime_makes_of_it(lab, tmp_path):
    import onnxruntime

    checked = lab.check("return torch.bernoulli(x.sigmoid())", "onnx", onnx_legacy=True)
    sure, path = torch.full((50,), 30.0), tmp_path / "coin.onnx"
    torch.onnx.export(lab.module.Model(), (sure,), path, input_names=["x"], dynamo=False)
    (coins,) = onnxruntime.InferenceSession(path).run(None, {"x": sure.numpy()})
    assert checked.verdict == ("ready" if coins.all() else "faulty")


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("return x + torch.randn_like(x)", "unchecked"),
        ("return x + 0 * torch.randn_like(x)", "ready"),
        ("return x + torch.randn_like(x), x / len(x)", "faulty"),
    ],
)
def test_where_noise_cannot_be_shared_shapes_alone_are_not_ready(lab, monkeypatch, source, verdict):
    monkeypatch.setattr(OnnxArtifact, "noise_kinds", lambda _: None)
    model = lab.check(source, "onnx", onnx_legacy=True).model
    assert model.verdict == verdict
    assert verdict != "unchecked" or "pass the noise in as an input" in model.reason

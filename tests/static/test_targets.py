"""What the static pass says depends on the exporter."""

import pytest

BODY = """
    if not torch.onnx.is_in_onnx_export():
        x = x / len(x)
    assert x.isfinite().all(){}
    x = self.conv(x) + torch.ones(3, device=x.device)
    return x / x.max().item(){}
"""


def test_the_legacy_onnx_exporter_has_the_faults_of_a_trace_but_for_pins(forward):
    forward(BODY.format("  # TSL806", ""), "--target", "onnx")
    forward(BODY.format("", "  # TSL301"), "--target", "onnx", "--onnx-legacy")


def test_the_cache_tells_the_two_onnx_exporters_apart(folder):
    folder.model(body="return x / x.max().item()")
    assert not folder.json("--target", "onnx")["findings"]
    (finding,) = folder.json("--target", "onnx", "--onnx-legacy")["findings"]
    assert finding["targets"] == ["onnx"]


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        ("script", "TorchScript cannot compile `x.relu().numpy()`"),
        ("script,export", "hands a tensor to NumPy"),
    ],
)
def test_what_a_script_refuses_is_not_said_to_be_frozen(folder, targets, words):
    folder.model(body="y = x.relu().numpy()\nreturn x + y")
    (finding,) = folder.json("--target", targets)["findings"]
    assert words in finding["message"]


@pytest.mark.parametrize(("target", "words"), [("trace", "is kept"), ("export", "has none")])
def test_a_branch_on_a_value_is_frozen_or_refused(folder, target, words):
    folder.model(body="return x / 255 if x.max() > 1 else x")
    (finding,) = folder.json("--target", target)["findings"]
    assert finding["message"].endswith(words)


def test_a_reentrant_checkpoint_is_not_held_against_export(forward):
    body = "return torch.utils.checkpoint.checkpoint(self.conv, x, use_reentrant=True)"
    forward(body + "  # TSL602", "--target", "trace")
    forward(body, "--target", "export")

"""Help that a user follows by hand must do no more harm than a fix."""

import json
import re

import pytest
import torch


def helps(folder, body, *flags):
    folder.model(body=body)
    report = json.loads(folder.run("--output-format", "json", *flags).out)
    return [each["help"] for each in report["findings"]]


@pytest.mark.parametrize("factor", ["float(x.shape[2]) / 37", "x.shape[2] / 37"])
def test_the_help_for_a_resize_says_that_a_size_changes_the_result(folder, factor):
    [text] = helps(folder, f"return torch.nn.functional.interpolate(x, scale_factor={factor})")
    assert "script_if_tracing" in text
    assert "changes eager results" in text
    assert "drop the `float()`" not in text


def test_the_help_for_a_minimum_keeps_its_formula_from_fractions(folder):
    [text] = helps(folder, "return x * min(64 / x.shape[2], 64 / x.shape[3])")
    assert "for whole numbers only" in text


def test_the_help_for_adaptive_pooling_says_that_it_changes_the_result(folder):
    body = "return torch.nn.functional.adaptive_max_pool2d(x, 3)"
    [text] = helps(folder, body, "--target", "onnx")
    assert "change eager results" in text


@pytest.mark.parametrize(
    ("target", "call"),
    [
        ("onnx", "x.median(1, keepdim=True).values"),
        ("openvino", "x.median(1, keepdim=True).values"),
        ("onnx", "x.kthvalue(2, 1, keepdim=True).values"),
        ("onnx", "torch.cdist(x, x, p=1)"),
        ("onnx", "torch.searchsorted(x, x, right=True)"),
        ("executorch", "torch.bucketize(x, x[0], right=True)"),
    ],
)
def test_the_formula_in_a_help_heeds_the_arguments_of_the_call(folder, target, call):
    [text] = helps(folder, f"return {call}", "--target", target, "--select", "TSL82")
    quoted = re.findall("`(.+?)`", text.partition(":")[2])
    formula = quoted[0].replace("<", "<=") if "<=" in quoted else quoted[0]
    formula += "".join(each for each in quoted if each.startswith("."))
    x = torch.arange(16.0).view(4, 4) ** 2
    names = dict.fromkeys(("x", "a", "b", "sorted", "values"), x)
    names |= {"torch": torch, "boundaries": x[0], "dim": 1, "k": 2, "p": 1}
    torch.testing.assert_close(eval(formula, names), eval(call, names))

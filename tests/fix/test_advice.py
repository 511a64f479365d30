"""Help that a user follows by hand must do no more harm than a fix."""

import json

import pytest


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

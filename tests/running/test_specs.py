from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tslint.core.errors import UsageError
from tslint.core.settings import DimBounds, ModelSettings
from tslint.dynamic.building.declared import example_at, size_choices
from tslint.dynamic.building.specs import (
    DeclaredDim,
    InputSpec,
    parse_input,
    parse_inputs,
    parse_reference,
    validate,
)


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ("float32[]", InputSpec("float32", ())),
        (
            "half[ batch , 3 ]",
            InputSpec("float16", (DeclaredDim("batch", None), DeclaredDim(None, 3))),
        ),
        ("int64[n=16] in 0..50257", InputSpec("int64", (DeclaredDim("n", 16),), None, (0, 50257))),
        ("mask=bool[2]", InputSpec("bool", (DeclaredDim(None, 2),), "mask")),
        (
            "torch.float[0] in -1.5..1e3",
            InputSpec("float32", (DeclaredDim(None, 0),), None, (-1.5, 1000)),
        ),
    ],
)
def test_input_is_read(text, spec):
    assert parse_input(text) == spec


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        (["1,3,224,224"], "write it as"),
        (["flaot32[1]"], "did you mean `float32`"),
        (["float32[-1,3]"], "`-1` is not a dimension"),
        (["float32[1,,3]"], "not a dimension"),
        (["float32[1] float32[2]"], "each input on its own"),
        (["int64[1] in 5..5"], "range is empty"),
        (["int64[1] in 0..1.5"], "whole numbers"),
        (["uint8[1] in 0..300"], "cannot hold"),
        (["float32[1] in 0..inf"], "cannot hold"),
        (["float32[n=2]", "float32[n=3]"], "`n` is both 2 and 3"),
        (["a=float32[1]", "float32[1]"], "name it too"),
        (["a=float32[1]", "a=float32[1]"], "given twice"),
    ],
)
def test_bad_input_names_its_cause(texts, words):
    with pytest.raises(UsageError, match=words):
        parse_inputs(texts)


@given(st.text("float32int[],=. 0-9bn²", max_size=30))
def test_any_text_is_read_or_refused(text):
    try:
        assert parse_input(f"float32[{text}").dtype == "float32"
    except UsageError as error:
        assert "bad input" in str(error)


def test_reference_splits_at_the_first_colon_that_is_no_drive():
    reference = parse_reference(r"C:\work\net.py:Net({'a': 1})")
    assert (reference.place, reference.expression) == (r"C:\work\net.py", "Net({'a': 1})")
    assert reference.is_file
    assert not parse_reference("torchvision.models:resnet18").is_file


@pytest.mark.parametrize(
    ("model", "more", "words"),
    [
        ("net.py", {}, "a colon"),
        ("net.py:Net(", {}, "not a Python expression"),
        ("net.py:Net", {"examples": "inputs"}, "bad examples"),
        ("net.py:Net", {"dims": {"lenght": DimBounds()}}, "did you mean `length`"),
        ("net.py:Net", {"dims": {"length": DimBounds(max=8)}}, "outside"),
    ],
)
def test_bad_model_settings(model, more, words):
    with pytest.raises(UsageError, match=words):
        validate(ModelSettings(model, Path(), ("int64[batch,length=16]",), **more))


def test_open_sizes_respect_their_bounds():
    specs = parse_inputs(["float32[batch,length]"])
    choices = list(size_choices(specs, {"length": DimBounds(min=40, max=100, step=20)}))
    assert {sizes["length"] for sizes in choices} == {40, 80, 100}
    assert choices[0]["batch"] == 1


def test_values_lie_in_their_range():
    specs = parse_inputs(["int32[500] in 3..6", "scale=float64[500] in 10..11"])
    example = example_at(specs, {}, seed=0)
    assert set(example.args[0].tolist()) == {3, 4, 5}
    assert 10 <= example.kwargs["scale"].min() < example.kwargs["scale"].max() < 11

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tslint.core.errors import UsageError
from tslint.core.settings import DimBounds, ModelSettings
from tslint.dynamic.probes.declared import example_at, size_choices
from tslint.dynamic.records.specs import (
    DeclaredDim,
    InputSpec,
    parse_input,
    parse_inputs,
    parse_reference,
    validate,
)
from tslint.dynamic.runtime.inputs import describe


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
        (["float32[-2,3]"], "`-2` is not a dimension"),
        (["float32[1,h=64:1088]"], "`--dim h=64..1088`"),
        (["float32[1,64-1088]"], "`--dim size=64..1088`"),
        (["int64[None,None]", "mask=bool[?,?]"], "which vary together"),
        (["float32[1] in 0...255"], "two ways.*`in 0..255`"),
        (["float32[1] in 255..0"], "smaller end first, as in `in 0..255`"),
        (["float32[1] in 0-255"], "not a range such as"),
        (["fp33[1]"], "did you mean `float32`"),
        (["float32[1,,3]"], "not a dimension"),
        (["float32[1] float32[2]"], "each input on its own"),
        (["int64[1] in 5..5"], "range is empty"),
        (["int64[1] in 0..1.5"], "whole numbers"),
        (["uint8[1] in 0..300"], "cannot hold"),
        (["float32[1] in 0..inf"], "cannot hold"),
        (["float32[n=2]", "float32[n=3]"], "`n` is both 2 and 3"),
        (["a=float32[1]", "float32[1]"], "name it too"),
        (["a=float32[1]", "a=float32[1]"], "given twice"),
        (["a=float32[1]", "a.b=float32[1]"], "given twice"),
        (["a[0]=float32[1]", "a.b=float32[1]"], "a list and a dict"),
        (["a[1]=float32[1]"], "lacks item 0"),
        (["float32[n/2]"], "not a dimension"),
        (["float32[n//0]"], "not a dimension"),
        (["float32[f(n)]"], "not a dimension"),
        (["float32[past+cur]"], "do not tell the size of `cur`"),
        (["int64[n] as masc"], "not a kind of mask"),
        (["int64[n] as additive mask"], "holds floats"),
    ],
)
def test_bad_input_names_its_cause(texts, words):
    with pytest.raises(UsageError, match=words):
        parse_inputs(texts)


@pytest.mark.parametrize("mark", ["None", "-1", "?", "*", "_", "null", "dynamic"])
def test_axes_with_no_name_vary_apart(mark):
    (spec,) = parse_inputs([f"float32[{mark},3,{mark}=64,{mark}]"])
    expected = [("axis0", None), (None, 3), ("axis2", 64), ("axis3", None)]
    assert [(dim.name, dim.size) for dim in spec.dims] == expected


def test_dtypes_are_read_as_other_tools_spell_them():
    spelt = "FLOAT32 fp32 fp16 BF16 f64 i64 u8 np.int32 Long".split()
    meant = "float32 float32 float16 bfloat16 float64 int64 uint8 int32 int64".split()
    assert [parse_input(f"{name}[1]").dtype for name in spelt] == meant


@given(st.text("float32int[],=. 0-9bn²+*/()", max_size=30))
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
    assert {sizes["length"] for sizes in choices} == {40, 60, 100}
    assert choices[0]["batch"] == 1


def test_related_sizes_and_nested_inputs_are_built():
    texts = [
        "a.x=int64[cur]",
        "b[1]=half[(n + 1)//2]",
        "a['y z']=bool[past+cur]",
        "b[0]=half[5*n,past]",
    ]
    specs = parse_inputs(texts)
    example = example_at(specs, {"cur": 2, "past": 3, "n": 7}, seed=0)
    described = ("a['x']=int64[2]", "a['y z']=bool[5]", "b[0]=float16[35,3]", "b[1]=float16[4]")
    assert describe(example) == described
    assert [spec.path for spec in specs] == [spec.path for spec in parse_inputs(described)]


def test_values_lie_in_their_range():
    specs = parse_inputs(["int32[500] in 3..6", "scale=float64[500] in 10..11"])
    example = example_at(specs, {}, seed=0)
    assert set(example.args[0].tolist()) == {3, 4, 5}
    assert 10 <= example.kwargs["scale"].min() < example.kwargs["scale"].max() < 11

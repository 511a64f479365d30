"""Where releases of torch differ, tslint says what the installed one does.

`make matrix` runs these on the older releases.
"""

import pytest
import torch
import torchscript

pytestmark = pytest.mark.filterwarnings("ignore")
SHAPES = ((2, 4, 8, 8), (2, 4, 16, 16))


def plain_trace_is_wrong(model):
    examples = [torch.randn(shape) for shape in SHAPES]
    try:
        traced = torchscript.trace(model, examples[0], check_trace=False)
        return not all(torch.equal(traced(x), model(x)) for x in examples)
    except (RuntimeError, TypeError):
        return True


@pytest.mark.parametrize(
    "call",
    [
        "torch.roll(x, h // 2, 2)",
        "F.avg_pool2d(x, h)",
        "F.avg_pool2d(x, 2, stride=h // 8)",
        "F.avg_pool2d(x, 2, stride=h // 4)",
        "F.max_pool2d(x, 2, h // 8)",
        "F.max_pool1d(x.flatten(2), h)",
        "F.conv2d(x, x.new_ones(1, 4, 1, 1), padding=h // 4)",
        "x.sum(h // 8)",
    ],
)
def test_a_lone_size_for_a_list_is_blamed_at_its_line_alone(lab, call):
    model = lab.write(f"h = x.shape[2]\ny = {call}\nreturn y + 1")
    assert [lab.line(fault.span) for fault in lab.outcome(*SHAPES).faults] == [f"y = {call}"]
    assert plain_trace_is_wrong(model())


def test_a_size_in_a_tuple_is_sound(lab):
    model = lab.write("return torch.roll(x, (x.shape[2] // 2,), (2,))")
    assert not lab.outcome(*SHAPES).faults
    assert not plain_trace_is_wrong(model())


@pytest.mark.parametrize("cast", ["type", "to"])
def test_a_cast_is_a_pin_only_where_the_trace_names_a_device(lab, cast):
    model = lab.write(f"return x.double().{cast}(x.dtype)")
    code = torchscript.trace(model(), torch.ones(2)).code
    found = [(fault.code, fault.help) for fault in lab.outcome((2, 4)).faults]
    assert found == [("TSL405", "use `.to(dtype)`")] * ("device" in code)


def test_the_legacy_onnx_exporter_passes_a_sound_model_and_blames_a_faulty_one(lab):
    lab.check("return x.relu() * 2", "onnx", onnx_legacy=True).as_marked()
    lab.check("return x / float(x.shape[2])  # TSL101", "onnx", onnx_legacy=True).as_marked()


@pytest.mark.parametrize(
    ("version", "needs"),
    [
        ("2.0.1", {"trace": "2.1", "script": "2.1", "export": "2.8", "onnx": "2.1"}),
        ("2.1.0a0+b5021ba", {"export": "2.8", "onnx": "2.8"}),
    ],
)
def test_a_target_that_needs_a_later_torch_is_unchecked(lab, monkeypatch, version, needs):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    for model in lab.check("return x * 2", "trace", "script", "export", "onnx").report.models:
        assert model.verdict == ("unchecked" if model.target in needs else "ready")
        if model.target in needs:
            assert f"torch {needs[model.target]} or later, and this is {version}" in model.reason


def test_the_dynamic_pass_does_not_start_on_a_torch_before_the_range(lab, monkeypatch):
    lab.file("net.py", "SOUND")
    lab.file("site/torch-1.13.1.dist-info/METADATA").write_text("Name: torch\nVersion: 1.13.1\n")
    monkeypatch.syspath_prepend(lab.folder / "site")
    report = lab.run()
    assert not report.models
    assert "needs torch 2.1 or later, and this is 1.13.1" in report.errors[0]


@pytest.mark.skipif(torch.__version__ < "2.8", reason="`export` needs torch 2.8")
def test_what_export_makes_of_dot_data_is_blamed_on_it(lab):
    """torch 2.8 makes a program that returns a fake tensor, where later releases refuse."""
    lab.check(
        "y = x[..., :4].data  # TSL304\nreturn y.sigmoid() + x[..., 4:8]", "export"
    ).as_marked()

"""A quantised file is judged over all inputs, and each group of channels on its own scale."""

import pytest
import torch

import tslint

quantization = pytest.importorskip("onnxruntime.quantization")
pytestmark = pytest.mark.filterwarnings("ignore")

LAYERS = "self.net = nn.Sequential(nn.Linear(12, 64), nn.ReLU(), nn.Linear(64, {}))"


class Rows(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = iter([{"x": torch.randn(2000, 12).sign().numpy()}])

    def get_next(self):
        return next(self.left, None)


@pytest.fixture
def report_for(lab, export_file):
    def report_for(forward, channels, *examples, exported=None, is_static=False, **options):
        def built(body):
            torch.manual_seed(0)
            return lab.write(f"y = self.net(x)\n{body}", LAYERS.format(channels))().eval()

        full = export_file(built(exported or forward), torch.ones(2, 12), "onnx")
        if is_static:
            quantization.quantize_static(full, "int8.onnx", Rows())
        else:
            quantization.quantize_dynamic(full, "int8.onnx")
        inputs = options.pop("inputs", () if examples else "float32[batch=2,12] in -1..1")
        return tslint.check(
            built(forward), *examples, artifact="int8.onnx", inputs=inputs, cache=False, **options
        )

    return report_for


@pytest.mark.parametrize("score", [1, 0.02])
def test_scores_that_are_lost_beside_boxes_are_named(report_for, score):
    forward = f"return torch.cat([y[:, :4].sigmoid() * 640, y[:, 4:].sigmoid() * {score}], 1)"
    assert report_for(forward, 7).exit_code == 0
    (finding,) = report_for(forward, 7, is_static=True).findings
    assert finding.code == "TSL934" and "channels 4 to 6 of axis 1" in finding.message


@pytest.mark.parametrize(
    "forward",
    [
        "return y * 50_000",
        "return y, y.argmax(1)",
        "return (y - 0.3).relu()",
        "return (y + 9 * torch.eye(200)[0]).softmax(1)",
        "return (y + 12 * torch.eye(200)[0]).log_softmax(1)",
    ],
)
def test_a_file_within_the_tolerance_is_ready(report_for, forward):
    assert report_for(forward, 200).exit_code == 0


def test_a_calibrated_file_gets_other_values_only_within_a_declared_range(report_for):
    rows = 2 * torch.rand(50, 12, generator=torch.Generator().manual_seed(0)) - 1
    (model,) = report_for("return y", 5, (rows,), is_static=True).models
    assert model.verdict == "ready" and "it is calibrated" in model.remarks[-1]
    wide = "float32[batch=2,12] in -9..9"
    assert report_for("return y", 5, inputs=wide, is_static=True).exit_code == 1


@pytest.mark.parametrize(
    ("forward", "exported"),
    [
        ("return (y / 4).log_softmax(1)", "return (-y / 4).log_softmax(1)"),
        ("return (y > 0.45).long()", "return (y > 9).long()"),
    ],
)
def test_an_error_that_is_small_but_takes_all_meaning_is_past_the_tolerance(
    report_for, forward, exported
):
    assert report_for(forward, 5000).exit_code == 0
    assert report_for(forward, 5000, exported=exported).findings[0].code == "TSL934"


def test_a_value_near_zero_is_judged_on_the_scale_of_the_others(report_for):
    rows = torch.randn(100, 12, generator=torch.Generator().manual_seed(0))
    forward = "return y - self.net(torch.ones_like(x))"
    assert report_for(forward, 1, (rows,), (torch.ones(1, 12) * 1.001,), probes=0).exit_code == 0


def test_other_labels_add_up_over_inputs_that_show_nothing_alone(report_for):
    rows = [(each,) for each in torch.randn(150, 1, 12, generator=torch.Generator().manual_seed(0))]
    wrong = "return y.argmax(1) + (x[:, 0] > 0.8)"
    (finding,) = report_for("return y.argmax(1)", 5, *rows, exported=wrong, probes=0).findings
    assert finding.code == "TSL934" and "of 150 integers" in finding.evidence[0].message

"""Faults of a file that ordinary inputs, or a comparison by position, would pass."""

import copy

import pytest
import torch
import torchscript
from torch import nn

import tslint

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore")

IDS = torch.zeros(2, 5, dtype=torch.long)


def checked(model, path, inputs, **options):
    return tslint.check(model, artifact=path, inputs=inputs, cache=False, **options)


def only_finding(report):
    (finding,) = (each for each in report.findings if each.fails_run)
    return finding


def words(lab, forward="return self.words(x).mean(1)", rows=3000):
    return lab.write(forward, f"self.words = nn.Embedding({rows}, 4)")().eval()


@pytest.mark.parametrize("shift", [0, 2])
def test_ids_with_no_range_reach_the_end_of_the_table(lab, export_file, shift):
    model = words(lab, f"return self.words(x + {shift}).mean(1)")
    assert checked(model, export_file(model, IDS, "onnx", (0, 1)), "int64[batch,n]").exit_code == 0
    old = copy.deepcopy(model)
    old.words = nn.Embedding.from_pretrained(model.words.weight[:-1])
    report = checked(model, export_file(old, IDS, "onnx", (0, 1)), "int64[batch,n]")
    assert "idx=2999" in only_finding(report).evidence[0].message


@pytest.mark.parametrize(
    ("forward", "shape", "inputs"),
    [
        ("return self.words(x)", (2,), "int64[batch=1]"),
        ("return self.words(x[:, 1]) + self.kinds(x[:, 0])", (2, 2), "int64[batch=8,2]"),
        ("return self.words(x + torch.tensor([0, 2500])).sum(1)", (2, 2), "int64[batch=8,2]"),
    ],
)
def test_ids_reach_each_table_whatever_their_layout(lab, export_file, forward, shape, inputs):
    model = lab.write(
        forward, "self.words, self.kinds = nn.Embedding(3000, 4), nn.Embedding(3, 4)"
    )()
    ids = torch.zeros(shape, dtype=torch.long)
    assert checked(model, export_file(model, ids, "onnx"), inputs).exit_code == 0
    old = copy.deepcopy(model)
    old.words.weight.data[2700:] = 0
    assert checked(model, export_file(old, ids, "onnx"), inputs).exit_code == 1


def test_lengths_reach_the_end_of_their_axis(lab):
    forward = "return (x * (torch.ones_like(x).cumsum(1) <= lengths{}[:, None])).sum(1)"
    twin = lab.write(forward.format(".clamp(max=400)"), signature="x, lengths")()
    torchscript.trace(twin, (torch.ones(2, 32), torch.tensor([3, 4]))).save("net.pt")
    model = lab.write(forward.format(""), signature="x, lengths")()
    inputs = ["float32[batch=8,n]", "lengths=int64[batch]"]
    assert checked(model, "net.pt", inputs, dims={"n": "1..512"}).exit_code == 1


def test_every_id_of_a_table_is_tried(lab, export_file):
    twin = words(lab, "return self.words(x).mean(1) + (x == 1777).any(1, keepdim=True)")
    path, model = export_file(twin, IDS, "trace"), words(lab)
    model.load_state_dict(twin.state_dict())
    assert only_finding(checked(model, path, "int64[batch,5] in 0..3000")).code == "TSL933"


@pytest.mark.parametrize("target", ["onnx", "export"])
def test_one_stale_row_is_found_in_a_table_too_large_to_sweep(lab, export_file, target):
    model = words(lab, rows=200_000)
    report = checked(model, export_file(model, IDS, target, ()), "int64[2,5]")
    assert report.exit_code == 0
    assert "`x` was given 3,200 of its 200,000 values" in report.models[0].remarks
    old = copy.deepcopy(model)
    old.words.weight.data[123_457] += 1
    assert checked(model, export_file(old, IDS, target, ()), "int64[2,5]").exit_code == 1


def test_integers_that_index_no_table_stay_small_and_the_report_says_so(lab, export_file):
    model = words(lab, "return self.words.weight[: x.max() + 1].sum(0) * x.sum()")
    (result,) = checked(model, export_file(model, IDS, "trace"), "int64[batch,5]").models
    assert any("`x` was given no integer above 9" in each for each in result.remarks)


@pytest.mark.parametrize(
    "test",
    [
        "((x > 0.4171) & (x < 0.4176)).any()",
        "x.mean() > 0.9",
        "(x == 0).any() & (torch.ones_like(x[0, :, 0]).sum() > 300)",
        "(x[:, -1].mean() - x[:, 0].mean() > 0.4) & (torch.ones_like(x[0, :, 0]).sum() > 300)",
    ],
)
def test_rare_and_structured_values_are_tried(lab, export_file, test):
    path = export_file(lab.write(f"return x + ({test})")(), torch.rand(2, 6, 20), "trace")
    model, inputs = lab.write("return x + 0")(), "float32[batch=2,n=6,20] in 0..1"
    assert only_finding(checked(model, path, inputs)).code == "TSL933"


@pytest.mark.parametrize("target", ["trace", "export", "onnx"])
@pytest.mark.parametrize("test", ["torch.ones_like(x[0]).sum() == 1237", "(x == 0.71875).any()"])
def test_a_number_that_only_the_file_tests_for_is_tried(lab, export_file, target, test):
    path = export_file(lab.write(f"return x + ({test})")(), torch.rand(2, 6), target, (0, 1))
    model = lab.write("return x + 0")()
    assert only_finding(checked(model, path, "float32[batch=2,n=6] in 0..1")).code == "TSL933"


PAIR = "self.mean, self.spread = nn.Linear(4, 3), nn.Linear(4, 3)"
RESULTS = {
    "dict": "return {{'{}': self.{}(x), '{}': self.{}(x)}}",
    "named tuple": "return namedtuple('Pair', '{0} {2}')(self.{1}(x), self.{3}(x))",
}


def pair(lab, kind, *names):
    torch.manual_seed(0)
    return lab.write(
        RESULTS[kind].format(*names), PAIR, more="from collections import namedtuple"
    )()


@pytest.mark.parametrize("kind", RESULTS)
@pytest.mark.parametrize(
    ("order", "names", "is_right"),
    [
        (("mean", "spread"), ["mean", "spread"], True),
        (("mean", "spread"), ["first", "second"], True),
        (("spread", "mean"), ["Spread", "Mean"], True),
        (("mean", "spread"), ["spread", "mean"], False),
        (("mean", "spread"), ["spread", "other"], False),
    ],
)
def test_onnx_outputs_are_read_by_name(lab, kind, order, names, is_right):
    twin = pair(lab, kind, order[0], order[0], order[1], order[1])
    torch.onnx.export(twin, (torch.ones(2, 4),), "net.onnx", output_names=names, dynamo=False)
    model = pair(lab, kind, "mean", "mean", "spread", "spread")
    report = checked(model, "net.onnx", "float32[2,4]", probes=2)
    assert report.exit_code == (not is_right)
    assert is_right or "`spread` holds the model's `mean`" in only_finding(report).message


@pytest.mark.parametrize("target", ["trace", "export"])
@pytest.mark.parametrize(
    ("names", "says"),
    [
        (("spread", "spread", "mean", "mean"), None),
        (("spread", "mean", "mean", "spread"), "misnamed"),
        (("mean", "mean", "std", "spread"), "returns no `spread`"),
    ],
)
def test_a_dict_is_read_by_key(lab, target, names, says):
    twin, x = pair(lab, "dict", *names), torch.ones(2, 4)
    if target == "trace":
        torchscript.trace(twin, x, strict=False).save(path := "net.pt")
    else:
        torch.export.save(torch.export.export(twin, (x,)), path := "net.pt2")
    model = pair(lab, "dict", "mean", "mean", "spread", "spread")
    report = checked(model, path, "float32[2,4]", probes=2)
    assert says in only_finding(report).message if says else report.exit_code == 0


@pytest.mark.parametrize("legacy", [False, True])
def test_dropout_that_the_runtime_removes_is_a_fault_and_its_cure_is_none(lab, legacy):
    lost = "y = F.dropout(x.relu(), 0.4, training=True)  # TSL805\nreturn y + torch.randn_like(x)"
    assert "rand_like" in lab.check(lost, "onnx", onnx_legacy=legacy).as_marked().finding.help
    cured = "return x * (torch.rand_like(x) >= 0.4) / (1 - 0.4)"
    lab.check(cured, "onnx", onnx_legacy=legacy).as_marked()

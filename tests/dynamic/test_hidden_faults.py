"""Faults that hide from ordinary probes, and sound models that must not look faulty."""

import pytest
import torch

from tslint.core.settings import DimBounds
from tslint.dynamic.records.subject import TensorSpec

ROWS = (2, 12, 4)


def statuses(report):
    return [finding.status for finding in report.findings]


@pytest.mark.parametrize(
    "forward",
    [
        "n = int(x.shape[1])\nreturn x / 2 if n > 300 else x",
        "n = int(x.shape[1] * 2)\nreturn x * {True: 2, False: 1}[n >= 901]",
        "peak = x.max().item()\nreturn x / 2 if peak > 5000 else x",
    ],
)
def test_a_test_on_a_plain_number_is_crossed(lab, forward):
    lab.write(forward)
    report = lab.report(lab.subject(ROWS))
    assert statuses(report) == ["confirmed"]


@pytest.mark.parametrize(
    ("forward", "status"),
    [
        ("n = int(x.shape[1])\nreturn x / 2 if n > 300 else x", "suspected"),
        ("return torch.cat([x + 1000, x.sigmoid() / 1e3 / float(x.shape[1])], 2)", "suspected"),
        ("n = int(x.shape[1])\nreturn x + (n - n)", "refuted"),
    ],
)
def test_a_number_is_refuted_only_if_no_value_of_it_changes_the_output(lab, forward, status):
    lab.write(forward)
    assert statuses(lab.report(lab.subject(ROWS, (2, 13, 4)), probes=0)) == [status]


@pytest.mark.parametrize("forward", ["return x * 0 / 0", "return x[x > 1e9]"])
def test_outputs_with_nothing_to_compare_are_not_ready(lab, forward):
    lab.write(forward)
    assert "nothing to compare" in lab.outcome(ROWS).unchecked


def test_a_calls_arguments_given_as_two_examples_are_not_ready(lab):
    lab.write("return self.table(x)", "self.table = nn.Embedding(9, 2)", "x, mask=None")
    outcome = lab.outcome([torch.randint(9, (1, 8))], [torch.ones(1, 8, dtype=torch.bool)])
    assert "each example is one call" in outcome.unchecked


@pytest.mark.parametrize(("bounds", "codes"), [(DimBounds(), ["TSL201"]), (DimBounds(min=1), [])])
def test_an_empty_input_is_tried_where_the_model_provides_for_it(lab, bounds, codes):
    lab.write("if x.numel() == 0:\n    return x.new_zeros(4)\nreturn x.max(0).values")
    outcome = lab.outcome((3, 4), specs=(TensorSpec(("rows", None)),), bounds={"rows": bounds})
    assert [fault.code for fault in outcome.faults] == codes


@pytest.mark.parametrize(("values", "codes"), [(None, ["TSL303"]), ((1, 5), [])])
def test_an_integer_that_the_model_tests_for_is_tried_unless_ruled_out(lab, values, codes):
    lab.write("return x if t[0] == 0 else x + 1", signature="x, t")
    specs = TensorSpec(), TensorSpec(values=values)
    outcome = lab.outcome([torch.randn(1, 4), torch.tensor([3])], specs=specs)
    assert [fault.code for fault in outcome.faults] == codes


def test_counts_are_varied_with_their_sum_kept(lab):
    forward = "return torch.stack([part.mean(0) for part in x.split(counts.tolist())])"
    lab.write(forward, signature="x, counts")
    outcome = lab.outcome([torch.randn(60, 2), torch.tensor([7, 42, 11])])
    assert [fault.code for fault in outcome.faults] == ["TSL301"]


def test_tokens_that_must_make_a_square_are_varied(lab):
    lab.write("side = int((x.size(1) - 1) ** 0.5)\nreturn x[:, 1:].unflatten(1, (side, side))")
    assert [fault.code for fault in lab.outcome((1, 17, 8)).faults] == ["TSL101"]


def test_no_threshold_leads_to_an_image_one_pixel_wide(lab):
    lab.write("return x / max(x.size(3) - 1, 1)")
    assert lab.outcome((1, 2, 8, 8)).faults == ()


@pytest.mark.parametrize(
    "layers",
    [
        "nn.ModuleList(nn.Linear(2, 2) for _ in range(3))",
        "nn.ModuleList(nn.Linear(2, 2) for _ in range(70))",
        "nn.Sequential(*(nn.Linear(2, 2) for _ in range(3)))",
    ],
)
def test_an_axis_with_a_layer_for_each_entry_is_fixed(lab, layers):
    body = "return torch.cat([self.fields[i](x[:, i]) for i in range(x.size(1))], 1)"
    lab.write(body, f"self.fields = {layers}")
    assert lab.outcome((5, 3, 2)).faults == lab.outcome((5, 2, 2)).faults == ()


def test_an_axis_that_ends_with_a_table_is_not_fixed_by_layers_of_that_number(lab):
    init = "self.table, self.layers = nn.Embedding(8, 2), nn.ModuleList([nn.ReLU()] * 8)"
    lab.write("return (x + self.table(torch.arange(x.size(1)))) / int(x.size(1))", init)
    assert "TSL101" in [fault.code for fault in lab.outcome((5, 3, 2)).faults]


def test_an_input_that_makes_the_model_exit_is_dropped(lab):
    lab.write("if x.size(1) > 12:\n    raise SystemExit('too long')\nreturn x / len(x)")
    assert [fault.code for fault in lab.outcome(ROWS).faults] == ["TSL101"]


def test_a_sparse_input_is_probed(lab):
    lab.write("return torch.sparse.mm(edges, x) / len(x)", signature="x, edges")
    outcome = lab.outcome([torch.randn(5, 3), torch.eye(5).to_sparse()])
    assert [fault.code for fault in outcome.faults] == ["TSL101"]


def test_weights_on_the_meta_device_are_unchecked(lab):
    lab.write("return self.fc(x)", "self.fc = nn.Linear(4, 2, device='meta')")
    assert "meta device" in lab.outcome(ROWS).unchecked


def test_a_gpu_pin_is_not_blamed_on_a_move_to_the_cpu_in_its_line(lab):
    pack = "nn.utils.rnn.pack_padded_sequence(x, n.cpu(), True, enforce_sorted=False)"
    lab.write(f"return nn.utils.rnn.pad_packed_sequence({pack})[0]", signature="x, n")
    given = [torch.randn(ROWS), torch.tensor([5, 12])]
    (fault,) = lab.outcome(given, settings={"device": "cuda", "probes": 0}).faults
    assert (fault.code, "sort the batch" in fault.help) == ("TSL403", True)


@pytest.mark.parametrize(("guessed", "status"), [(True, "confirmed"), (False, "refuted")])
def test_a_made_up_example_is_traced_on_both_sides_of_a_branch(lab, guessed, status):
    lab.write("return x if x.size(1) <= 8 else x[:, -8:]")
    (finding,) = lab.report(lab.subject((2, 12), guessed=guessed)).findings
    assert finding.status == status
    assert [e.traced_with for e in finding.evidence] == [("float32[2,6]",)] * guessed


def test_a_number_that_sizes_a_tensor_is_never_made_huge(lab, capsys):
    forward = """
        side = math.ceil(x.size(1) / 64) * 64
        print(side)
        return F.pad(x, (0, 0, 0, side - x.size(1)))[:, : x.size(1)]
    """
    lab.write(forward)
    assert [fault.code for fault in lab.outcome(ROWS).faults] == ["TSL101"]
    assert max(map(int, capsys.readouterr().out.split())) <= 1024


@pytest.mark.parametrize(
    ("forward", "shape"),
    [
        ("return x[..., ::2] if x.shape[3] > 1333 else x", (2, 3, 32, 32)),
        ("n = int(x.shape[1])\nreturn x[:, 1:] if n == 197 else x", ROWS),
        ("n = int(x.shape[1])\nreturn x[:, 1:] if n in (50, 197) else x", ROWS),
        ("n = int(x.shape[1])\nreturn x[:, 1:] if n == self.tokens else x", ROWS),
        ("return torch.cat([x[:, i : i + 1024] for i in range(0, x.shape[1], 1024)], 1)", ROWS),
        ("return x[:, : max(int(x.shape[1]), 512)] * 1", ROWS),
        ("return torch.cat([piece * 2 for piece in x.split(2048, dim=1)], 1)", ROWS),
        ("return torch.cat(torch.split(x, split_size_or_sections=300, dim=1), 1)", ROWS),
        ("return x.nan_to_num() if torch.isnan(x).any() else x * 1", ROWS),
        ("return x.nan_to_num() if math.isnan(x.sum().item()) else x * 1", ROWS),
        ("return x.nan_to_num() if np.isnan(x.numpy()).any() else x * 1", ROWS),
        ("return x * 1 if x.isfinite().all() else x.clamp(-1, 1)", ROWS),
        ("return x * 2 if random.random() < 0.005 else x * 1", ROWS),
        ("return x * 2 if np.random.rand() > 0.995 else x * 1", ROWS),
    ],
)
def test_a_branch_that_is_seldom_taken_is_reached(lab, forward, shape):
    lab.write(forward, "self.tokens = 257", more="import random\nimport numpy as np")
    assert statuses(lab.report(lab.subject(shape))) == ["confirmed"]


def test_a_declared_range_rules_out_nan(lab):
    lab.write("return x.nan_to_num() if torch.isnan(x).any() else x * 1")
    assert lab.outcome(ROWS, specs=(TensorSpec(values=(0, 1)),)).faults == ()


@pytest.mark.skipif(torch.__version__ < "2.13", reason="an unsupported tracer adds a remark")
def test_masked_logits_do_not_make_the_output_seem_deaf(lab):
    lab.write("return x.masked_fill(torch.arange(4) == 0, -1e9)")
    assert lab.outcome(ROWS).remarks == ()


@pytest.mark.parametrize(
    "pieces", ["x.split(10**7, 1)", "[x[:, i : i + 10**7] for i in range(0, x.shape[1], 10**7)]"]
)
def test_pieces_longer_than_any_probe_stay_suspected(lab, pieces):
    lab.write(f"return torch.cat({pieces}, 1)")
    report = lab.report(lab.subject(ROWS, specs=(TensorSpec(("batch", "length", None)),)))
    assert [(each.status, each.severity) for each in report.findings] == [("suspected", "warning")]

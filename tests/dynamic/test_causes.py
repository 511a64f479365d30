"""A line is confirmed only if the difference follows it."""

import pytest
import sympy
import torch

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.targets.program.guard_faults import guard_faults
from tslint.dynamic.targets.program.guards import Guard
from tslint.dynamic.targets.refused.causes import advised
from tslint.locate import Site


def padded(pads, steps, left=False):
    padding = torch.arange(steps) < torch.tensor(pads)[:, None]
    states = torch.randn(len(pads), steps, 8, generator=torch.Generator().manual_seed(0))
    return Example((states, padding if left else padding.flip(1)))


ENCODER = """
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
            self.encoder = nn.TransformerEncoder(layer, 1{})

        def forward(self, x, padding):
            states = self.encoder(x, src_key_padding_mask=padding){}
            return states.mean(1)
"""
RIGHT = {"examples": (padded([0, 0], 6), padded([0, 2, 4], 7))}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_fast_path_is_part_of_the_reference(lab, device):
    source = ENCODER.format("", "  # TSL306")
    finding = lab.check(source, "export", subject=RIGHT, device=device).as_marked().finding
    assert "fast path" in finding.message
    assert "`enable_nested_tensor=False`" in finding.help


def test_the_cure_for_a_fast_path_works(lab):
    lab.check(
        ENCODER.format(", enable_nested_tensor=False", ""), "export", subject=RIGHT
    ).as_marked()


def test_a_tie_that_the_fast_path_rounds_otherwise_is_no_fault(lab):
    source = ENCODER.format(", enable_nested_tensor=False", "")
    lab.check(
        source.replace("states.mean(1)", "states.sum(2).argsort()"), "export", subject=RIGHT
    ).as_marked()


def test_torchscript_keeps_the_fast_path_and_a_trace_loses_its_test(lab):
    lab.check(ENCODER.format("", ""), "trace", "script", subject=RIGHT).as_marked()
    both = {"examples": (*RIGHT["examples"], padded([0, 3], 6, left=True))}
    finding = lab.check(ENCODER.format("", "  # TSL306"), "trace", subject=both).as_marked().finding
    assert "padding on the right" in finding.message


LEFT = {"examples": (padded([0, 0], 8), padded([0, 0], 1), padded([0, 2, 4], 7, left=True))}
FUNCTION = """
    class Model(nn.Module):
        def forward(self, x, padding):
            h, places = x[:, None], torch.arange(x.shape[1])
            allowed = (places[:, None] >= places) & ~padding[:, None, None]
            causal = h.shape[2] > 1 and allowed is None
            out = F.scaled_dot_product_attention(h, h, h, allowed, is_causal=causal){}
            return out{}
"""
LAYER = """
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.attend = nn.MultiheadAttention(8, 2, batch_first=True)

        def forward(self, x, padding):
            places = torch.arange(x.shape[1])
            out, _ = self.attend(x, x + 1, x, padding, False, places[:, None] < places){}
            return out{}
"""


@pytest.mark.parametrize("source", [FUNCTION, LAYER], ids=["function", "layer"])
def test_a_masked_row_is_blamed_on_the_attention_and_the_cure_works(lab, source):
    finding = lab.check(source.format("  # TSL805", ""), "onnx", subject=LEFT).as_marked().finding
    assert "left padding" in finding.message
    assert "only the places that `padding` pads differ" in finding.evidence[0].message
    cure = finding.help.split("`")[1].removeprefix("out")
    lab.check(source.format("", cure), "onnx", subject=LEFT).as_marked()


def test_a_masked_row_that_reaches_real_tokens_is_not_called_harmless(lab):
    source = FUNCTION.format("  # TSL805", " + out.mean(2, keepdim=True)")
    finding = lab.check(source, "onnx", subject=LEFT).as_marked().finding
    assert "real tokens are right" not in finding.evidence[0].message


def test_a_size_that_an_operator_only_looked_at_is_not_blamed_for_the_batch(lab):
    source = """
        canvas = torch.zeros(1, *x.shape[1:])
        for place in canvas:
            place[: x.shape[1], : x.shape[2]].copy_(x[0])
        return canvas * sum(row.sum() for row in x)  # TSL202
    """
    lab.check(source, "onnx", shapes=((1, 4, 8), (1, 5, 9), (2, 4, 8), (2, 6, 7))).as_marked()


def test_a_size_of_one_that_is_built_in_is_no_fault_of_the_translation(lab):
    source = """
        first = [row.sum(0) for row in x][-1]  # TSL202
        return x.mean((1, 2))[:, None] * first
    """
    lab.check(source, "onnx", shapes=((1, 4, 8), (2, 4, 8))).as_marked()


def test_a_larger_example_is_advised_where_an_operator_builds_in_a_size_of_one(lab):
    lab.write("return self.lstm(x)[0]", "self.lstm = nn.LSTM(8, 8, batch_first=True)")
    bench = Bench(lab.subject((1, 4, 8), (2, 4, 8)), lab.settings(probes=0), lab.folder, False)
    (batch,) = bench.dims
    call = Site(str(lab.path), len(lab.path.read_text().splitlines()))
    guard = Guard(sympy.Eq(sympy.Symbol(batch.name), 1), (call,))

    faults = guard_faults(bench, [guard], Mismatch(bench.probes[1], "it differs"))

    (fault,) = advised(bench, faults, "onnx")
    assert "export with a larger `x.shape[0]`" in fault.help and "length" not in fault.message


HARMLESS = "y = x.contiguous() if x.shape[2] > 10 else x\n"


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize(
    "fault",
    [
        "y = F.logsigmoid(y * 200).clamp(min=-999) + 500  # TSL805",
        "y = y / len(x)  # TSL101",
        "y = y * (2 if torch.onnx.is_in_onnx_export() else 3)  # TSL306",
    ],
)
def test_a_harmless_guard_is_not_blamed_for_the_fault_beside_it(lab, fault, legacy):
    lab.check(f"{HARMLESS}{fault}\nreturn y.relu() + 1", "onnx", onnx_legacy=legacy).as_marked()


def test_an_operator_whose_difference_is_masked_out_is_not_blamed(lab):
    source = """
        tail = F.logsigmoid(x * 200).clamp(min=-1)
        y = F.logsigmoid((tail + x) * 200)  # TSL805
        return y.transpose(0, 1).flatten(1)
    """
    finding = lab.check(source, "onnx", onnx_legacy=True).as_marked().finding
    assert "`log_sigmoid`" in finding.message


@pytest.mark.parametrize(
    ("call", "legacy"), [("F.logsigmoid(x)", False), ("torch.bernoulli(p)", True)]
)
def test_the_cure_for_an_operator_works(lab, call, legacy):
    def check(expression):
        source = f"p, x = x.sigmoid(), x * 200\nreturn {expression}"
        return lab.check(source, "onnx", onnx_legacy=legacy)

    if check(call).verdict == "ready":
        pytest.skip("this ONNX Runtime computes it as torch does")
    check(check(call).finding.help.split("`")[1]).as_marked()


@pytest.mark.parametrize("scaled", ["x * 1.000005", "x / 0.999995", "x - 1e-9"])
def test_whatever_the_optimiser_drops_is_blamed_at_its_own_call(lab, scaled):
    source = f"""
        def nudged(x):
            return {scaled}  # TSL805

        class Model(nn.Module):
            def forward(self, x):
                x = (x * 1.0 + 0.0).floor().double()
                return (nudged(x) - x).sign()
    """
    finding = lab.check(source, "onnx").as_marked().finding
    assert f"drops this {float(scaled.split()[-1])}" in finding.message
    assert lab.check(source, "onnx", subject={"options": {"optimize": False}}).verdict == "ready"


def test_a_constant_that_is_added_to_a_python_number_is_blamed_on_the_optimiser(lab):
    source = """
        x = x.relu().floor() * (x > 9)
        return x / (x.max().item() + 1e-8)  # TSL805
    """
    assert "optimize=False" in lab.check(source, "onnx").as_marked().finding.help


def test_two_dropped_constants_are_both_blamed_behind_a_refusal(lab):
    source = """
        x = x.relu().floor() * (x.median(1, keepdim=True).values > 9)  # TSL801
        first = x / (x + 1e-10)  # TSL805
        return first, (x + 1e-9).log()  # TSL805
    """
    lab.check(source, "onnx").as_marked()


def test_a_tiny_constant_that_the_optimiser_drops_is_blamed_and_the_cure_works(lab):
    source = """
        x = (x + 1e-9).relu().floor()
        norm = x.pow(2).sum(1, keepdim=True).sqrt(){}
        return x / norm * 2
    """
    finding = lab.check(source.format(" + 1e-10  # TSL805"), "onnx").as_marked().finding
    assert "drops this 1e-10" in finding.message
    for cure in (" + 1e-7", ".clamp(min=1e-10)"):
        assert lab.check(source.format(cure), "onnx").verdict == "ready"

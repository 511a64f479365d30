"""A cause that is no single operator is named, and the advice for it is exported and compared."""

import re
from textwrap import dedent, indent
from typing import NamedTuple

import pytest
import torch

from tslint.core.settings import DimBounds
from tslint.dynamic.records.subject import TensorSpec
from tslint.dynamic.targets.program.messages import first_sentence, suggestion, tidy


class Case(NamedTuple):
    init: str
    faulty: str
    advice: str
    cured: str
    target: str = "onnx"
    legacy: bool = False
    slack: float = 1e-5


def model(init, forward):
    methods = {"__init__(self)": f"super().__init__()\n{dedent(init)}", "forward(self, x)": forward}
    body = (f"def {head}:\n{indent(dedent(text), '    ')}\n" for head, text in methods.items())
    return "class Model(nn.Module):\n" + indent("".join(body), "    ")


CAUSAL = "mask = torch.full((x.shape[1], x.shape[1]), -torch.inf).triu(1)\n"
DECODER = (
    "self.net = nn.TransformerDecoder(nn.TransformerDecoderLayer(8, 2, 8, batch_first=True), 1)"
)
ENCODER = (
    "self.net = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1)"
)
LSTM = "self.net = nn.LSTM(8, 3, batch_first=True)"
CASES = {
    "the larger of two floats": Case(
        "",
        "scale = x.abs().max().item()\nreturn x / max(scale, 1.0)  # TSL301",
        "`clamp`",
        "scale = x.abs().max()\nreturn x / scale.clamp(min=1.0)",
        "export",
    ),
    "a decoder that reads its mask": Case(
        DECODER,
        CAUSAL + "return self.net(x, x, tgt_mask=mask)  # TSL801",
        "`tgt_is_causal=True`",
        CAUSAL + "return self.net(x, x, tgt_mask=mask, tgt_is_causal=True)",
        "export",
    ),
    "an encoder that reads its mask": Case(
        ENCODER,
        CAUSAL + "return self.net(x, mask.T)  # TSL801",
        "`is_causal=False`",
        CAUSAL + "return self.net(x, mask.T, is_causal=False)",
        "export",
    ),
    "a whole transformer that reads its mask": Case(
        "self.net = nn.Transformer(8, 2, 1, 1, 8, batch_first=True)",
        CAUSAL + "return self.net(x, x, src_mask=mask)  # TSL801",
        "`src_is_causal=True`",
        CAUSAL + "return self.net(x, x, src_mask=mask, src_is_causal=True)",
        "export",
    ),
    "autograd": Case(
        "",
        """
        with torch.enable_grad():
            x = x.detach().requires_grad_(True)
            energy = x.tanh().sum()
            (slope,) = torch.autograd.grad(energy, x)  # TSL801
        return slope
        """,
        "write the derivative out",
        "return 1 - x.tanh() ** 2",
        "export",
    ),
    "torch.func": Case(
        "",
        "return torch.func.grad(lambda each: each.tanh().sum())(x)  # TSL801",
        "write the derivative out",
        "return 1 - x.tanh() ** 2",
        "export",
    ),
    "autograd, traced": Case(
        "",
        """
        with torch.enable_grad():
            x = x.detach().requires_grad_(True)
            (slope,) = torch.autograd.grad(x.tanh().sum(), x)  # TSL801
        return slope
        """,
        "write the derivative out",
        "return 1 - x.tanh() ** 2",
        legacy=True,
    ),
    "autocast": Case(
        "self.net = nn.Conv1d(4, 4, 1)",
        """
        with torch.autocast("cpu", dtype=torch.bfloat16):  # TSL801
            y = self.net(x)
            y = y.relu()
        return y.float()
        """,
        "enabled=self.training",
        """
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=self.training):
            return self.net(x).relu()
        """,
        legacy=True,
        slack=0.05,
    ),
    "an unbatched pool": Case(
        "self.net = nn.AvgPool2d(3, 1, 1)",
        "y = x + 1\nreturn self.net(y)  # TSL801",
        "unsqueeze(0)",
        "return self.net((x + 1).unsqueeze(0)).squeeze(0)",
        legacy=True,
    ),
    "the length of an LSTM's output": Case(
        LSTM,
        """
        y, _ = self.net(x)  # TSL802
        return y.gather(1, torch.arange(y.shape[1]).flip(0)[:, None].expand_as(y))
        """,
        "from the recurrent layer's input",
        """
        y, _ = self.net(x)
        return y.gather(1, torch.arange(x.shape[1]).flip(0)[:, None].expand(x.shape[0], -1, 3))
        """,
    ),
    "a packed sequence": Case(
        LSTM,
        """
        pack = nn.utils.rnn.pack_padded_sequence
        lengths = (x[..., 0] > 0).sum(1).clamp(min=1)
        return self.net(pack(x, lengths, True, False))[1][0][0]  # TSL801
        """,
        "on the padded batch",
        """
        last = (x[..., 0] > 0).sum(1).clamp(min=1) - 1
        return self.net(x)[0].gather(1, last[:, None, None].expand(-1, 1, 3))[:, 0]
        """,
    ),
}
SEQUENCES = ((2, 4, 8), (3, 6, 8))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_cause_is_named_and_its_advice_cures_it(lab, case):
    if "LSTM" in case.init and torch.__version__ < "2.10":
        pytest.skip("its ONNX exporter unrolls a recurrent layer")
    options = {"onnx_legacy": case.legacy}
    if "batch_first" in case.init:
        options["shapes"] = SEQUENCES
    # Plain ONNX Runtime shows that the exporter has left this length free since then.
    is_mended = case is CASES["the length of an LSTM's output"] and torch.__version__ >= "2.15"
    x, results = torch.randn(2, 4, 8), []
    for forward in (case.faulty, case.cured):
        checked = lab.check(model(case.init, forward), case.target, **options)
        if forward is case.faulty and not is_mended:
            assert case.advice in checked.as_marked().finding.help
            assert not re.search(r"0x|\d{12}", checked.finding.evidence[0].message)
        else:
            assert checked.verdict == "ready"
        torch.manual_seed(0)
        results.append(lab.module.Model().eval()(x))
    torch.testing.assert_close(*results, atol=case.slack, rtol=case.slack)


@pytest.mark.parametrize(("target", "layer"), [("export", "GRU"), ("onnx", "RNN")])
def test_a_recurrent_layer_that_is_unrolled_is_exported_by_the_step(lab, target, layer):
    init = f"self.net = nn.{layer}(8, 8, batch_first=True)"
    faulty = lab.check(model(init, "return self.net(x)[0]  # TSL802"), target, shapes=SEQUENCES)
    assert "export one step" in faulty.as_marked().finding.help
    step = "return self.net(x[:, :1], x[None, :, 1].contiguous())[1]"
    assert lab.check(model(init, step), target, shapes=[(2, 2, 8), (3, 2, 8)]).verdict == "ready"


@pytest.mark.parametrize("layer", ["RNN", "LSTM"])
def test_the_legacy_exporter_keeps_the_length_of_a_recurrent_layer(lab, layer):
    forward = "y = self.net(x)[0]\nreturn y * torch.arange(y.shape[1])[:, None]"
    source = model(f"self.net = nn.{layer}(8, 3, batch_first=True)", forward)
    assert lab.check(source, "onnx", shapes=SEQUENCES, onnx_legacy=True).verdict == "ready"


LIBRARY = """
from types import SimpleNamespace

class Attention(nn.Module):
    def __init__(self, attn_implementation="sdpa"):
        super().__init__()
        self.config = SimpleNamespace(_attn_implementation=attn_implementation)

    def forward(self, x):
        if self.config._attn_implementation == "sdpa" and (x == 0).all():
            return x
        return x.softmax(-1) * x

class Flags(Attention):
    def forward(self, x):
        if self.config._attn_implementation == "sdpa":
            if (x == 0).all():
                return x
        return x.softmax(-1) * x

class Windows(nn.Module):
    def forward(self, x):
        return x[..., ::2] * 1 if x.shape[2] > 16 else x * 1
"""


@pytest.fixture
def library(lab):
    return lab.load(lab.file("site-packages/shelf.py", LIBRARY))


def using(layer):
    return model(f"import shelf\nself.net = shelf.{layer}", "return self.net(x)")


def test_a_setting_that_spares_a_librarys_line_is_advised_at_the_users_call(lab, library):
    finding = lab.check(using("Flags()"), "export").finding
    assert finding.span.path.name == "shelf.py"
    (cure,) = finding.related
    assert lab.line(cure.span) == "return self.net(x)"
    assert 'attn_implementation="eager"' in cure.message
    assert lab.check(using('Flags(attn_implementation="eager")'), "export").verdict == "ready"


def test_a_setting_that_is_not_shown_to_help_is_not_advised(lab, library):
    assert "attn_implementation" not in lab.check(using("Attention()"), "export").finding.help


def test_a_limit_in_a_library_is_answered_with_a_range(lab, library):
    declared = {"specs": (TensorSpec((None, None, "width")),), "examples": [(2, 4, 8)]}
    finding = lab.check(using("Windows()"), "export", subject=declared, probes=None).finding
    assert "--dim 'width=1..16'" in finding.help
    declared["bounds"] = {"width": DimBounds(1, 16)}
    checked = lab.check(using("Windows()"), "export", subject=declared, probes=None)
    assert checked.verdict == "ready"


@pytest.mark.parametrize(
    ("text", "tidied"),
    [
        ("Load model from /tmp/tslint-a_1/model.onnx failed", "Load model from model.onnx failed"),
        (r"cannot open C:\Temp\tslint-a\model.onnx", "cannot open model.onnx"),
        (
            "s1 (<class 'torch.SymInt'>, 13991286696)is lost in <T object at 0x7f40>",
            "s1 is lost in <T>",
        ),
        ("Node (/model/MaxPool) takes n/2", "Node (/model/MaxPool) takes n/2"),
    ],
)
def test_what_differs_from_run_to_run_is_left_out(text, tidied):
    assert tidy(text) == tidied


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (
            "No bools here. Please use torch.logical_xor() instead.",
            "use torch.logical_xor() instead",
        ),
        ("It failed. Use tlparse to see full graph.", None),
        ("No guard. Consider using data-dependent friendly APIs such as guard_or_false.", None),
        ('It failed. Set TORCH_LOGS="dynamic" to learn more.', None),
    ],
)
def test_torchs_cure_is_kept_and_its_advice_on_debugging_is_not(text, kept):
    assert suggestion(text) == (kept and f"torch suggests: {kept}")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("/build/RegisterCPU_2.cpp:2366: SymIntArrayRef expected", "SymIntArrayRef expected"),
        ('x() INTERNAL ASSERT FAILED at "a.h":1, please report', "an assertion inside torch fails"),
        ("No data (e.g. FakeTensor). If you", "No data (e.g. FakeTensor)"),
    ],
)
def test_an_error_is_quoted_without_torchs_cpp(text, said):
    assert first_sentence(text) == said


def test_a_plain_tensor_that_is_changed_in_place_is_named_at_its_line(lab):
    lab.write(
        "y = x.relu()\nself.noise.normal_()\nreturn y + self.noise", "self.noise = torch.ones(1)"
    )
    findings = lab.report(lab.subject((2, 8)), targets=("onnx",), probes=0).findings
    (finding,) = [each for each in findings if each.status == "confirmed"]
    assert lab.line(finding.span) == "self.noise.normal_()"
    assert "entry" not in finding.message

"""Forms that the ONNX exporter gets wrong: each is reported, and the edit in its help works."""

import re
from textwrap import indent
from typing import NamedTuple

import pytest
from pages import PRELUDE, load

MODEL = """
class Halve(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x{detached} / 2

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.gru = nn.Linear(1, 3), nn.GRU(4, 4, batch_first=True)
        self.scratch, self.is_warm = torch.zeros(1), True
        self.register_buffer("kept", torch.zeros(1), persistent=False)
        self.register_buffer("steps", torch.ones(()))

    def forward(self, x):
        b, _, h, w = x.shape
"""
SHAPES = [(2, 4, 8, 12), (3, 4, 13, 7), (5, 4, 20, 26)]
ROWS, LABELS = "x.mean((2, 3))", "x.mean((2, 3)).argmax(1)"


class Form(NamedTuple):
    code: str
    cause: str
    faulty: str
    cured: str


FORMS = [
    Form("TSL102", "log", "x / np.log(w)", "x / torch.tensor(w).log()"),
    Form("TSL102", "array", "torch.tensor(np.arange(np.array(x.shape)[3]))", "torch.arange(w)"),
    Form("TSL104", "exponent", "x.abs() ** (1 / h)", "x.abs() ** torch.tensor(1 / h)"),
    Form("TSL303", "buffer", "x * 2 if self.steps > 0 else x", "x * 2 if self.is_warm else x"),
    Form("TSL304", "data", "Halve.apply(x)", "Halve.apply(x)"),
    Form("TSL601", "size", "self.fc(x[..., :1]).shape", "torch.tensor(self.fc(x[..., :1]).shape)"),
    Form("TSL808", "windows", "F.adaptive_avg_pool2d(x, (None, 1))", "x.mean(3, keepdim=True)"),
    Form("TSL821", "in place", "x.new().resize_(b, 2).fill_(1)", "x.new_empty((b, 2)).fill_(1)"),
    Form("TSL821", "an int and a float", "x.clamp(0, 1 / 2)", "x.clamp(0.0, 1 / 2)"),
    Form("TSL821", "a float and an int", "x.clamp(0.5, h - 1)", "x.clamp(0.5, (h - 1) * 1.0)"),
    Form("TSL821", "a tensor", "x.clamp(0, x.max())", "x.clamp(min=0).clamp(max=x.max())"),
    Form("TSL821", "no buffer", "x * self.scratch.fill_(2)", "x * self.kept.fill_(2)"),
    Form("TSL821", "classes", "F.one_hot(x.argmax(1))", "F.one_hot(x.argmax(1), 4)"),
    Form("TSL821", "sparse", "torch.sparse.mm(x[0, 0], x[0, 0].T)", "x[0, 0] @ x[0, 0].T"),
    Form(
        "TSL821",
        "lengths",
        "self.gru(nn.utils.rnn.pack_padded_sequence(x[:2, :, 0, :4], [4, 2], True))[1]",
        "self.gru(x[:2, :, 0, :4])[0][torch.arange(2), torch.tensor([4, 2]) - 1]",
    ),
    Form(
        "TSL821",
        "mask",
        f"F.cross_entropy({ROWS}[{LABELS} >= 0], {LABELS}[{LABELS} >= 0])",
        f"F.cross_entropy({ROWS}, {LABELS}.masked_fill({LABELS} < 0, -100))",
    ),
    Form("TSL822", "longer than 1", "self.fc(x[..., :1]).squeeze(-1)", "self.fc(x[..., :1])"),
    Form(
        "TSL822",
        "probabilities",
        "F.cross_entropy(x, x.softmax(1))",
        "-(x.softmax(1) * x.log_softmax(1)).sum(1).mean()",
    ),
    Form(
        "TSL822",
        "int64 and floats",
        "torch.einsum('i,j->ij', torch.arange(h), x[0, 0, 0] / 2)",
        "torch.einsum('i,j->ij', torch.arange(h).type_as(x), x[0, 0, 0] / 2)",
    ),
    Form("TSL823", "toward zero", "x[:, :, -h // 2 :]", "x[:, :, -((h + 2 - 1) // 2) :]"),
]
SPECTRUM = "torch.complex(torch.fft.rfft(x).real * 2, torch.fft.rfft(x).imag)"
FIXED_FORMS = [
    ("TSL808", "F.interpolate(x, (3, 3), mode='area')"),
    ("TSL808", "F.adaptive_avg_pool2d(x, (None, 1))"),
    ("TSL822", f"torch.fft.irfft({SPECTRUM}, n=w)"),
    ("TSL822", "F.cross_entropy(x, x.softmax(1))"),
]
NEAR_MISSES = [
    "x.clamp(0, h - 1), x.clamp(1e-3, 1 - 1e-3), x.clamp(0, self.limit), x.clamp(min=0)",
    "x[:, :, -(h // 2) :], x[:, -self.fc.weight.shape[0] // 2 :], F.pad(x, (0, -w % 4))",
    "x.squeeze(1), x[:, :1].squeeze(1), F.cross_entropy(x, x.argmax(1))",
    "F.adaptive_avg_pool2d(x, (None, None)), F.interpolate(x, scale_factor=2, mode='area')",
    "torch.fft.irfft2(torch.fft.rfft2(x), s=(h, w)), x.shape[2:], b",
    "x * self.steps.item(), x * 2 if self.fc.bias else x",
    "torch.einsum('i,j->ij', torch.arange(h), torch.arange(w))",
]


def source(*results, is_faulty=True):
    returned = indent(f"return ({', '.join(results)},)\n", " " * 8)
    is_cut_off = is_faulty and "Halve" in returned
    return PRELUDE + MODEL.format(detached=".data" if is_cut_off else ".detach()") + returned


def harm(folder, text, shapes=SHAPES):
    pytest.importorskip("onnxruntime")
    judge = pytest.importorskip("judge")
    if judge.torch.__version__ < "2.13":
        pytest.skip("the forms were measured on torch 2.13 and later")
    path = folder.write("net.py", text)
    return judge.harm(lambda: load(path).Model(), shapes, "onnx")


def findings(folder, text, *flags):
    folder.write("net.py", text)
    return folder.json("--target=onnx", "--no-cache", *flags)["findings"]


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.faulty[:40])
def test_a_form_is_reported(folder, form):
    (finding,) = findings(folder, source(form.faulty))
    assert finding["code"] == form.code
    assert form.cause in finding["message"]


@pytest.mark.corpus
@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.faulty[:40])
def test_a_form_does_harm(folder, form):
    assert harm(folder, source(form.faulty))


def test_every_cure_is_quiet_and_works(folder):
    text = source(*(form.cured for form in FORMS), is_faulty=False)
    assert not findings(folder, text)
    assert harm(folder, text) is None


@pytest.mark.parametrize("results", NEAR_MISSES)
def test_a_near_miss_is_quiet(folder, results):
    assert not findings(folder, source(results))


@pytest.mark.parametrize(("code", "result"), FIXED_FORMS)
def test_a_form_with_a_fix_is_reported_where_sizes_vary(folder, code, result):
    (finding,) = findings(folder, source(result))
    assert (finding["code"], bool(finding["fix"])) == (code, True)


@pytest.mark.corpus
@pytest.mark.parametrize("result", [result for _, result in FIXED_FORMS])
def test_a_fix_ends_the_harm(folder, result):
    assert harm(folder, source(result))
    path = folder.write("net.py", source(result))
    folder.run("--target=onnx", "--fix", "--unsafe-fixes")
    assert harm(folder, path.read_text(encoding="utf-8")) is None


RECURRENT = """
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps, self.rows = nn.GRU(4, 4), nn.GRU(4, 4, batch_first=True)

    def forward(self, x):
        {}
"""


@pytest.mark.parametrize(
    ("body", "is_reported"),
    [
        ("return self.steps(x)[0]", True),
        ("return self.steps(x)[1]", False),
        ("unused, state = self.steps(x); return state", False),
        ("return self.steps(x.unsqueeze(0))[0]", False),
        ("return self.rows(x)[0][:, -1]", False),
        ("return self.rows(self.rows(x)[0])[0]", True),
        ("y, _ = self.rows(x); return y.reshape(y.size(0), y.size(1), 2, 2)", True),
        ("y, _ = self.rows(x); return y.reshape(x.size(0), x.size(1), 2, 2)", False),
        ("y, _ = self.rows(x); return y.reshape(x.size(0), x.size(1), 4)", True),
    ],
)
def test_a_recurrent_length_is_reported_where_it_is_used(folder, body, is_reported):
    text = PRELUDE + RECURRENT.format(body)
    assert [each["code"] for each in findings(folder, text)] == ["TSL823"] * is_reported
    assert not findings(folder, text, "--torch-version=2.15")
    assert not findings(folder, text, "--fixed-shapes")


def test_the_release_that_the_finding_names_mends_a_recurrent_length(folder):
    text = PRELUDE + RECURRENT.format("return self.steps(x)[0]")
    mended = re.search(r"before torch ([\d.]+\d)", findings(folder, text)[0]["message"])[1]
    is_harmed = bool(harm(folder, text, [(5, 3, 4), (7, 3, 4)]))
    assert is_harmed == (pytest.importorskip("torch").__version__ < mended)

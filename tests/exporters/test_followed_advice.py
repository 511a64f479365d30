"""A refusal is told in the user's terms, and the edit that it advises gives a right file."""

from textwrap import dedent, indent
from typing import NamedTuple

import pytest
import torch

from tslint.dynamic.records.results import Lack


class Case(NamedTuple):
    faulty: str
    cause: str
    advice: str
    cured: str
    route: str = "export"
    init: str = ""
    cured_init: str | None = None


def model(init, forward):
    methods = {"__init__(self)": f"super().__init__()\n{dedent(init)}", "forward(self, x)": forward}
    body = (f"def {head}:\n{indent(dedent(text), '    ')}\n" for head, text in methods.items())
    return "class Model(nn.Module):\n" + indent("".join(body), "    ")


def check(lab, route, init, forward):
    target, is_legacy = route.removesuffix("-legacy"), route.endswith("-legacy")
    return lab.check(model(init, forward), target, onnx_legacy=is_legacy)


CONV = "self.net = nn.Conv1d(4, 4, 1)"
WEIGHT = "self.w = nn.Parameter(torch.randn(4, 1))"
ROWS = "rows = [x[0, n][x[0, n] > -1] for n in range(2)]\n"
CHECKPOINT = "from torch.utils.checkpoint import checkpoint\nreturn checkpoint(self.net, x, "
HALVED = """
for _ in range(8):
    x = torch.where(x.abs().max() > 0.5, x / 2, x)
return x
"""
CASES = {
    "a break": Case(
        """
        for _ in range(8):
            if x.abs().max() <= 0.5:  # TSL303
                break
            x = x / 2
        return x
        """,
        "when this loop ends",
        "fixed number of rounds",
        HALVED,
    ),
    "a while, through a flag": Case(
        """
        goes_on = True
        while goes_on:
            x = x / 2
            goes_on = bool(x.abs().max() > 0.5)  # TSL303
        return x
        """,
        "when this loop ends",
        "`torch.where`",
        HALVED,
    ),
    "a distribution": Case(
        """
        odds = torch.distributions.Bernoulli(logits=x)  # TSL801
        return odds.log_prob((x > 0).float())  # TSL801
        """,
        "a distribution tests",
        "`validate_args=False`",
        """
        odds = torch.distributions.Bernoulli(logits=x, validate_args=False)
        return odds.log_prob((x > 0).float())
        """,
    ),
    "rows whose lengths values decide": Case(
        ROWS + "return nn.utils.rnn.pad_sequence(rows, batch_first=True)  # TSL801",
        "compares lengths",
        "`torch.sym_max`",
        ROWS + "longest = torch.sym_max(rows[0].shape[0], rows[1].shape[0])\n"
        "return torch.stack([F.pad(row, (0, longest - row.shape[0])) for row in rows])",
        "onnx",
    ),
    "a scripted layer": Case(
        "return self.net(x)  # TSL801",
        "`net` is compiled to TorchScript",
        "plain module",
        "return self.net(x)",
        init="self.net = torch.jit.script(nn.Conv1d(4, 4, 1))",
        cured_init=CONV,
    ),
    "a write through the data of a weight": Case(
        "self.w.data = self.w.data.clamp(0, 1)  # TSL304\nreturn x * self.w",
        "a write through `.data`",
        "`w.copy_(v)`",
        "with torch.no_grad():\n    self.w.copy_(self.w.clamp(0, 1))\nreturn x * self.w",
        init=WEIGHT,
    ),
    "a write that crashes the exporter": Case(
        "self.w.data.clamp_(0, 1)  # TSL304\nreturn x * self.w",
        "a write through `.data`",
        "`torch.no_grad()`",
        "with torch.no_grad():\n    self.w.clamp_(0, 1)\nreturn x * self.w",
        "onnx",
        WEIGHT,
    ),
    "a write that the exporter's error does not name": Case(
        "y = x * 2\ny.data.masked_fill_(x > 0, 0)  # TSL304\nreturn y",
        "a write through `.data`",
        "drop `.data`",
        "y = x * 2\nwith torch.no_grad():\n    y.masked_fill_(x > 0, 0)\nreturn y",
        "onnx",
    ),
    "NumPy on a size": Case(
        "return x / np.sqrt(x.shape[2])  # TSL102",
        "varying size",
        "Python's operators",
        "return x / x.shape[2] ** 0.5",
    ),
    "a window from a tensor": Case(
        "n = (x[0, :2, 0] > -9).sum().item()\nreturn F.avg_pool1d(x, n)  # TSL801",
        "needs a constant",
        "fixed when the model is built",
        "return F.avg_pool1d(x, 2)",
    ),
    "classes that are not counted": Case(
        "return F.one_hot(torch.arange(4)).float() @ x  # TSL801",
        "counts the classes",
        "`num_classes`",
        "return F.one_hot(torch.arange(4), num_classes=4).float() @ x",
    ),
    "even steps": Case(
        "return x + torch.linspace(-1, 1, x.shape[2])  # TSL802",
        "`linspace()`",
        "`start + (end - start) * torch.arange(n) / torch.sym_max(n - 1, 1)`",
        "n = x.shape[2]\nreturn x + (-1 + 2 * torch.arange(n) / torch.sym_max(n - 1, 1))",
    ),
    "soft targets": Case(
        "return F.cross_entropy(x, x.softmax(1))  # TSL801",
        "probabilities",
        "log_softmax(1)",
        "return -(x.softmax(1) * x.log_softmax(1)).sum(1).mean()",
        "onnx-legacy",
    ),
    "a squeeze of a long axis": Case(
        "return x.squeeze(1) * 2  # TSL801", "is not 1", "remove", "return x * 2", "onnx"
    ),
    "a kernel for each row": Case(
        """
        rows = x.reshape(1, x.shape[0] * 4, -1)
        return F.conv1d(rows, x[:, :, :3], groups=x.shape[0])[0]  # TSL104
        """,
        "`groups`",
        "`unfold`",
        "return (x.unfold(2, 3, 1) * x[:, :, None, :3]).sum((1, 3))",
        "onnx",
    ),
    "chunks of a varying size": Case(
        "a, b = x.chunk(2, 2)  # TSL801\nreturn a.sum(2) * b.sum(2)",
        "`chunk`",
        "slices",
        "n = (x.shape[2] + 1) // 2\nreturn x[..., :n].sum(2) * x[..., n:].sum(2)",
        "onnx",
    ),
    "a resize": Case(
        "return x + x.new().resize_as_(x).fill_(1)  # TSL802",
        "`resize_as_`",
        "new_empty",
        "return x + x.new_empty(x.shape).fill_(1)",
    ),
    "noise with no bounds": Case(
        "return x + 0 * torch.FloatTensor(x.shape[0], 4, 1).uniform_()  # TSL801",
        "`uniform_`",
        "rand_like",
        "return x + 0 * torch.rand_like(x[..., :1])",
    ),
    "a sparse matrix": Case(
        "return torch.sparse.mm(self.links, x[0])  # TSL801",
        "sparse",
        "`to_dense()`",
        "return self.links @ x[0]",
        init="self.register_buffer('links', torch.eye(4).flip(0).to_sparse())",
        cured_init="self.links = torch.eye(4).flip(0).to_sparse().to_dense()",
    ),
    "a quantised tensor": Case(
        "return torch.fake_quantize_per_tensor_affine(x, 0.125, 3, 0, 15)  # TSL801",
        "quantisation",
        "write it out",
        "return (((x / 0.125).round() + 3).clamp(0, 15) - 3) * 0.125",
    ),
    "a deep copy": Case(
        "import copy\nreturn copy.deepcopy(x) + 1  # TSL801",
        "`deepcopy`",
        ".clone()",
        "return x.detach().clone() + 1",
    ),
    "a formatted value": Case(
        'self.said = f"{x.sum():.1f}"  # TSL801\nreturn x + 1',
        "formatting",
        "is_compiling()",
        'if not torch.compiler.is_compiling():\n    self.said = f"{x.sum():.1f}"\nreturn x + 1',
    ),
    "a reentrant checkpoint": Case(
        CHECKPOINT + "use_reentrant=True)  # TSL801",
        "reentrant",
        "`use_reentrant=False`",
        CHECKPOINT + "use_reentrant=False)",
        "onnx-legacy",
        CONV,
    ),
}


TAKEN_BY_2_16 = ("a distribution", "rows whose lengths values decide", "a deep copy")


@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_named_and_the_edit_keeps_the_results(lab, name):
    case = CASES[name]
    x = torch.linspace(-2, 3, 64).view(2, 4, 8)

    def result():
        torch.manual_seed(0)
        return lab.module.Model().eval()(x)

    faulty = check(lab, case.route, case.init, case.faulty)
    if name in TAKEN_BY_2_16 and torch.__version__ >= "2.16":
        assert faulty.verdict == "ready"
    else:
        for finding in faulty.as_marked().report.findings:
            assert case.cause in finding.message and case.advice in finding.help
    before = result()
    assert check(lab, case.route, case.cured_init or case.init, case.cured).verdict == "ready"
    torch.testing.assert_close(result(), before)


def test_a_branch_within_a_loop_does_not_end_it(lab):
    forward = "for _ in range(2):\n    if x.sum() > 0:  # TSL303\n        x = x / 2\nreturn x"
    assert "rounds" not in check(lab, "export", "", forward).as_marked().finding.help


def test_spectral_norm_is_updated_only_in_training(lab):
    init = "self.w, self.u = nn.Parameter(torch.randn(4, 4)), nn.Parameter(torch.randn(4))"
    update = "self.u.data = F.normalize(self.w.data @ (self.w.data.t() @ self.u.data), dim=0)"
    use = "\nreturn x / (self.u @ self.w @ self.u)"
    finding = check(lab, "export", init, f"{update}  # TSL304{use}").as_marked().finding
    assert "`if self.training`" in finding.help
    assert check(lab, "export", init, f"if self.training:\n    {update}{use}").verdict == "ready"


def test_the_legacy_exporter_refuses_an_output_at_its_line(lab):
    init = "from types import SimpleNamespace\nself.box = SimpleNamespace"
    faulty = check(lab, "onnx-legacy", init, "y = x * 2\nreturn self.box(y=y)  # TSL801")
    assert "plain tuple or dict" in faulty.as_marked().finding.help
    assert check(lab, "onnx-legacy", init, "return {'y': x * 2}").verdict == "ready"


def test_a_quantised_layer_is_exported_in_floats_and_quantised_as_a_file(lab):
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    plain, forward = "self.head = nn.Linear(4, 3)", "y = x.mean(2)\nreturn self.head(y)"
    packed = f"{plain}\ntorch.ao.quantization.quantize_dynamic(self, {{nn.Linear}}, inplace=True)"
    for route in ("export", "onnx-legacy"):
        finding = check(lab, route, packed, forward + "  # TSL801").as_marked().finding
        assert "`head` is a quantised `Linear`" in finding.message
    assert "onnxruntime.quantization" in finding.help
    assert check(lab, "onnx-legacy", plain, forward).verdict == "ready"
    net, x = lab.module.Model().eval(), torch.randn(2, 4, 8)
    torch.onnx.export(net, (x,), "float.onnx", input_names=["x"], dynamo=False)
    quantize_dynamic("float.onnx", "small.onnx")
    (got,) = onnxruntime.InferenceSession("small.onnx").run(None, {"x": x.numpy()})
    torch.testing.assert_close(torch.from_numpy(got), net(x), atol=0.02, rtol=0)


def test_a_layer_is_blamed_for_being_built_late_and_not_for_its_neighbour(lab):
    init = "self.net = torch.jit.trace(nn.ReLU(), torch.ones(1))"
    forward = "y = nn.Conv1d(4, 4, 1)(x)  # TSL801\nreturn self.net(y.median(2)[0])  # TSL801"
    findings = check(lab, "onnx", init, forward).as_marked().report.findings
    built, beside = sorted(findings, key=lambda each: each.span.line)
    assert "in `__init__`" in built.help and "`median`" in beside.message


def test_a_custom_operator_is_told_what_it_lacks(lab):
    with torch.library._scoped_library("advised", "DEF") as library:
        library.define("twice(Tensor x) -> Tensor")
        library.impl("twice", lambda x: x * 2, "CPU")
        call = "return torch.ops.advised.twice(x)"
        finding = check(lab, "export", "", f"{call}  # TSL801").as_marked().finding
        assert "`advised::twice`" in finding.message and "register_fake" in finding.help
        torch.library.register_fake("advised::twice", torch.empty_like, lib=library)
        assert check(lab, "export", "", call).verdict == "ready"
        own = f"if torch.onnx.is_in_onnx_export():\n    return x * 2\n{call}"
        for route in ("onnx", "onnx-legacy"):
            finding = check(lab, route, "", f"{call}  # TSL801").as_marked().finding
            assert "is_in_onnx_export()" in finding.help
            assert check(lab, route, "", own).verdict == "ready"


@pytest.mark.parametrize("kind", ["property", "functools.cached_property"])
def test_a_property_that_only_the_tracer_reads(lab, kind):
    source = f"""
        import functools
        class Base(nn.Module):
            @{kind}
            def trainer(self):
                raise RuntimeError("not attached")  # TSL606
        class Model(Base):
            def forward(self, x):
                return x * 2
    """
    finding = lab.check(source, "trace").as_marked().finding
    assert "property `trainer`" in finding.message and "`AttributeError`" in finding.help
    override = "class Model(Base):\n            @property\n            def trainer(self):"
    cured = source.replace("class Model(Base):", override + " raise AttributeError")
    assert lab.check(cured, "trace").verdict == "ready"


@pytest.mark.parametrize(
    ("forward", "operator", "lacks"),
    [
        ("return x + torch.linspace(0, 1, x.shape[2])", "linspace", Lack.NOTHING),
        ("return F.one_hot(x.argmax(1))", "one_hot", Lack.VALUES),
    ],
)
def test_a_fault_names_its_operator_for_the_code_that_reads_it(lab, forward, operator, lacks):
    lab.write(forward)
    settings = {"targets": ("export",), "probes": 0}
    (fault,) = lab.outcome((2, 4, 8), (3, 4, 12), settings=settings).faults
    assert fault.cause.operator == operator and lacks in fault.cause.lacks


def test_behind_a_refusal_data_is_blamed_only_for_its_values(lab):
    forward = """
        x = x + 1 if x.sum() > 0 else x  # TSL303
        rows = self.w.data.shape[0]
        return x * rows * self.w.data.sum()  # TSL304
    """
    findings = check(lab, "export", WEIGHT, forward).as_marked().report.findings
    assert "`.data`" in findings[1].message

import pytest
import torch

REFUSED = {
    "syntax": "return torch.stack([row for row in x if row.sum() > 0])  # TSL702",
    "numpy function, for which torch names no line": """
        y = x + 1
        return y / np.prod(x.shape)  # TSL703
    """,
    "error at run time": "return x * torch.tensor([x.mean(), x.std()]).type_as(x).sum()  # TSL701",
    "default with no type, in a submodule": """
        class Inner(nn.Module):
            def forward(self, x, mask=None):  # TSL704
                return x if mask is None else x * mask

        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.inner = Inner()

            def forward(self, x):
                return self.inner(x)
    """,
    "dataclass": """
        @dataclass
        class Result:
            y: torch.Tensor

        class Model(nn.Module):
            def forward(self, x):
                return Result(x)  # TSL703
    """,
    "autograd function": """
        class Round(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                return x.round()

        class Model(nn.Module):
            def forward(self, x):
                return Round.apply(x)  # TSL602
    """,
    "one error in each of two submodules": """
        class First(nn.Module):
            def forward(self, x):
                return x * math.prod(x.shape)  # TSL703

        class Second(nn.Module):
            def forward(self, x):
                return (lambda y: y + 1)(x)  # TSL702

        class Model(nn.Sequential):
            def __init__(self):
                super().__init__(First(), Second())
    """,
}


@pytest.mark.parametrize("source", REFUSED.values(), ids=REFUSED)
def test_a_refusal_is_one_short_finding_at_its_line(lab, source):
    for finding in lab.check(source, "script").as_marked().report.findings:
        for text in (finding.message, finding.evidence[0].message):
            assert "\n" not in text
            assert len(text) < 200


def test_a_numpy_stride_is_blamed_on_the_line_that_built_that_layer(lab):
    source = """
        class Model(nn.Sequential):
            def __init__(self):
                first = nn.Conv1d(4, 4, 1, stride=1)
                second = nn.Conv1d(4, 4, 1, stride=(np.prod([1, 2]),))  # TSL701
                super().__init__(first, second)
    """
    finding = lab.check(source, "script").as_marked().finding
    assert "numpy.int64" in finding.message
    assert "stride" in finding.message


def test_the_help_names_the_parameter_to_annotate(lab):
    source = """
        def scale(x, times):  # TSL704
            return x * times

        class Model(nn.Module):
            def forward(self, x):
                return scale(x, 2)
    """
    assert "annotate `times`" in lab.check(source, "script").as_marked().finding.help


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "source",
    [
        "return x + torch.ones(x.shape)  # TSL402",
        "return x.cpu() * 2  # TSL401",
        "return x + torch.ones(x.shape, device=x.device)",
        "return x + torch.ones(x.shape).type_as(x) + torch.tensor(1.0)",
        "return x[torch.arange(len(x)), 0] if x.sum() > 0 else x[:, 0] / int(x.shape[2])",
        """
        if self.training:
            x = x + torch.randn(x.shape)
        return x * 2
        """,
        """
        ones = torch.ones(x.shape)
        if x.is_cuda:
            ones = ones.cuda()
        return x + ones
        """,
        """
        ones, on_gpu = torch.ones(x.shape), x.device.type == "cuda"
        twos = ones * 2
        return x + (twos.to(x.device) if on_gpu else twos)
        """,
        """
        if not x.is_cpu:
            return x + 1
        return x + torch.ones(x.shape)
        """,
        """
        y = x * 2
        assert x.device.type in ["cpu", "cuda"]
        if x.device != y.device:
            raise ValueError("two devices")
        return y + torch.ones(x.shape)  # TSL402
        """,
        """
        ones = torch.ones(x.shape)  # TSL402
        if x.is_cuda:
            x = x.to(torch.float32)
        return x + ones
        """,
    ],
)
def test_pins(lab, source, device):
    lab.check(source, "script", device=device).as_marked()


def test_a_model_that_names_cuda_is_pinned_and_still_compared(lab):
    source = """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.device = torch.device("cuda")

            def forward(self, x):
                y = x.to(self.device)  # TSL401
                return y + torch.ones(x.shape).cuda()  # TSL401
    """
    assert len(lab.check(source, "script", device="cuda").as_marked().model.inputs) == 2


def test_a_counter_works_in_a_script(lab):
    source = """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.calls = 0

            def forward(self, x):
                self.calls += 1
                return x * self.calls
    """
    lab.check(source, "script").as_marked()


def test_code_that_differs_when_scripted_is_a_fault(lab):
    assert (
        lab.check("return x + 1 if torch.jit.is_scripting() else x", "script").verdict == "faulty"
    )


@pytest.mark.parametrize("target", ["script", "export", "onnx"])
def test_another_method_with_constants(lab, target):
    if target != "script" and torch.__version__ < "2.8":
        pytest.skip(f"`{target}` needs torch 2.8")
    source = """
        class Model(nn.Module):
            def best(self, x, k: int):
                return x.topk(k, dim=1)[0]
    """
    lab.check(source, target, subject={"method": "best", "constants": {"k": 2}}).as_marked()


def test_a_conflict_of_types_names_both(lab):
    source = """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.level = 0.0

            def forward(self, x):
                self.level = x.mean()  # TSL705
                return x
    """
    assert (
        "Expected float but got Tensor" in lab.check(source, "script").as_marked().finding.message
    )

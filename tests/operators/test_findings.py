"""What the source must show for an operator to be reported, and what a run then makes of it."""

import pytest

ONNX, LEGACY = "--target onnx", "--target onnx --onnx-legacy"
EXECUTORCH, OPENVINO = "--target executorch", "--target openvino"
RUN = "--dynamic --no-cache --jobs 1 --probes 4 --model net.py:Net --timeout 600".split()


@pytest.mark.parametrize(
    ("flags", "body", "code"),
    [
        (ONNX, "return torch.erf(x.double())", "TSL822"),
        (ONNX, "return torch.erf(x.to(dtype=torch.float64) * 2)", "TSL822"),
        (ONNX, "return torch.erf(x)", None),
        (ONNX, "return torch.erf(x.double().float())", None),
        (ONNX, "return torch.erf(x.double().to(x.dtype))", None),
        (f"{ONNX} --torch-version 2.15", "return (x > 0) + (x < -1)", "TSL822"),
        (f"{ONNX} --torch-version 2.15", "return (x > 0).float() + (x < -1)", None),
        (f"{ONNX} --torch-version 2.16", "return (x > 0) + (x < -1)", None),
        (ONNX, "return (x > 0) + (x < -1)", None),
        (f"{ONNX} --torch-version 2.16", "m = x > 0; m[x > 2] = False; return m", "TSL822"),
        (f"{ONNX} --torch-version 2.16", "m = x > 0; m[:, 0] = False; return m", None),
        (f"{ONNX} --torch-version 2.16", "m = x * 2; m[x > 2] = 0; return m", None),
        (f"{ONNX} --torch-version 2.13", "m = x > 0; m[x > 2] = False; return m", None),
        (ONNX, "return x.scatter_reduce(0, x.long(), x, self.how)", None),
        (ONNX, "return x.scatter_reduce(0, x.long(), x, **self.options)", None),
        (ONNX, "assert x.median() < 9\nreturn x", None),
        (ONNX, "return x.median() if self.training else x", None),
        (ONNX, "with torch.amp.autocast('cpu'):\n    return x @ x", "TSL822"),
        (ONNX, "with torch.autocast('cpu', enabled=False):\n    return x @ x", None),
        (ONNX, "with torch.autocast('cuda'):\n    return x @ x", None),
        (ONNX, "return torch.fft.rfft(x).unsqueeze(1)", "TSL821"),
        (ONNX, "return torch.fft.rfft(x).real.unsqueeze(1)", None),
        (ONNX, "return torch.view_as_real(torch.fft.rfft(x)).unsqueeze(1)", None),
        (ONNX, "return nn.functional.cross_entropy(x, x.argmax(1), label_smoothing=0.1)", "TSL823"),
        (ONNX, "return nn.functional.cross_entropy(x, x.argmax(1), label_smoothing=0)", None),
        (ONNX, "return x.argmax(1).unique_consecutive(dim=-1)", "TSL821"),
        (ONNX, "return x.argmax(1).unique_consecutive(dim=0)", None),
        (ONNX, "return torch.histc(x, 4)", "TSL821"),
        (ONNX, "return torch.histc(x, 4, 0, 3)", None),
        ("--target export", "return x.median()", None),
        ("--target trace", "return x.median()", None),
        (f"{LEGACY} --torch-version 2.13", "return x.int() >> 2", "TSL823"),
        (f"{LEGACY} --torch-version 2.14", "return x.int() >> 2", None),
        (LEGACY, "return x.int() >> 2", None),
        (EXECUTORCH, "return (x.argmax(1) - x.argmin(1)) % 7", "TSL823"),
        (EXECUTORCH, "return x.argmax(1) % 7", None),
        (EXECUTORCH, "return (x - 1) % 7", None),
        (OPENVINO, "return x.long() * 2**30", "TSL823"),
        (OPENVINO, "return x.long() + (1 << 40)", "TSL823"),
        (OPENVINO, "return x.long() * 1000", None),
        (OPENVINO, "return x * 2**31", None),
        (OPENVINO, "return nn.Conv2d(4, 4, 1)(x.view(4, 2, -1))", None),
    ],
)
def test_a_call_is_reported_only_if_all_that_it_may_be_fail(folder, flags, body, code):
    folder.model(body=body)
    found = folder.found("--no-cache", "--select", "TSL82", *flags.split(), "net.py")
    assert found == ([f"net.py:7 {code}"] if code else [])


@pytest.mark.parametrize(
    ("body", "written"),
    [
        ("return torch.linspace(0, 1, x.shape[3])", "_linspace(0, 1, x.shape[3])"),
        ("return nn.functional.conv2d(x, x, groups=x.size(0))", "_conv2d(x, x, groups=x.size(0))"),
        ("return nn.AdaptiveAvgPool2d(2)(x)", "_adaptive_avg_pool2d(x, nn.Adap"),
        ("return nn.AdaptiveMaxPool2d(2, return_indices=True)(x)", None),
        ("return x.long() % x.shape[3]", "_remainder_by_size(x.long(), x.shape[3])"),
        ("return torch.fft.rfft(x).unsqueeze(1)", "_on_parts(lambda part: part.unsqueeze(1), "),
    ],
)
def test_a_reworked_operator_is_an_unsafe_fix_for_an_export(folder, body, written):
    path = folder.model(body=body)
    for flags in (f"{ONNX} --fix", "--target trace,onnx --fix"):
        assert folder.found("--no-cache", *flags.split(), "net.py")
    left = folder.found("--no-cache", *ONNX.split(), "--fix", "--unsafe-fixes", "net.py")
    assert (written in path.read_text() and not left) if written else left


def test_a_finding_names_only_the_targets_that_it_harms(folder):
    folder.model(body="return x.sort(1).values")
    [finding] = folder.json("--target", "export,onnx,executorch,openvino", "net.py")["findings"]
    assert finding["targets"] == ["executorch"]


@pytest.mark.parametrize(
    ("update", "targets"),
    [
        ("self.store += x", ["onnx", "openvino"]),
        ("self.store.lerp_(x, 0.1)", ["onnx", "openvino"]),
        ("self.store[x.argmax(1)] = x", ["onnx", "openvino"]),
        ("self.store[:] = x", None),
        ("self.store.copy_(x)", None),
    ],
)
def test_a_buffer_update_is_reported_for_the_runtimes_that_lose_it(folder, update, targets):
    source = f"""
        import torch

        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("store", torch.zeros(4, 4))

            def forward(self, x):
                {update}
                return x + self.store
    """
    folder.write("net.py", source)
    flags = ("--target", "trace,export,onnx,executorch,openvino", "--select", "TSL501")
    found = [each["targets"] for each in folder.json(*flags, "net.py")["findings"]]
    assert found == ([targets] if targets else [])


def test_a_run_confirms_one_finding_and_refutes_another(folder):
    pytest.importorskip("onnxruntime")
    flags = (*RUN, *LEGACY.split(), "--input", "float32[batch,4]", "net.py")
    for shifted, status in (
        ("x * 9 - x.flip(1)", "confirmed"),
        ("x.exp() - (-x.exp())", "refuted"),
    ):
        folder.model(body=f"return ({shifted}) // 2")
        found = [(each["code"], each["status"]) for each in folder.json(*flags)["findings"]]
        assert found == [("TSL823", status)]


def test_an_operator_that_only_a_run_finds_is_replaced(folder):
    pytest.importorskip("onnxruntime")
    path = folder.model(body="return torch.nn.functional.max_pool2d(x, 2) + 1")
    flags = (*LEGACY.split(), "net.py")
    assert folder.found(*flags) == []
    report = folder.json(*RUN, "--input", "float32[batch,4,4]", "--fix", "--unsafe-fixes", *flags)
    assert "max_pool2d(x.unsqueeze(0), 2).squeeze(0) + 1" in path.read_text()
    assert [model["verdict"] for model in report["models"]] == ["ready"]

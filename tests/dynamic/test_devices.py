"""The simulated GPU, the real one where there is one, and pins in both directions."""

import pytest
import torch

from tslint.core.settings import Settings
from tslint.dynamic.examining.examine import examine
from tslint.dynamic.runtime import device

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
needs_no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU")
PINS = [
    ("return x + torch.ones(4, device=x.device)", "TSL403"),
    ("return x + torch.ones(4).cuda()", "TSL401"),
    ("return x + torch.ones(4)", "TSL402"),
    ("return x.relu().cpu()", "TSL401"),
]


@needs_no_gpu
@pytest.mark.parametrize("name", ["cpu", "cuda"])
@pytest.mark.parametrize(("body", "code"), PINS)
def test_a_pin_is_found_from_either_device(lab, name, body, code):
    lab.write(body)
    (fault,) = lab.outcome((2, 4), settings={"device": name, "probes": 0}).faults
    assert (fault.code, lab.line(fault.span)) == (code, body)


@needs_no_gpu
@pytest.mark.parametrize(
    ("body", "name", "mixes"),
    [
        ("return x + torch.ones(4)", "cuda", True),
        ("return x + torch.ones(4)", "cpu", False),
        ("return x + torch.ones(4).cuda()", "cuda", False),
        ("return x + torch.ones(4).cuda()", "cpu", True),
        ("return x + torch.ones(4, device=x.device)", "cuda", False),
    ],
)
def test_a_pin_mixes_devices_only_if_it_fails_where_it_was_traced(lab, body, name, mixes):
    lab.write(body)
    (fault,) = lab.outcome((2, 4), settings={"device": name, "probes": 0}).faults
    assert fault.mixes_devices is mixes


@needs_no_gpu
def test_the_simulation_answers_as_a_gpu_would_and_leaves_torch_as_it_was(tmp_path):
    before = dict(vars(torch.cuda)), torch.Generator, torch.from_numpy
    with device.serving(Settings(tmp_path, device="cuda")):
        host = torch.ones(2)
        moved = host.to("cuda:0")
        assert torch.cuda.is_available()
        assert [t.is_cuda for t in (host, host * 2, moved, moved * 2, moved.cpu())] == [
            *(False, False, True, True, False)
        ]
        assert (moved.device.type, moved.type()) == ("cuda", "torch.cuda.FloatTensor")
        assert isinstance(moved, torch.cuda.FloatTensor)
        assert not torch.from_numpy(host.numpy()).is_cuda
        assert torch.rand(2, device="cuda", generator=torch.Generator("cuda")).is_cuda
        assert torch.equal(torch.cond(moved.sum() > 0, torch.neg, torch.abs, (moved,)), -moved)
        torch.cuda.synchronize()
    assert (dict(vars(torch.cuda)), torch.Generator, torch.from_numpy) == before
    assert not moved.is_cuda


@needs_no_gpu
def test_the_report_says_that_the_gpu_was_simulated_or_refuses_to(lab):
    lab.write("return x")
    subject = lab.subject((2, 4))
    assert examine(subject, Settings(lab.folder, device="cuda", probes=0)).simulated
    refused = examine(subject, Settings(lab.folder, device="cuda", simulate=False))
    assert "there is no GPU" in refused.outcomes[0].unchecked


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize(("body", "code"), PINS)
def test_pins_on_a_real_gpu(lab, body, code):
    lab.write(body)
    examination = examine(lab.subject((2, 4)), Settings(lab.folder, device="cuda"))
    (fault,) = examination.outcomes[0].faults
    assert (fault.code, lab.line(fault.span)) == (code, body)
    assert examination.simulated == (code == "TSL402")


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize(("tail", "codes"), [("", []), (" / len(x)", ["TSL101"])])
def test_probing_on_a_real_gpu(lab, tail, codes):
    lab.write(f"assert x.is_cuda\nreturn self.conv(x){tail}", "self.conv = nn.Conv2d(3, 4, 3)")
    settings = Settings(lab.folder, device="cuda", simulate=False)
    (outcome,) = examine(lab.subject((1, 3, 8, 8)), settings).outcomes
    assert ([fault.code for fault in outcome.faults], outcome.unchecked) == (codes, None)

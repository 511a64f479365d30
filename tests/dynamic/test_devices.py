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


@needs_no_gpu
@pytest.mark.parametrize("target", ["trace", "script", "export"])
def test_an_attribute_that_stays_behind_is_named_even_on_a_branch(lab, target):
    body = "if x.shape[1] > 4:\n    return x - self.mean\nreturn x"
    lab.write(body, "self.mean = torch.ones(1)")
    settings = {"device": "cuda", "probes": 0, "targets": (target,)}
    faults = lab.outcome((2, 4), (2, 6), settings=settings).faults
    (fault,) = (each for each in faults if each.code == "TSL402")
    assert (lab.line(fault.span), fault.failed_with) == ("return x - self.mean", ("float32[2,6]",))
    assert "`mean`" in fault.message and fault.mixes_devices


@needs_no_gpu
@pytest.mark.parametrize(("is_fixed", "codes"), [(False, []), (True, ["TSL402"])])
def test_a_cache_that_stays_behind_is_one_fault_unless_that_is_ruled_out(lab, is_fixed, codes):
    body = (
        "if self.t.shape[0] != x.shape[1]:\n    self.t = x.new_ones(x.shape[1])\nreturn x + self.t"
    )
    lab.write(body, "self.t = torch.ones(4)")
    settings = {"device": "cuda", "probes": 0, "fixed_shapes": is_fixed}
    cache, *others = lab.outcome((2, 4), (2, 6), settings=settings).faults
    assert [fault.code for fault in others] == codes
    assert ("`t` stays on the CPU" in cache.proof) != is_fixed


@needs_no_gpu
@pytest.mark.parametrize(("more", "verdict"), [("", "ready"), (" / n[:, None, None]", "faulty")])
def test_lengths_that_torch_wants_on_the_cpu_are_taken_to_be_there(lab, more, verdict):
    lab.write(
        "rnn = nn.utils.rnn\n"
        "y = rnn.pad_packed_sequence(rnn.pack_padded_sequence(x, n, True), True)[0]\n"
        f"return y{more}",
        signature="x, n",
    )
    example = [torch.randn(2, 4, 3), torch.tensor([4, 2])]
    assert lab.outcome(example, settings={"device": "cuda", "probes": 0}).verdict == verdict


@pytest.mark.parametrize(("name", "codes"), [("cpu", ["TSL401"]), ("cuda", [])])
def test_a_constructor_that_needs_cuda_stops_an_export_on_the_cpu(lab, name, codes):
    lab.write("return self.fc(x)", "self.fc = nn.Linear(4, 4).cuda()")
    outcome = lab.outcome((2, 4), settings={"device": name, "probes": 0, "targets": ("export",)})
    assert [fault.code for fault in outcome.faults] == codes


def test_a_factory_that_moves_the_model_is_no_fault(lab):
    net = lab.write("return self.fc(x)", "self.fc = nn.Linear(4, 4)")
    settings = {"probes": 0, "targets": ("export",)}
    assert lab.outcome((2, 4), build=lambda: net().cuda(), settings=settings).verdict == "ready"

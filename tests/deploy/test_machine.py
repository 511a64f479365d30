"""What keeps the machine out of a verdict: exact arithmetic, and telling its faults apart."""

from contextlib import suppress

import pytest
import torch
import torch.nn.functional as F
import torchscript

from tslint.dynamic.files.serving.other_device import is_device_error
from tslint.dynamic.runtime import machine, screening
from tslint.dynamic.runtime.precision import exact_arithmetic

pytestmark = pytest.mark.filterwarnings("ignore")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
OUT_OF_RANGE = {
    "embedding": lambda x, i: F.embedding(i, x),
    "index": lambda x, i: x[i],
    "assignment": lambda x, i: x.clone().index_put_((i,), x[0]),
    "gather": lambda x, i: x.gather(0, i[:, None]),
    "scatter_add": lambda x, i: x.scatter_add(0, i[:, None], x),
    "index_add": lambda x, i: x.index_add(0, i, x[:1]),
    "bag": lambda x, i: F.embedding_bag(i[None], x),
    "loss": lambda x, i: F.cross_entropy(x[:1], i),
}


def switches():
    cudnn = torch.backends.cudnn
    kernels = torch._C._get_deterministic_algorithms()
    precision = torch.get_float32_matmul_precision()
    return precision, cudnn.allow_tf32, cudnn.benchmark, cudnn.deterministic, kernels


def test_the_projects_switches_are_overruled_and_put_back(monkeypatch, request):
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    torch.set_float32_matmul_precision("medium")
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    with exact_arithmetic(on_gpu=True):
        assert switches() == ("highest", False, False, True, True)
        assert not torch.are_deterministic_algorithms_enabled()  # Else a resize traces otherwise.
    assert switches() == ("medium", True, True, False, False)


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs torch 2.9")
def test_so_are_the_newer_switches(request):
    matmul, conv = torch.backends.cuda.matmul, torch.backends.cudnn.conv
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    request.addfinalizer(lambda: setattr(torch.backends.cudnn, "allow_tf32", True))
    matmul.fp32_precision, conv.fp32_precision = "tf32", "ieee"
    with exact_arithmetic(on_gpu=False):
        assert (matmul.allow_tf32, torch.backends.cudnn.allow_tf32) == (False, False)
    assert (matmul.fp32_precision, conv.fp32_precision) == ("tf32", "ieee")


@pytest.mark.parametrize(
    ("text", "is_the_machines"),
    [
        ("CUDA out of memory. Tried to allocate 20.00 MiB", True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("CUDA error: device-side assert triggered", True),
        ("CUDA error: no kernel image is available for execution on the device", True),
        ("Expected all tensors to be on the same device, but found cuda:0 and cpu!", False),
        ("Torch not compiled with CUDA enabled", False),
    ],
)
def test_an_error_is_the_machines_or_a_pins_and_never_both(text, is_the_machines):
    error = RuntimeError(text)
    assert (bool(machine.fault_in(error)), is_device_error(error)) == (
        is_the_machines,
        not is_the_machines,
    )


def test_a_real_failure_to_allocate_ends_the_watch_though_it_was_caught():
    with pytest.raises(machine.MachineFault, match="ran out of memory"), machine.watched("cpu"):
        try:
            torch.empty(2**60, dtype=torch.uint8)
        except RuntimeError as error:
            machine.note(error)


@pytest.mark.skipif(torch.__version__ < "2.4", reason="the screen needs torch 2.4")
@pytest.mark.parametrize("name", OUT_OF_RANGE)
def test_the_screen_sees_each_way_to_index_and_words_its_refusal(name, monkeypatch):
    x = torch.ones(3, 3)
    traced = torchscript.trace(OUT_OF_RANGE[name], (x, torch.tensor([1])), check_trace=False)
    wanted = traced(x, torch.tensor([2]))
    # Every tensor says that it is on a GPU, but for the copies on the CPU.
    to = torch.Tensor.to
    copies = []
    monkeypatch.setattr(
        torch.Tensor, "to", lambda *a, **k: copies.append(to(*a, **k)) or copies[-1]
    )
    is_cuda = property(lambda tensor: not any(tensor is copy for copy in copies))
    monkeypatch.setattr(torch.Tensor, "is_cuda", is_cuda)
    with screening.screened(), torch.jit.optimized_execution(False):
        assert torch.equal(traced(x, torch.tensor([2])), wanted)
        with pytest.raises(RuntimeError) as raised, screening.refusals_worded():
            traced(x, torch.tensor([7]))
    assert str(raised.value).endswith(f"RuntimeError: {screening._refusals[0]}")


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("name", OUT_OF_RANGE)
def test_a_real_gpu_survives_an_index_out_of_range(name):
    x, index = torch.ones(3, 3).cuda(), torch.tensor([7]).cuda()
    with screening.screened(), pytest.raises((IndexError, RuntimeError)):
        OUT_OF_RANGE[name](x, index)
    assert machine.dead_context("cuda") is None


@pytest.mark.gpu
@needs_gpu
def test_a_real_gpu_computes_in_float32():
    layer, x = torch.nn.Conv2d(64, 64, 3), torch.randn(8, 64, 32, 32)
    wanted = layer(x)
    with exact_arithmetic(on_gpu=True):
        assert torch.allclose(layer.cuda()(x.cuda()).cpu(), wanted, rtol=0, atol=5e-5)


@pytest.mark.gpu
@needs_gpu
def test_a_real_gpu_that_is_full_is_noticed_though_the_error_was_swallowed():
    full = pytest.raises(machine.MachineFault, match="the GPU ran out of memory")
    with full, machine.watched("cuda"), suppress(RuntimeError):
        torch.empty(2**42, device="cuda")

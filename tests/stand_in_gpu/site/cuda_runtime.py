"""Loads the stand-in's library after torch, and fills in what `torch.cuda` lacks."""

import ctypes
import importlib.abc
import importlib.machinery
import os
import sys
from pathlib import Path
from types import SimpleNamespace

_stat = os.stat
driver = None
"""The library's state, once torch is imported."""
_registered = []
"""Torch drops a library's kernels with the library."""


class Driver(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int) for name in "devices current asked_by started dead refused".split()
    ]


def stat(path, **options):
    """The driver's device file seems to exist."""
    return _stat(os.devnull if str(path) == "/dev/nvidiactl" else path, **options)


def device_count():
    return 0 if os.environ.get("CUDA_VISIBLE_DEVICES") == "" else driver.devices


def is_available():
    driver.asked_by = driver.asked_by or os.getpid()
    return device_count() > 0


def is_in_bad_fork():
    return driver.asked_by not in (0, os.getpid())


def refuse_bad_fork():
    if is_in_bad_fork():
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")


def start():
    refuse_bad_fork()
    if not is_available():
        raise RuntimeError("No CUDA GPUs are available")
    if not driver.started and (log := os.environ.get("STAND_IN_GPU_LOG")):
        with Path(log).open("a") as file:
            print("start", file=file)
    driver.started = True


def synchronize(device=None):
    if driver.dead:
        raise RuntimeError("CUDA error: device-side assert triggered")


def exchange_device(index):
    if index < 0:
        return -1
    start()
    if index >= driver.devices:
        raise RuntimeError("CUDA error: invalid device ordinal")
    before, driver.current = driver.current, index
    return before


def own_function(answer):
    """Dynamo wants a function of its own behind each name of `torch.cuda`."""
    return lambda *args, **kwargs: answer(*args, **kwargs)


def answer_queries(torch):
    def rng_state(device=None):
        refuse_bad_fork()
        return torch.zeros(16, dtype=torch.uint8, device="cpu")

    def set_device(device):
        exchange_device(torch.cuda._get_device_index(device, optional=True))

    properties = SimpleNamespace(name="stand-in", major=9, minor=0, total_memory=2**36)
    answers = {
        "is_available": is_available,
        "device_count": device_count,
        "_is_in_bad_fork": is_in_bad_fork,
        "init": start,
        "_lazy_init": start,
        "is_initialized": lambda: bool(driver.started) and not is_in_bad_fork(),
        "synchronize": synchronize,
        "current_device": lambda: driver.current,
        "set_device": set_device,
        "_exchange_device": exchange_device,
        "_maybe_exchange_device": exchange_device,
        "memory_stats": lambda device=None: {"num_ooms": driver.refused},
        "get_rng_state": rng_state,
        "get_rng_state_all": lambda: [rng_state() for _ in range(device_count())],
        "is_current_stream_capturing": lambda: False,
        "is_bf16_supported": lambda *_, **__: True,
        "get_device_capability": lambda device=None: (properties.major, properties.minor),
        "get_device_properties": lambda device=None: properties,
    }
    for name in "manual_seed manual_seed_all set_rng_state set_rng_state_all empty_cache".split():
        answers[name] = lambda *_, **__: None
    vars(torch.cuda).update({name: own_function(answer) for name, answer in answers.items()})


def serve_storages(torch):
    """A CPU build moves and copies storages only on the CPU, so these go through a tensor."""
    clone = torch.UntypedStorage.clone

    def as_bytes(storage):
        return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)

    def restore(storage, where):
        if where.startswith("cuda") and is_available():
            return as_bytes(storage).to(where).untyped_storage()
        return None

    def clone_anywhere(storage):
        return as_bytes(storage).clone().untyped_storage() if storage.is_cuda else clone(storage)

    torch.serialization.register_package(1, lambda storage: None, restore)
    torch.UntypedStorage.clone = clone_anywhere


def add_kernels(torch):
    def in_tf32(tensor):
        """Rounded to ten bits of mantissa."""
        return ((tensor.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)

    def convolution(x, weight, bias, *options):
        """As in cuDNN, the operator's own last argument decides on TF32."""
        *geometry, _benchmark, _deterministic, _cudnn_enabled, allow_tf32 = options
        if x.device != weight.device:
            types = f"Input type ({x.type()}) and weight type ({weight.type()})"
            raise RuntimeError(f"{types} should be the same")
        gpu, x, weight = x.device, x.cpu(), weight.cpu()
        if allow_tf32 and x.dtype == torch.float32:
            x, weight = in_tf32(x), in_tf32(weight)
        return torch.convolution(x, weight, bias if bias is None else bias.cpu(), *geometry).to(gpu)

    def biased(gates, bias):
        return gates if bias is None else gates + bias

    # On CUDA, a recurrent layer without cuDNN calls these two, which the CPU lacks.
    def lstm_cell(from_input, from_hidden, cell, input_bias=None, hidden_bias=None):
        gates = biased(from_input, input_bias) + biased(from_hidden, hidden_bias)
        admit, forget, candidate, emit = gates.chunk(4, 1)
        cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        return emit.sigmoid() * cell.tanh(), cell, gates

    def gru_cell(from_input, from_hidden, hidden, input_bias=None, hidden_bias=None):
        input_reset, input_keep, input_new = biased(from_input, input_bias).chunk(3, 1)
        hidden_reset, hidden_keep, hidden_new = biased(from_hidden, hidden_bias).chunk(3, 1)
        new = (input_new + (input_reset + hidden_reset).sigmoid() * hidden_new).tanh()
        return new + (input_keep + hidden_keep).sigmoid() * (hidden - new), from_input.clone()

    library = torch.library.Library("aten", "IMPL")
    library.impl("_convolution", convolution, "CUDA")
    library.impl("_thnn_fused_lstm_cell", lstm_cell, "CUDA")
    library.impl("_thnn_fused_gru_cell", gru_cell, "CUDA")
    _registered.append(library)


def install(torch):
    global driver
    library = ctypes.CDLL(os.environ["STAND_IN_GPU_LIBRARY"], ctypes.RTLD_GLOBAL)
    driver = Driver.in_dll(library, "driver")
    for part in (answer_queries, serve_storages, add_kernels):
        part(torch)


class AfterTorch(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name != "torch" or not (spec := importlib.machinery.PathFinder.find_spec(name)):
            return None
        load = spec.loader.exec_module

        def exec_module(torch):
            load(torch)
            install(torch)

        spec.loader.exec_module = exec_module
        return spec


os.stat = stat
sys.meta_path.insert(0, AfterTorch())

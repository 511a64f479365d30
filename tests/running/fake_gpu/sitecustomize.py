"""With this folder on PYTHONPATH, any build of torch seems to stand on a machine with two GPUs.

Unlike tslint's simulation, it has the ways of real CUDA that hurt:

- asking for a GPU spoils later forks;
- an index out of range ends CUDA for the process;
- convolutions round to TF32 unless told not to;
- an operator whose result has more than FAKE_GPU_ELEMENTS runs out of memory.

The arithmetic is the CPU's. Once CUDA has started, a tensor says that it is on the GPU unless it
was copied to the CPU. Each start and each death of CUDA is a line in FAKE_GPU_LOG.
"""

import importlib.abc
import importlib.machinery
import os
import sys
from pathlib import Path
from types import SimpleNamespace

_stat = os.stat
driver = SimpleNamespace(asked_by=None, started=False, dead=False, refused=0, current=0)
DEAD = "CUDA error: device-side assert triggered"


def stat(path, **options):
    return _stat(os.devnull if str(path) == "/dev/nvidiactl" else path, **options)


def log(event):
    if path := os.environ.get("FAKE_GPU_LOG"):
        with Path(path).open("a") as file:
            print(event, file=file)


def device_count():
    return 0 if os.environ.get("CUDA_VISIBLE_DEVICES") == "" else 2


def is_available():
    driver.asked_by = driver.asked_by or os.getpid()
    return device_count() > 0


def is_in_bad_fork():
    return driver.asked_by not in (None, os.getpid())


def refuse_bad_fork():
    if is_in_bad_fork():
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")


def start():
    refuse_bad_fork()
    if not is_available():
        raise RuntimeError("No CUDA GPUs are available")
    if not driver.started:
        log("start")
    driver.started = True


def synchronize(device=None):
    if driver.dead:
        raise RuntimeError(DEAD)


def fake_cuda(torch):
    class Selected:
        def __init__(self, device):
            self.index = torch.device(device).index or 0

        def __enter__(self):
            start()
            self.index, driver.current = driver.current, self.index

        def __exit__(self, *_):
            driver.current = self.index

    def rng_state(device=None):
        refuse_bad_fork()
        return torch.zeros(16, dtype=torch.uint8)

    vars(torch.cuda).update(
        is_available=is_available,
        device_count=device_count,
        _is_in_bad_fork=is_in_bad_fork,
        init=start,
        is_initialized=lambda: driver.started and not is_in_bad_fork(),
        synchronize=synchronize,
        device=Selected,
        current_device=lambda: driver.current,
        get_device_properties=lambda device=None: SimpleNamespace(major=6, minor=0),  # No Triton.
        memory_stats=lambda device=None: {"num_ooms": driver.refused},
        get_rng_state=rng_state,
        get_rng_state_all=lambda: [rng_state()],
        set_rng_state=lambda *_, **__: None,
        set_rng_state_all=lambda _: None,
        manual_seed_all=lambda _: None,
    )
    # A CUDA build would ask the real driver through these.
    vars(torch.accelerator).update(
        is_available=lambda: False, current_accelerator=lambda check_available=False: None
    )


def on_gpu(tensor):
    return driver.started and not vars(tensor).get("on_host")


def fake_moves(torch):
    to = torch.Tensor.to

    def move(tensor, *args, **kwargs):
        where = str(args[0]) if args and isinstance(args[0], str | torch.device) else ""
        if where.startswith("cuda"):
            start()
            args = ("cpu", *args[1:])
        if driver.started:
            synchronize()
        moved = to(tensor, *args, **kwargs)
        if where == "cpu" and moved is not tensor:
            moved.on_host = True
        return moved

    def is_cuda(tensor):
        # Torch's own code would go on to look for real kernels.
        return on_gpu(tensor) and not sys._getframe(1).f_globals["__name__"].startswith("torch.")

    # As the method that it replaces, it must not pass for a line of the user's.
    move.__code__, move.__name__ = move.__code__.replace(co_filename="<torch>"), "to"
    torch.Tensor.to = move
    torch.Tensor.is_cuda = property(is_cuda)
    load = torch.jit._serialization.load
    torch.jit._serialization.load = lambda file, map_location=None: load(file)


def fake_kernels(torch):
    library = driver.library = torch.library.Library("aten", "IMPL")

    def replace(name, change=lambda *args: args):
        real = torch.library.get_kernel(f"aten::{name}", "CPU")

        def kernel(keys, *args, **kwargs):
            if not on_gpu(args[0]):
                return real.call_boxed(keys, *args, **kwargs)
            synchronize()
            try:
                result = real.call_boxed(keys, *change(*args), **kwargs)
            except (IndexError, RuntimeError) as error:
                if "out of" not in str(error):
                    raise
                log("dead")
                driver.dead = True
                raise RuntimeError(DEAD) from None
            if result.numel() > float(os.environ.get("FAKE_GPU_ELEMENTS", "inf")):
                driver.refused += 1
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
            return result

        library.impl(name, kernel, "CPU", with_keyset=True)

    def in_tf32(x, *rest):
        *_, allow_tf32 = rest
        if allow_tf32 and x.dtype == torch.float32:
            x = (x.view(torch.int32) & ~0x1FFF).view(torch.float32)
        return x, *rest

    for name in ("index_select", "gather", "relu"):
        replace(name)
    replace("_convolution", in_tf32)


class AfterTorch(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name != "torch":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name)
        load = spec.loader.exec_module

        def exec_module(torch):
            load(torch)
            for fake in (fake_cuda, fake_moves, fake_kernels):
                fake(torch)

        spec.loader.exec_module = exec_module
        return spec


os.stat = stat
sys.meta_path.insert(0, AfterTorch())

"""Seeding torch's, Python's and NumPy's generators, and putting them back."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

TorchState = list[bytes]

_SEARCHED_SEEDS = 1000


def seed_all(seed: int, python_seed: int | None = None) -> None:
    torch.default_generator.manual_seed(seed)
    if _uses_gpu():
        torch.cuda.manual_seed_all(seed)
    python_seed = seed if python_seed is None else python_seed
    random.seed(python_seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(python_seed % 2**32)


def extreme_seeds(start: int) -> Iterator[int]:
    """Seeds whose first draw is very low or very high, and so takes a rare branch."""
    draws: list[Callable[[int], float]] = [lambda seed: random.Random(seed).random()]
    if numpy := sys.modules.get("numpy"):
        draws.append(lambda seed: numpy.random.RandomState(seed % 2**32).random_sample())
    for draw in draws:
        ranked = sorted(range(start, start + _SEARCHED_SEEDS), key=draw)
        yield from (ranked[0], ranked[-1])


def torch_state() -> TorchState:
    states = [torch.get_rng_state(), *(torch.cuda.get_rng_state_all() if _uses_gpu() else ())]
    return [bytes(state.tolist()) for state in states]


def set_torch_state(state: TorchState) -> None:
    host, *gpus = (torch.tensor(list(each), dtype=torch.uint8, device="cpu") for each in state)
    torch.set_rng_state(host)
    if gpus:
        torch.cuda.set_rng_state_all(gpus)


def python_states() -> tuple[object, object]:
    numpy = sys.modules.get("numpy")
    return random.getstate(), numpy and generator_state(numpy.random)


def generator_state(generator: object) -> object:
    """The position of a Python or NumPy generator, in a form that can be compared."""
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, torch.Generator):
        return None
    if bits := getattr(getattr(generator, "bit_generator", None), "state", None):
        return repr(bits)
    state: Any = getattr(generator, "get_state", tuple)()
    return [item.tobytes() if hasattr(item, "tobytes") else item for item in state]


@contextmanager
def generators_kept() -> Iterator[None]:
    numpy = sys.modules.get("numpy")
    python, arrays = random.getstate(), numpy and numpy.random.get_state()
    host, gpus = torch.get_rng_state(), torch.cuda.get_rng_state_all() if _uses_gpu() else []
    try:
        yield
    finally:
        torch.set_rng_state(host)
        torch.cuda.set_rng_state_all(gpus)
        random.setstate(python)
        if numpy:
            numpy.random.set_state(arrays)


def _uses_gpu() -> bool:
    """Whether CUDA has started. Asking for the state of a GPU's generator would start it."""
    return bool(torch.cuda.is_initialized())  # type: ignore[no-untyped-call]

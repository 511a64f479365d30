"""The name under which the measured tables know a call."""

from functools import cache

_ELSEWHERE = {"torch.amp.autocast": "autocast", "torch.autograd.grad": "grad"}


@cache
def operator_of(call_name: str) -> str | None:
    """`median` for `torch.median`, in place or not, and `Conv2d` for `torch.nn.Conv2d()`."""
    home, _, name = call_name.rpartition(".")
    if home == "torch.nn" and name.endswith("()"):
        return name.removesuffix("()")
    return name.removesuffix("_") if home == "torch" else _ELSEWHERE.get(call_name)

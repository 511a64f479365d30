"""Undoes the initialisations under which a wrong trace would still give the right output."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from tslint import internals
from tslint.core.patching import patched

_DORMANT = 1e-3
_FAINT_SIGNAL = 0.3


@contextmanager
def checkpoints_noticed() -> Iterator[list[nn.Module]]:
    """Collects the modules that load weights, which are then the user's own."""
    loaded: list[nn.Module] = []
    load = nn.Module.load_state_dict

    def noting(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
        loaded.append(module)
        return load(module, *args, **kwargs)

    with patched(nn.Module, "load_state_dict", noting):
        yield loaded


def fill_dormant(model: nn.Module, seed: int) -> bool:
    """Give values to weights that start at or near zero, such as residual and layer scales."""
    generator = torch.Generator().manual_seed(seed)
    filled = False
    for name, weight in model.named_parameters():
        if name.endswith("bias") or not weight.is_floating_point() or not weight.numel():
            continue
        if weight.flatten()[:8].abs().max() >= _DORMANT or weight.abs().max() >= _DORMANT:
            continue
        if weight.squeeze().dim() <= 1:
            values = 0.3 + 0.4 * torch.rand(weight.shape, generator=generator)
        else:
            values = torch.randn(weight.shape, generator=generator) * weight[0].numel() ** -0.5
        weight.copy_(values)
        filled = True
    return filled


def calibrate_norms(model: nn.Module, call: Callable[[], object]) -> bool:
    """Set untrained BatchNorm statistics from one call, so that activations keep their scale."""
    pending = {norm for norm in model.modules() if _is_untrained_norm(norm)}
    count = len(pending)

    def measure(norm: Any, args: tuple[Any, ...]) -> None:
        if norm in pending and args and (power := _power(args[0])):
            pending.discard(norm)
            norm.running_var.fill_(power)

    if pending:
        with ExitStack() as hooks:
            for norm in pending:
                hooks.enter_context(norm.register_forward_pre_hook(measure))
            call()
    return len(pending) < count


def amplify_layers(model: nn.Module, call: Callable[[], object]) -> bool:
    """Scale up each layer whose output has faded, for models that no norm keeps alive."""
    pending = {
        m for m in model.modules() if isinstance(m, nn.Linear) or internals.is_convolution(m)
    }
    amplified = []

    def amplify(layer: Any, args: tuple[Any, ...], output: Tensor) -> Tensor | None:
        if layer not in pending or not isinstance(layer.weight, nn.Parameter) or not args:
            return None
        pending.discard(layer)
        # The gain of a random layer follows from its weights alone.
        gain = (layer.weight.float().square().mean() * layer.weight[0].numel()).sqrt().item()
        if not gain or _power(output) > _FAINT_SIGNAL or gain >= 2**0.5:
            return None
        layer.weight.mul_(2**0.5 / gain)
        amplified.append(layer)
        return layer.forward(*args)  # type: ignore[no-any-return]

    with ExitStack() as hooks:
        for layer in pending:
            hooks.enter_context(layer.register_forward_hook(amplify))
        call()
    return bool(amplified)


def _is_untrained_norm(norm: Any) -> bool:
    if not internals.is_batch_norm(norm) or norm.running_var is None:
        return False
    return bool((norm.running_var == 1).all()) and not norm.running_mean.any()


def _power(tensor: Tensor) -> float:
    """The tensor's mean square, or 0 if that is too small or too large to use."""
    power = tensor.float().square().mean().item()
    return power if 1e-12 < power < 6e4 else 0.0

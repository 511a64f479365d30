"""A state-space mixer whose scan is compiled when it is traced."""

import torch
import torch.nn.functional as F
from torch import nn


@torch.jit.script_if_tracing
def scan(drive: torch.Tensor, decay: torch.Tensor) -> torch.Tensor:
    state = torch.zeros_like(drive[:, 0])
    states = []
    for t in range(drive.size(1)):
        state = decay * state + drive[:, t]
        states.append(state)
    return torch.stack(states, dim=1)


class Mixer(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.inner = nn.Linear(dim, 2 * dim)
        self.decay = nn.Parameter(torch.randn(dim))

    def forward(self, x):
        drive, gate = self.inner(x).chunk(2, dim=-1)
        return scan(drive, self.decay.sigmoid()) * F.silu(gate)


def build():
    return Mixer()


def inputs():
    return [(torch.randn(1, 4, 4),), (torch.randn(2, 9, 4),)]

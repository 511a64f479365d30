"""A sampler that takes a fixed number of steps along a stored schedule."""

import torch
from torch import nn


class Sampler(nn.Module):
    def __init__(self, steps=3):
        super().__init__()
        self.register_buffer("sigmas", torch.linspace(1, 0, steps + 1))
        self.denoise = nn.Sequential(nn.Linear(4, 8), nn.SiLU(), nn.Linear(8, 4))

    @property
    def steps(self):
        return self.sigmas.numel() - 1

    def advance(self, x, i):
        now, after = self.sigmas[i], self.sigmas[i + 1]
        return x + (after - now) * (x - self.denoise(x)) / now

    def forward(self, x):
        for i in range(self.steps):
            x = self.advance(x, i)
        return x


def build():
    return Sampler()


def inputs():
    return [(torch.randn(2, 4),), (torch.randn(5, 4),)]

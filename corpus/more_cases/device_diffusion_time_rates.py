"""A denoiser with a sinusoidal embedding of its time step."""

import math

import torch
from torch import nn


class TimeEmbedding(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.pairs = dim // 2

    def forward(self, steps):
        decay = math.log(10000) / self.pairs
        rates = torch.exp(-decay * torch.arange(self.pairs)).to(steps.device)  # expect: device
        angles = steps[:, None] * rates
        return torch.cat([angles.cos(), angles.sin()], dim=-1)


class Denoiser(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.time = nn.Sequential(TimeEmbedding(dim), nn.Linear(dim, 3))
        self.conv = nn.Conv2d(3, 3, 3, padding=1)

    def forward(self, noisy, steps):
        return self.conv(noisy + self.time(steps)[..., None, None])


def build():
    return Denoiser()


def inputs():
    return [(torch.randn(2, 3, 6, 6), torch.randn(2)), (torch.randn(3, 3, 8, 6), torch.randn(3))]

"""A generator that crosses two styles at a random layer."""

import random

import torch
import torch.nn.functional as F
from torch import nn


class Styled(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.affine = nn.Linear(dim, dim)

    def forward(self, x, style):
        return F.leaky_relu(x * (1 + self.affine(style)), 0.2)


class Generator(nn.Module):
    def __init__(self, dim=4, depth=8):
        super().__init__()
        self.start = nn.Parameter(torch.randn(1, dim))
        self.layers = nn.ModuleList(Styled(dim) for _ in range(depth))

    def forward(self, coarse, fine):
        cut = random.randint(1, len(self.layers) - 1)  # expect: state
        x = self.start
        for level, layer in enumerate(self.layers):
            x = layer(x, coarse if level < cut else fine)
        return x


def build():
    return Generator()


def inputs():
    return [(torch.randn(2, 4), torch.randn(2, 4)), (torch.randn(2, 4), torch.randn(2, 4))]

"""A Conformer front end that lengthens its position table on demand."""

import torch
from torch import nn


class Sinusoids(nn.Module):
    def __init__(self, dim, initial=8):
        super().__init__()
        self.register_buffer("rates", torch.logspace(0, -2, dim))
        self.table = self.compute(initial)

    def compute(self, length):
        return (self.rates.new_ones(length, 1).cumsum(0) * self.rates).sin()

    def extend(self, x):
        if self.table.size(0) >= x.size(1):  # expect: branch
            return
        self.table = self.compute(x.size(1))

    def forward(self, x):
        self.extend(x)
        return x + self.table[: x.size(1)]


class FrontEnd(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(5, dim), Sinusoids(dim), nn.Dropout(0.1))

    def forward(self, features):
        return self.embed(features)


def build():
    return FrontEnd()


def inputs():
    return [(torch.randn(1, 6, 5),), (torch.randn(1, 14, 5),)]

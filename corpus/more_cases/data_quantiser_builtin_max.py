"""A layer that quantises its activations symmetrically."""

import torch
from torch import nn


class FakeQuant(nn.Module):
    def __init__(self, bits):
        super().__init__()
        self.bits = bits

    @property
    def top(self):
        return max(2 ** (self.bits - 1) - 1, 1)

    def forward(self, x):
        low, high = torch.aminmax(x)
        step = max(-low, high) / self.top  # expect: data
        return (x / step).round() * step


class QuantLinear(nn.Module):
    def __init__(self, bits=4):
        super().__init__()
        self.quantise = FakeQuant(bits)
        self.linear = nn.Linear(6, 3)

    def forward(self, x):
        return self.linear(self.quantise(x))


def build():
    return QuantLinear()


def inputs():
    return [(torch.randn(3, 6) + 2,), (torch.randn(3, 6) - 2,)]

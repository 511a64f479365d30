"""A speech encoder that skips some of its layers at random."""

import numpy as np
import torch
from torch import nn


class Layer(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.feed = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, dim), nn.GELU())

    def forward(self, x):
        return x + self.feed(x)


class Encoder(nn.Module):
    def __init__(self, dim=6, depth=6, layerdrop=0.5):
        super().__init__()
        self.layerdrop = layerdrop
        self.layers = nn.ModuleList(Layer(dim) for _ in range(depth))

    def skips(self):
        return self.training and np.random.uniform(0, 1) < self.layerdrop

    def forward(self, x):
        for layer in self.layers:
            if not self.skips():
                x = layer(x)
        return x


def build():
    return Encoder()


def inputs():
    return [(torch.randn(1, 4, 6),), (torch.randn(1, 7, 6),)]

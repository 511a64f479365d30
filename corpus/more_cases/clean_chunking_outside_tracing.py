"""A feed-forward layer that saves memory on long inputs in eager mode."""

import torch
from torch import nn


def exporting():
    return torch.jit.is_tracing() or torch.jit.is_scripting()


class FeedForward(nn.Module):
    def __init__(self, dim, chunk):
        super().__init__()
        self.chunk = chunk
        self.net = nn.Sequential(nn.Linear(dim, 4 * dim), nn.GELU(), nn.Linear(4 * dim, dim))

    def forward(self, x):
        if not exporting() and x.size(1) > self.chunk:
            return torch.cat([self.net(part) for part in x.split(self.chunk, dim=1)], dim=1)
        return self.net(x)


class Layer(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.norm = nn.LayerNorm(dim)
        self.feed = FeedForward(dim, chunk=4)

    def forward(self, x):
        return x + self.feed(self.norm(x))


def build():
    return Layer()


def inputs():
    return [(torch.randn(1, 6, 4),), (torch.randn(2, 13, 4),)]

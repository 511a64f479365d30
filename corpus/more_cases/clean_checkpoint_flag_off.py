"""A dense block that can trade computation for memory."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class DenseLayer(nn.Module):
    def __init__(self, width, growth, frugal):
        super().__init__()
        self.frugal = frugal
        self.conv = nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(), nn.Conv2d(width, growth, 1))

    def forward(self, x):
        if self.frugal and self.training:
            return checkpoint(self.conv, x, use_reentrant=True)
        return self.conv(x)


class DenseBlock(nn.Module):
    def __init__(self, width=3, growth=2):
        super().__init__()
        self.layers = nn.ModuleList(DenseLayer(width + i * growth, growth, True) for i in range(2))

    def forward(self, x):
        for layer in self.layers:
            x = torch.cat([x, layer(x)], dim=1)
        return x


def build():
    return DenseBlock()


def inputs():
    return [(torch.randn(1, 3, 6, 6),), (torch.randn(2, 3, 8, 6),)]

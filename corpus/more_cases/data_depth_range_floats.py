"""A depth network that rescales its prediction to the unit range."""

import torch
from torch import nn


def unit_range(depth, eps=1e-6):
    low, high = float(depth.min()), float(depth.max())  # expect: data
    return (depth - low) / (high - low + eps)


class DepthHead(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(dim, 1, 3, padding=1), nn.Softplus())

    def forward(self, fmap):
        return unit_range(self.layers(fmap))


class Monocular(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.encoder = nn.Conv2d(3, dim, 3, padding=1)
        self.head = DepthHead(dim)

    def forward(self, image):
        return self.head(self.encoder(image).relu())


def build():
    return Monocular()


def inputs():
    return [(torch.randn(1, 3, 8, 8),), (4 * torch.randn(1, 3, 8, 8),)]

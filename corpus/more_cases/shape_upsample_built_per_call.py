"""A pyramid pooling branch that returns to the size of its input."""

import torch
from torch import nn


class PyramidBranch(nn.Module):
    def __init__(self, dim, bins):
        super().__init__()
        self.bins = bins
        self.reduce = nn.Sequential(nn.AdaptiveAvgPool2d(bins), nn.Conv2d(dim, 2, 1))

    def forward(self, fmap):
        grow = nn.Upsample(scale_factor=fmap.size(2) / self.bins)  # expect: shape
        return grow(self.reduce(fmap))


class SceneParser(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.stem = nn.Conv2d(3, dim, 3, padding=1)
        self.branches = nn.ModuleList(PyramidBranch(dim, b) for b in (1, 2))

    def forward(self, image):
        fmap = self.stem(image)
        return torch.cat([fmap] + [branch(fmap) for branch in self.branches], dim=1)


def build():
    return SceneParser()


def inputs():
    return [(torch.randn(1, 3, 8, 8),), (torch.randn(1, 3, 12, 12),)]

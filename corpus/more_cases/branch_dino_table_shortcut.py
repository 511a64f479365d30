"""A vision transformer that resizes its position table for other images."""

import math

import torch
import torch.nn.functional as F
from torch import nn


class PositionTable(nn.Module):
    def __init__(self, dim, side):
        super().__init__()
        self.table = nn.Parameter(torch.randn(1, side * side, dim))

    def forward(self, rows, cols):
        stored = self.table.shape[1]
        if rows * cols == stored and rows == cols:  # expect: branch
            return self.table
        side = int(math.sqrt(stored))
        grid = self.table.reshape(1, side, side, -1).permute(0, 3, 1, 2)
        return F.interpolate(grid, size=(rows, cols), mode="bicubic").flatten(2).transpose(1, 2)


class Backbone(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.patches = nn.Conv2d(3, dim, 4, stride=4)
        self.positions = PositionTable(dim, side=3)

    def forward(self, image):
        fmap = self.patches(image)
        return fmap.flatten(2).transpose(1, 2) + self.positions(*fmap.shape[2:])


def build():
    return Backbone()


def inputs():
    return [(torch.randn(1, 3, 12, 12),), (torch.randn(1, 3, 16, 20),)]

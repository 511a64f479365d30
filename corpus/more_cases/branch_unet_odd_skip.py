"""A U-Net whose decoder pads its maps to match the skip connections."""

import torch
import torch.nn.functional as F
from torch import nn


class Up(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.grow = nn.ConvTranspose2d(dim, dim, 2, stride=2)
        self.fuse = nn.Conv2d(2 * dim, dim, 1)

    def forward(self, deep, skip):
        deep = self.grow(deep)
        dy, dx = (skip.size(d) - deep.size(d) for d in (2, 3))
        if any((dy, dx)):  # expect: branch
            deep = F.pad(deep, (0, dx, 0, dy))
        return self.fuse(torch.cat([skip, deep], dim=1))


class UNet(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.enter = nn.Conv2d(1, dim, 3, padding=1)
        self.down = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(dim, dim, 1))
        self.up = Up(dim)

    def forward(self, scan):
        skip = self.enter(scan)
        return self.up(self.down(skip), skip)


def build():
    return UNet()


def inputs():
    return [(torch.randn(1, 1, 8, 8),), (torch.randn(1, 1, 11, 9),)]

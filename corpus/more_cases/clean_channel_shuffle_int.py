"""A ShuffleNet unit that interleaves its channels."""

import torch
from torch import nn


def shuffle(fmap, groups):
    n, channels, h, w = fmap.size()
    each = int(channels / groups)
    return fmap.view(n, groups, each, h, w).transpose(1, 2).reshape(n, channels, h, w)


class Unit(nn.Module):
    def __init__(self, dim, groups):
        super().__init__()
        self.groups = groups
        self.squeeze = nn.Conv2d(dim, dim, 1, groups=groups)
        self.spatial = nn.Conv2d(dim, dim, 3, padding=1, groups=dim)

    def forward(self, x):
        return x + self.spatial(shuffle(self.squeeze(x).relu(), self.groups))


def build():
    return nn.Sequential(nn.Conv2d(3, 6, 1), Unit(6, 2), Unit(6, 3))


def inputs():
    return [(torch.randn(1, 3, 6, 6),), (torch.randn(2, 3, 9, 7),)]

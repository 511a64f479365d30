"""A feature pyramid that loops over a Python list of maps."""

import torch
import torch.nn.functional as F
from torch import nn


class TopDown(nn.Module):
    def __init__(self, widths, dim):
        super().__init__()
        self.lateral = nn.ModuleList(nn.Conv2d(w, dim, 1) for w in widths)

    def forward(self, maps):
        merged = [conv(m) for conv, m in zip(self.lateral, maps)]
        for i in range(len(merged) - 1, 0, -1):
            merged[i - 1] = merged[i - 1] + F.interpolate(merged[i], size=merged[i - 1].shape[2:])
        return merged[0] if len(maps) == 1 else tuple(merged)


class Pyramid(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList([nn.Conv2d(3, 4, 2, 2), nn.Conv2d(4, 6, 2, 2)])
        self.neck = TopDown([4, 6], 3)

    def forward(self, x):
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        return self.neck(maps)


def build():
    return Pyramid()


def inputs():
    return [(torch.randn(1, 3, 8, 8),), (torch.randn(2, 3, 14, 18),)]

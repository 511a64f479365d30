"""Layers that scale their weights by the fan-in at run time."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


class EqualisedMixin:
    @property
    def gain(self):
        return float(np.sqrt(2 / np.prod(self.weight.shape[1:])))


class EqualConv(EqualisedMixin, nn.Conv2d):
    def forward(self, x):
        return F.conv2d(x, self.weight * self.gain, self.bias, padding=self.weight.size(-1) // 2)


class ToImage(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.convs = nn.Sequential(EqualConv(dim, dim, 3), nn.LeakyReLU(0.2), EqualConv(dim, 3, 1))

    def forward(self, fmap):
        return self.convs(F.interpolate(fmap, scale_factor=2.0))


def build():
    return ToImage()


def inputs():
    return [(torch.randn(1, 4, 4, 4),), (torch.randn(2, 4, 6, 5),)]

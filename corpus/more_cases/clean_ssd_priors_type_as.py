"""A box decoder that keeps its priors as a plain attribute."""

import torch
from torch import nn


class Decode(nn.Module):
    def __init__(self, count, variance=(0.1, 0.2)):
        super().__init__()
        self.variance = variance
        self.priors = torch.rand(count, 4)

    def forward(self, offsets):
        priors = self.priors.type_as(offsets)
        centre = priors[:, :2] + offsets[..., :2] * self.variance[0] * priors[:, 2:]
        return torch.cat([centre, priors[:, 2:] * (offsets[..., 2:] * self.variance[1]).exp()], -1)


class SSD(nn.Module):
    def __init__(self):
        super().__init__()
        self.locate = nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(3), nn.Flatten(2))
        self.decode = Decode(9)

    def forward(self, image):
        return self.decode(self.locate(image).transpose(1, 2))


def build():
    return SSD()


def inputs():
    return [(torch.randn(1, 3, 8, 8),), (torch.randn(2, 3, 11, 11),)]

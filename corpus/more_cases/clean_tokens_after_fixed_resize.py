"""A scorer that resizes every image before it counts the patches."""

import torch
import torch.nn.functional as F
from torch import nn


class Fold(nn.Module):
    def forward(self, tokens):
        side = int(tokens.size(1) ** 0.5)
        return tokens.transpose(1, 2).unflatten(2, (side, side))


class Scorer(nn.Module):
    def __init__(self, dim=4, resolution=12):
        super().__init__()
        self.resolution = resolution
        self.patches = nn.Conv2d(3, dim, 4, stride=4)
        self.mix = nn.Linear(dim, dim)
        self.fold = Fold()

    def forward(self, image):
        image = F.interpolate(image, size=(self.resolution, self.resolution), mode="bilinear")
        return self.fold(self.mix(self.patches(image).flatten(2).transpose(1, 2)))


def build():
    return Scorer()


def inputs():
    return [(torch.randn(1, 3, 8, 8),), (torch.randn(2, 3, 20, 14),)]

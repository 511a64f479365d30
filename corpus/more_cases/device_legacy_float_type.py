"""A gated unit that casts its mask with a tensor type."""

import torch
from torch import nn


class HardGate(nn.Module):
    def __init__(self, dim, threshold=0.5):
        super().__init__()
        self.threshold = threshold
        self.score = nn.Conv2d(dim, dim, 1)

    def forward(self, fmap):
        chosen = self.score(fmap).sigmoid() > self.threshold
        return fmap * chosen.type(torch.FloatTensor)  # expect: device


class Inpainter(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, dim, 1), HardGate(dim), nn.Conv2d(dim, 3, 1))

    def forward(self, image):
        return self.layers(image).tanh()


def build():
    return Inpainter()


def inputs():
    return [(torch.randn(1, 3, 6, 6),), (torch.randn(2, 3, 8, 6),)]

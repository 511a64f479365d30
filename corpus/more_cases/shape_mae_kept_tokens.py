"""A masked autoencoder that keeps its most salient patches."""

import torch
from torch import nn


class Thinner(nn.Module):
    def __init__(self, dim, mask_ratio):
        super().__init__()
        self.mask_ratio = mask_ratio
        self.salience = nn.Linear(dim, 1)

    def forward(self, patches):
        _, length, dim = patches.shape
        kept = int(length * (1 - self.mask_ratio))  # expect: shape
        order = self.salience(patches).argsort(dim=1)[:, :kept]
        return patches.gather(1, order.expand(-1, -1, dim))


class Encoder(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.patchify = nn.Conv2d(3, dim, 4, stride=4)
        self.thin = Thinner(dim, mask_ratio=0.75)

    def forward(self, image):
        return self.thin(self.patchify(image).flatten(2).transpose(1, 2))


def build():
    return Encoder()


def inputs():
    return [(torch.randn(1, 3, 16, 16),), (torch.randn(1, 3, 24, 32),)]

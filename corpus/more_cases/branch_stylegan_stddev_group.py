"""A discriminator tail that measures variety within groups of samples."""

import torch
from torch import nn


class GroupSpread(nn.Module):
    def __init__(self, group=4):
        super().__init__()
        self.group = group

    def forward(self, fmap):
        n, c, h, w = fmap.shape
        group = min(n, self.group)  # expect: branch
        spread = fmap.view(group, -1, c, h, w).var(0, unbiased=False).add(1e-8).sqrt()
        spread = spread.mean((1, 2, 3), keepdim=True).repeat(group, 1, h, w)
        return torch.cat([fmap, spread], dim=1)


class Critic(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, dim, 1), GroupSpread(), nn.Conv2d(dim + 1, 1, 4))

    def forward(self, images):
        return self.layers(images).flatten()


def build():
    return Critic()


def inputs():
    return [(torch.randn(2, 3, 4, 4),), (torch.randn(8, 3, 4, 4),)]

"""A dense head that folds transformer tokens back into a map."""

import torch
from torch import nn


class Reassemble(nn.Module):
    def __init__(self, dim, prefix=1):
        super().__init__()
        self.prefix = prefix
        self.project = nn.Conv2d(dim, 2, 1)

    def forward(self, tokens):
        patches = tokens[:, self.prefix :]
        h = w = int(patches.shape[1] ** 0.5)  # expect: shape
        return self.project(patches.transpose(1, 2).unflatten(2, (h, w)))


class DepthViT(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.embed = nn.Conv2d(3, dim, 4, stride=4)
        self.cls = nn.Parameter(torch.zeros(1, 1, dim))
        self.head = Reassemble(dim)

    def forward(self, image):
        tokens = self.embed(image).flatten(2).transpose(1, 2)
        return self.head(torch.cat([self.cls.expand(image.size(0), -1, -1), tokens], 1))


def build():
    return DepthViT()


def inputs():
    return [(torch.randn(1, 3, 8, 8),), (torch.randn(1, 3, 16, 16),)]

"""Texture statistics gathered from each stage of a network."""

import torch
from torch import nn


def gram(fmap):
    b, c, h, w = fmap.size()
    flat = fmap.view(b, c, h * w)
    return flat.bmm(flat.transpose(1, 2)).div(float(c) * h * w)


class Texture(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleDict({"low": nn.Conv2d(3, 4, 3), "high": nn.Conv2d(4, 5, 3)})

    def forward(self, image):
        found = []
        for stage in self.stages.values():
            image = stage(image).relu()
            found.append(gram(image).flatten(1))
        return torch.cat(found, dim=1)


def build():
    return Texture()


def inputs():
    return [(torch.randn(1, 3, 8, 8),), (torch.randn(2, 3, 12, 10),)]

"""A patch embedding that refuses images that it cannot tile."""

import warnings

import torch
from torch import nn


class PatchEmbed(nn.Module):
    def __init__(self, patch, dim):
        super().__init__()
        self.patch = patch
        self.project = nn.Conv2d(3, dim, patch, stride=patch)

    def validate(self, image):
        height, width = image.shape[-2:]
        if height % self.patch or width % self.patch:
            raise ValueError(f"cannot tile {int(height)} by {int(width)}")
        if min(height, width) < 2 * self.patch:
            warnings.warn("the image is very small", stacklevel=2)
        if image.min() < -100:
            print("unusual pixel value", image.min().item())

    def forward(self, image):
        self.validate(image)
        return self.project(image).flatten(2).transpose(1, 2)


def build():
    return PatchEmbed(4, 6)


def inputs():
    return [(torch.randn(1, 3, 8, 8),), (torch.randn(2, 3, 12, 16),)]

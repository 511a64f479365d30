"""A correlation lookup that samples features at pixel coordinates."""

import torch
import torch.nn.functional as F
from torch import nn


def sample(volume, coords):
    height, width = map(int, volume.shape[-2:])  # expect: shape
    xs, ys = coords.split([1, 1], dim=-1)
    grid = torch.cat([2 * xs / (width - 1) - 1, 2 * ys / (height - 1) - 1], dim=-1)
    return F.grid_sample(volume, grid, align_corners=True)


class Lookup(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.encode = nn.Conv2d(3, dim, 3, padding=1)
        self.delta = nn.Conv2d(dim, 2, 1)

    def forward(self, frame, coords):
        features = self.encode(frame)
        for _ in range(2):
            coords = coords + self.delta(sample(features, coords)).permute(0, 2, 3, 1)
        return coords


def build():
    return Lookup()


def inputs():
    return [
        (torch.randn(1, 3, 8, 8), torch.randn(1, 4, 4, 2) + 3),
        (torch.randn(1, 3, 12, 16), torch.randn(1, 5, 4, 2) + 3),
    ]

"""A flow network that starts from the grid of pixel positions."""

import torch
from torch import nn


def pixel_grid(height, width, device):
    axes = [torch.arange(n, device=device) for n in (height, width)]  # expect: device
    return torch.stack(torch.meshgrid(*axes, indexing="ij")[::-1]).float()[None]


class Update(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.conv = nn.Conv2d(dim, 2, 3, padding=1)

    def forward(self, context, coords):
        return coords + self.conv(context)


class Flow(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.context = nn.Conv2d(6, dim, 2, stride=2)
        self.update = Update(dim)

    def forward(self, first, second):
        context = self.context(torch.cat([first, second], dim=1))
        return self.update(context, pixel_grid(*context.shape[2:], device=first.device))


def build():
    return Flow()


def inputs():
    return [
        (torch.randn(1, 3, 8, 8), torch.randn(1, 3, 8, 8)),
        (torch.randn(1, 3, 6, 12), torch.randn(1, 3, 6, 12)),
    ]

"""A windowed block that skips its shift when one window covers the map."""

import torch
from torch import nn


class ShiftBlock(nn.Module):
    def __init__(self, dim, window, shift):
        super().__init__()
        self.window, self.shift = window, shift
        self.mix = nn.Conv2d(dim, dim, 3, padding=1)

    def offset(self, resolution):
        fits = resolution[0] <= self.window
        return 0 if fits else self.shift  # expect: branch

    def forward(self, fmap):
        shift = self.offset(fmap.shape[2:])
        moved = torch.roll(fmap, (-shift, -shift), (2, 3))
        return fmap + torch.roll(self.mix(moved), (shift, shift), (2, 3))


class Stage(nn.Module):
    def __init__(self, dim=3, depth=2):
        super().__init__()
        self.blocks = nn.Sequential(*[ShiftBlock(dim, 4, 2 * (i % 2)) for i in range(depth)])

    def forward(self, fmap):
        return self.blocks(fmap)


def build():
    return Stage()


def inputs():
    return [(torch.randn(1, 3, 4, 4),), (torch.randn(1, 3, 8, 8),)]

"""A classifier that widens its features when the shortcut is too narrow."""

import torch
import torch.nn.functional as F
from torch import nn


class Residual(nn.Module):
    def __init__(self, cin, cout):
        super().__init__()
        self.conv = nn.Conv2d(cin, cout, 3, padding=1)

    def forward(self, x):
        out = self.conv(x)
        lacking = out.size(1) - x.size(1)
        if lacking > 0:
            x = F.pad(x, (0, 0, 0, 0, 0, lacking))
        return F.relu(out + x)


class PyramidNet(nn.Module):
    def __init__(self, widths=(3, 4, 4, 6)):
        super().__init__()
        self.blocks = nn.Sequential(*(Residual(a, b) for a, b in zip(widths, widths[1:])))

    def forward(self, image):
        return self.blocks(image).mean((2, 3))


def build():
    return PyramidNet()


def inputs():
    return [(torch.randn(1, 3, 6, 6),), (torch.randn(2, 3, 9, 7),)]

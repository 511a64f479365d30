"""A decoder block with a switch that clips unusually large activations."""

from dataclasses import dataclass

import torch
from torch import nn


@dataclass
class Options:
    dim: int = 6
    clip_outliers: bool = False


class Block(nn.Module):
    def __init__(self, options):
        super().__init__()
        self.options = options
        self.feed = nn.Linear(options.dim, options.dim)
        self.last_peak = None

    def forward(self, x):
        x = x + self.feed(x).relu()
        self.last_peak = x.abs().max().item()
        if self.options.clip_outliers:
            x = x.clamp(-1000, 1000)
        return x


def build():
    return nn.Sequential(Block(Options()), Block(Options(clip_outliers=True)))


def inputs():
    return [(torch.randn(1, 4, 6),), (torch.randn(2, 7, 6),)]

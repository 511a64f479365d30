"""A dual-path separator that cuts a signal into whole segments."""

import torch
from torch import nn


class Segmenter(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.size = size

    def forward(self, signal):
        whole, _ = divmod(signal.size(-1), self.size)  # expect: export
        return signal[..., : whole * self.size].unflatten(-1, (whole, self.size))


class Separator(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.encode = nn.Conv1d(1, dim, 2, stride=2)
        self.segment = Segmenter(3)
        self.mix = nn.Conv2d(dim, 2, 1)

    def forward(self, wave):
        return self.mix(self.segment(self.encode(wave))).flatten(2)


def build():
    return Separator()


def inputs():
    return [(torch.randn(1, 1, 14),), (torch.randn(1, 1, 26),)]

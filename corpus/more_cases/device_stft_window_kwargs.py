"""An enhancer that tapers each frame before it predicts a gain."""

import torch
from torch import nn


class PlacedModule(nn.Module):
    @property
    def factory(self):
        weight = next(self.parameters())
        return dict(device=weight.device, dtype=weight.dtype)


class Enhancer(PlacedModule):
    def __init__(self, frame=8):
        super().__init__()
        self.frame = frame
        self.gain = nn.Sequential(nn.Linear(frame, frame), nn.Sigmoid())

    def forward(self, wave):
        taper = torch.hann_window(self.frame, **self.factory)  # expect: device
        frames = wave.unfold(-1, self.frame, self.frame // 2) * taper
        return frames * self.gain(frames)


def build():
    return Enhancer()


def inputs():
    return [(torch.randn(1, 24),), (torch.randn(2, 40),)]

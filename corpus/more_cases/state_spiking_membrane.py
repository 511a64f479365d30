"""A spiking network whose neurons keep their charge between frames."""

import torch
from torch import nn


class Leaky(nn.Module):
    def __init__(self, decay=0.8):
        super().__init__()
        self.decay = decay
        self.charge = 0.0

    def reset(self):
        self.charge = 0.0

    def forward(self, current):
        self.charge = self.decay * self.charge + current  # expect: state
        return torch.sigmoid(4 * (self.charge - 1))


class SpikingNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(6, 8), Leaky(), nn.Linear(8, 3))

    def forward(self, events):
        return self.net(events)


def build():
    return SpikingNet()


def inputs():
    return [(torch.randn(2, 6),), (torch.randn(2, 6),)]

"""A vocoder critic that folds the waveform by several periods."""

import torch
import torch.nn.functional as F
from torch import nn


class PeriodCritic(nn.Module):
    def __init__(self, period):
        super().__init__()
        self.period = period
        self.conv = nn.Conv2d(1, 2, (3, 1), padding=(1, 0))

    def forward(self, wave):
        b, c, t = wave.shape
        if t % self.period != 0:  # expect: branch
            wave = F.pad(wave, (0, self.period - t % self.period), "reflect")
        return self.conv(wave.view(b, c, -1, self.period)).flatten(1)


class MultiPeriod(nn.Module):
    def __init__(self, periods=(2, 3)):
        super().__init__()
        self.critics = nn.ModuleList(map(PeriodCritic, periods))

    def forward(self, wave):
        return tuple(critic(wave) for critic in self.critics)


def build():
    return MultiPeriod()


def inputs():
    return [(torch.randn(1, 1, 12),), (torch.randn(1, 1, 17),)]

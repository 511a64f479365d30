"""A subsampling front end that flattens channels and bands together."""

import torch
from torch import nn


class Subsample(nn.Module):
    def __init__(self, bands, dim):
        super().__init__()
        self.conv = nn.Sequential(nn.Conv2d(1, dim, 3, 2), nn.ReLU())
        self.out = nn.Linear(dim * ((bands - 1) // 2), dim)

    def forward(self, features):
        x = self.conv(features.unsqueeze(1))
        b, c, t, f = x.size()
        return self.out(x.transpose(1, 2).reshape(b, t, int(c * f)))


class Acoustic(nn.Module):
    def __init__(self, bands=9, dim=4):
        super().__init__()
        self.subsample = Subsample(bands, dim)
        self.ctc = nn.Linear(dim, 7)

    def forward(self, features, lengths):
        return self.ctc(self.subsample(features)).log_softmax(-1), ((lengths - 1) // 2).int()


def build():
    return Acoustic()


def inputs():
    return [
        (torch.randn(1, 11, 9), torch.tensor([11])),
        (torch.randn(2, 19, 9), torch.tensor([19, 12])),
    ]

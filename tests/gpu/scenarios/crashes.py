"""Models that eager mode cannot run on a GPU, at the example's size or only at another.

Command: --device cuda --probes 8
"""

import torch
from torch import nn


class Centred(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(8, 8)
        self.mean = torch.rand(8)

    def forward(self, x):
        return self.fc(x - self.mean)  # TSL402


class Listed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Conv1d(8, 4, 1).requires_grad_(False)]

    def forward(self, x):
        return self.layers[0](x.transpose(1, 2))  # TSL402


class Padded(nn.Module):
    def forward(self, x):
        if x.size(1) % 4:  # TSL201
            padding = torch.zeros(x.size(0), 4 - x.size(1) % 4, 8)  # TSL402
            x = torch.cat([x, padding], 1)
        return x * 2


class RefusesOneRow(nn.Module):
    """It clashes only on an input that is not valid anyway."""

    def forward(self, x):
        if x.size(1) == 1:
            raise ValueError(f"one row is too few: {x.numpy()}")
        return x * 2


class MovesItself(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean = torch.rand(8)

    def to(self, device):
        self.mean = self.mean.to(device)
        return super().to(device)

    def forward(self, x):
        return x - self.mean


class Swap(nn.Module):
    def forward(self, x):
        return x[..., [2, 1, 0]] * 2  # TSL406

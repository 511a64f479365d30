"""A proposal layer that ranks its boxes with NumPy."""

import numpy as np
import torch
from torch import nn


class Proposals(nn.Module):
    def __init__(self, keep):
        super().__init__()
        self.keep = keep

    def rank(self, scores):
        return np.argsort(-scores.detach().numpy())[: self.keep].copy()  # expect: data

    def forward(self, boxes, scores):
        return boxes[torch.from_numpy(self.rank(scores))]


class RegionNet(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.objectness = nn.Linear(dim, 1)
        self.regress = nn.Linear(dim, 4)
        self.select = Proposals(keep=3)

    def forward(self, cells):
        return self.select(self.regress(cells), self.objectness(cells).squeeze(1))


def build():
    return RegionNet()


def inputs():
    return [(torch.randn(12, 6),), (torch.randn(12, 6),)]

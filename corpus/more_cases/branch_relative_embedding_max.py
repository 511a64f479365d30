"""A VITS-style layer that pads or crops its relative embeddings."""

import torch
import torch.nn.functional as F
from torch import nn


class RelativeKeys(nn.Module):
    def __init__(self, dim, reach):
        super().__init__()
        self.reach = reach
        self.table = nn.Parameter(torch.randn(2 * reach + 1, dim))

    def forward(self, length):
        extra = max(length - self.reach - 1, 0)  # expect: branch
        start = self.reach + 1 - length + extra
        return F.pad(self.table, (0, 0, extra, extra))[start : start + 2 * length - 1]


class RelativeScores(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.query = nn.Conv1d(dim, dim, 1)
        self.keys = RelativeKeys(dim, reach=4)

    def forward(self, text):
        return self.query(text).transpose(1, 2) @ self.keys(text.size(2)).t()


def build():
    return RelativeScores()


def inputs():
    return [(torch.randn(1, 4, 3),), (torch.randn(1, 4, 9),)]

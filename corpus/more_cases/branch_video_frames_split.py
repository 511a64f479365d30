"""A mixer that cuts a projected clip into pieces."""

import torch
from torch import nn


class Pieces(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim
        self.expand = nn.Linear(dim, 3 * dim)

    def forward(self, clip):
        wide = self.expand(clip)
        pieces = torch.split(wide, 1, dim=1)  # expect: branch
        state = torch.zeros_like(pieces[0])
        for piece in pieces:
            state = torch.tanh(state + piece)
        return state


class ClipModel(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(7, dim), Pieces(dim), nn.Softmax(-1))

    def forward(self, clip):
        return self.body(clip)


def build():
    return ClipModel()


def inputs():
    return [(torch.randn(2, 3, 7),), (torch.randn(2, 6, 7),)]

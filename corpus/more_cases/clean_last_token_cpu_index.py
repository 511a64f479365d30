"""A sequence classifier that picks out the states it needs."""

import torch
from torch import nn


class Picker(nn.Module):
    def forward(self, hidden, lengths):
        rows = torch.arange(hidden.size(0))
        return hidden[rows, lengths - 1]


class Reward(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.embed = nn.Embedding(20, dim)
        self.pick = Picker()
        self.score = nn.Linear(dim, 1)

    def forward(self, ids):
        return self.score(self.pick(self.embed(ids), ids.ne(0).sum(1)))


def build():
    return Reward()


def inputs():
    return [(torch.randint(1, 20, (2, 4)),), (torch.randint(1, 20, (3, 7)),)]

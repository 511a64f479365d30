"""A sequence classifier that picks out the states it needs."""

import torch
from torch import nn


class Picker(nn.Module):
    def forward(self, hidden, lengths):
        backwards = torch.arange(hidden.size(1) - 1, -1, -1)  # expect: device
        return hidden.index_select(1, backwards).cumsum(1).mean(1) / lengths[:, None]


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

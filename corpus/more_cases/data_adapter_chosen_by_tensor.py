"""A multilingual encoder with one adapter for each language."""

import torch
from torch import nn


class Adapter(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.down, self.up = nn.Linear(dim, 2), nn.Linear(2, dim)

    def forward(self, hidden):
        return hidden + self.up(self.down(hidden).relu())


class Multilingual(nn.Module):
    def __init__(self, dim=6, languages=3):
        super().__init__()
        self.embed = nn.Embedding(20, dim)
        self.adapters = nn.ModuleList(Adapter(dim) for _ in range(languages))

    def forward(self, ids, language):
        adapter = self.adapters[int(language[0])]  # expect: data
        return adapter(self.embed(ids))


def build():
    return Multilingual()


def inputs():
    return [
        (torch.randint(20, (1, 4)), torch.tensor([0])),
        (torch.randint(20, (1, 4)), torch.tensor([2])),
    ]

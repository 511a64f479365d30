"""A decoder embedding that continues from the cached positions."""

import torch
from torch import nn


class Positions(nn.Module):
    def __init__(self, dim, limit=32):
        super().__init__()
        self.table = nn.Parameter(torch.randn(limit, dim))

    def forward(self, tokens, cache):
        start = cache.size(1)
        stop = start + tokens.size(1)
        return tokens + self.table[start:stop]


class Decoder(nn.Module):
    def __init__(self, vocab=20, dim=6):
        super().__init__()
        self.embed = nn.Embedding(vocab, dim)
        self.positions = Positions(dim)

    def forward(self, ids, cache):
        return torch.cat([cache, self.positions(self.embed(ids), cache)], dim=1)


def build():
    return Decoder()


def inputs():
    return [
        (torch.randint(20, (1, 1)), torch.randn(1, 3, 6)),
        (torch.randint(20, (1, 4)), torch.randn(1, 6, 6)),
    ]

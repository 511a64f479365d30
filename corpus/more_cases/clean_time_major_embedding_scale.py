"""A translator that scales time-major embeddings by their width."""

import math

import torch
from torch import nn


class Scaled(nn.Module):
    def __init__(self, vocab, dim):
        super().__init__()
        self.table = nn.Embedding(vocab, dim)

    def forward(self, ids):
        x = self.table(ids).permute(1, 2, 0)
        _, width, _ = x.shape
        return x * math.sqrt(width)


class Translator(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.embed = Scaled(20, dim)
        self.out = nn.Linear(dim, 20)

    def forward(self, ids):
        hidden = self.embed(ids).permute(2, 0, 1)
        return self.out(hidden[:, :, : max(hidden.size(-1), 1)])


def build():
    return Translator()


def inputs():
    return [(torch.randint(20, (2, 5)),), (torch.randint(20, (3, 8)),)]

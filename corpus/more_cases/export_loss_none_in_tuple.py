"""A language model that returns a loss only when it has targets."""

import torch
import torch.nn.functional as F
from torch import nn


class Block(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.mlp = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, dim), nn.GELU())

    def forward(self, x):
        return x + self.mlp(x)


class LanguageModel(nn.Module):
    def __init__(self, vocab=20, dim=6):
        super().__init__()
        self.body = nn.Sequential(nn.Embedding(vocab, dim), Block(dim), Block(dim))
        self.head = nn.Linear(dim, vocab)

    def forward(self, ids, targets=None):
        logits, loss = self.head(self.body(ids)), None
        if targets is not None:
            loss = F.cross_entropy(logits.flatten(0, 1), targets.flatten())
        return logits, loss  # expect: export


def build():
    return LanguageModel()


def inputs():
    return [(torch.randint(20, (1, 4)),), (torch.randint(20, (2, 6)),)]

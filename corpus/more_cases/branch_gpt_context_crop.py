"""A language model that looks only at its latest tokens."""

from dataclasses import dataclass

import torch
from torch import nn


@dataclass
class Config:
    vocab: int = 20
    block: int = 6
    dim: int = 8


class NextToken(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.parts = nn.ModuleDict(
            dict(wte=nn.Embedding(config.vocab, config.dim), norm=nn.LayerNorm(config.dim))
        )
        self.head = nn.Linear(config.dim, config.vocab)

    def recent(self, ids):
        block = self.config.block
        return ids if ids.size(1) <= block else ids[:, -block:]  # expect: branch

    def forward(self, ids):
        return self.head(self.parts.norm(self.parts.wte(self.recent(ids))).mean(1))


def build():
    return NextToken(Config())


def inputs():
    return [(torch.randint(20, (1, 4)),), (torch.randint(20, (1, 11)),)]

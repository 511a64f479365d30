"""Embeddings that assume the first segment when none is given."""

from dataclasses import dataclass

import torch
from torch import nn


@dataclass
class Config:
    vocab: int = 20
    dim: int = 6
    device: str = "cuda:0"


class Embeddings(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.words = nn.Embedding(config.vocab, config.dim)
        self.segments = nn.Embedding(2, config.dim)
        self.norm = nn.LayerNorm(config.dim)

    def forward(self, ids, segments=None):
        if segments is None:
            segments = torch.zeros(
                ids.shape, dtype=torch.long, device=self.config.device
            )  # expect: device
        return self.norm(self.words(ids) + self.segments(segments))


def build():
    return Embeddings(Config())


def inputs():
    return [(torch.randint(20, (2, 4)),), (torch.randint(20, (1, 7)),)]
